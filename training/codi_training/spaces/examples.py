"""Chooses outlines to train on, and varies them as users and cameras would."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

import cv2
import numpy as np
from numpy.random import Generator

from codi_training.arrays import Array, sides
from codi_training.data.camera import at_dusk, degrade, in_infrared, in_rain, smooth_noise
from codi_training.data.sets import VEHICLE, Picture, rectangles
from codi_training.spaces.tiles import Look, cut, parallelogram

# Every vehicle in these has a label, so the rest is ground.
ROAD_SETS = frozenset({"aerial-cars", "traffic-oblique"})
MIN_SIDE = 14
# In pixels: an occupied space's label is its bounds.
BOUNDS_TOLERANCE = 2.5


class Content(IntEnum):
    FREE = 0
    CAR = 1
    OTHER = 2


@dataclass(frozen=True)
class Example:
    picture: Picture
    outline: Array
    content: Content
    source: str
    edit: Callable[[Array, Array, Generator], None] | None = None
    """Draws on the picture, at the outline."""


def labelled_spaces(pictures: list[Picture]) -> list[Example]:
    spaces = []
    for picture in pictures:
        cars = picture.boxes.get(VEHICLE, np.zeros((0, 4)))
        for outline in picture.region or []:
            is_taken = (abs(cars - [*outline.min(0), *outline.max(0)]).max(1) < BOUNDS_TOLERANCE).any()
            spaces.append(Example(picture, outline.astype(np.float64), Content(int(is_taken)), "spaces"))
    if len({space.content for space in spaces}) < 2:
        raise SystemExit("the sets need free and taken parking spaces: `region` polygons, some with a box")
    return spaces


def objects(pictures: list[Picture], content: Content, count: int, rng: Generator) -> Iterator[Example]:
    """Boxes of cars or of other things: as many of each set's cars, or of each other kind."""
    groups: dict[str, list[tuple[Picture, Array]]] = defaultdict(list)
    for picture in (picture for picture in pictures if not picture.region):
        for kind, boxes in picture.boxes.items():
            if (kind == VEHICLE) == (content == Content.CAR):
                large = boxes[(boxes[:, 2:] - boxes[:, :2]).min(1) >= MIN_SIDE]
                groups[picture.set_name if kind == VEHICLE else kind] += [(picture, box) for box in large]
    members = [group for group in groups.values() if group]
    shares = np.array([min(len(group), 400) ** 0.5 for group in members])
    for index in rng.choice(len(members), count, p=shares / shares.sum()) if members else []:
        picture, box = members[index][rng.integers(len(members[index]))]
        corners = rectangles(box[None])[0]
        outline = corners.mean(0) + (corners - corners.mean(0)) * rng.uniform(0.95, 1.4)
        yield Example(picture, outline, content, "cars" if content == Content.CAR else "other things")


def ground(pictures: list[Picture], count: int, rng: Generator) -> Iterator[Example]:
    """Road, grass and roofs beside the cars of other sets."""
    roads = [picture for picture in pictures if picture.set_name in ROAD_SETS and VEHICLE in picture.boxes]
    while roads and count:
        picture = roads[rng.integers(len(roads))]
        cars = picture.boxes[VEHICLE]
        car = rng.choice(cars)
        box = car + np.tile((car[2:] - car[:2]) * rng.normal(0, 1.5, 2), 2)
        overlaps = (np.minimum(box[2:], cars[:, 2:]) - np.maximum(box[:2], cars[:, :2])).clip(0).prod(1)
        is_inside = (box[:2] >= 0).all() and (box[2:] <= picture.size()).all()
        if is_inside and overlaps.sum() < 0.05 * sides(box[None])[0] ** 2:
            count -= 1
            yield Example(picture, rectangles(box[None])[0], Content.FREE, "ground")


def blend(pixels: Array, outline: Array, shade: Callable[[Array], Array]) -> None:
    """Replaces what `outline` holds with `shade` of the pixels in its bounds."""
    (left, top), (right, bottom) = outline.min(0).clip(0).astype(int), outline.max(0).clip(0).astype(int)
    if (part := pixels[top : bottom + 1, left : right + 1]).size:
        mask = np.zeros(part.shape[:2], np.uint8)
        cv2.fillPoly(mask, [(outline - [left, top]).astype(np.int32)], [255], cv2.LINE_AA)
        part[:] = (part + (shade(part.astype(np.float32)) - part) * (mask[..., None] / 255)).clip(0, 255)


def paint_bay(pixels: Array, outline: Array, rng: Generator) -> None:
    """A bay for charging or for the disabled: coloured, perhaps with a symbol, and free all the same."""
    colour, strength = rng.uniform(20, 200, 3), rng.uniform(0.4, 0.95)
    if rng.random() < 0.7:
        blend(pixels, outline, lambda part: part + strength * (colour - part.mean((0, 1))))
    centre, along, side = parallelogram(outline)
    strokes = centre + rng.uniform(-0.25, 0.25, (int(rng.integers(1, 8)), 2)) @ np.array([along, side])
    thickness = max(1, round(np.hypot(*side) / 16))
    cv2.polylines(pixels, [strokes.astype(np.int32)], False, (225, 225, 215), thickness, cv2.LINE_AA)


def add_person(pixels: Array, outline: Array, rng: Generator) -> None:
    """Legs, a body and a head, upright in the picture."""
    centre, along, side = parallelogram(outline)
    feet = centre + rng.uniform(-0.35, 0.35, 2) @ np.array([along, side])
    height = np.hypot(*along) * rng.uniform(0.2, 0.5)
    for rise, axes in ((0.25, (0.1, 0.27)), (0.62, (0.15, 0.22)), (0.9, (0.07, 0.09))):
        at, radii = (feet - [0, rise * height]).astype(int), np.ceil(np.array(axes) * height).astype(int)
        colour = rng.uniform(0, 1, 3) * rng.uniform(30, 255)
        cv2.ellipse(pixels, at.tolist(), radii.tolist(), 0, 0, 360, colour.tolist(), -1, cv2.LINE_AA)


def add_cover(pixels: Array, outline: Array, rng: Generator) -> None:
    """A creased sheet over most of the space, which casts a shadow."""
    centre, along, side = parallelogram(outline)
    turns = np.linspace(0, 2 * np.pi, 14, endpoint=False)
    rim = np.stack([np.cos(turns), np.sin(turns)], 1)
    rim *= rng.uniform(0.42, 0.7) * rng.uniform(0.88, 1.12, (14, 1)) / abs(rim).max(1, keepdims=True) ** 0.7
    sheet, drop = centre + rim @ np.array([along, side]), np.hypot(*side) * rng.uniform(0.03, 0.15)
    sheet = np.asarray(cv2.convexHull(np.vstack([sheet, sheet - [0, 2 * drop]]).astype(np.float32)))[:, 0]
    colour = rng.uniform(30, 230) + rng.normal(0, rng.choice([5, 60]), 3)
    creases = 1 + rng.uniform(0.1, 0.4) * (abs(smooth_noise(rng, 48, int(rng.integers(3, 9)))) - 0.8)
    blend(pixels, sheet + drop * np.array([rng.uniform(-1, 1), 0.7]), lambda part: part * 0.5)
    blend(pixels, sheet, lambda part: colour * cv2.resize(creases, part.shape[1::-1])[..., None])


def edited(spaces: list[Example], count: int, rng: Generator) -> Iterator[Example]:
    """Large free spaces, with `count` each of paint, people and covers."""
    free = [
        s for s in spaces if s.content == Content.FREE and np.ptp(s.outline, axis=0).min() >= 2 * MIN_SIDE
    ]
    edits = (
        ("painted bays", paint_bay, Content.FREE),
        ("people", add_person, Content.FREE),
        ("covers", add_cover, Content.OTHER),
    )
    for source, edit, content in edits:
        for index in rng.integers(len(free), size=count) if free else []:
            yield replace(free[index], content=content, source=source, edit=edit)


def redrawn(outline: Array, rng: Generator) -> Array:
    """As someone else might draw it: a little off, looser or tighter, or as an upright rectangle."""
    centre, along, side = parallelogram(outline)
    axes, spread = np.array([along, side]), rng.choice([0.025, 0.06])
    offsets = rng.normal(0, spread, 2) + rng.normal(0, spread / 2, outline.shape)
    outline = centre + (outline - centre) * np.exp(rng.normal(0, 2 * spread)) + offsets @ axes
    if rng.random() < 0.1:
        upright = rectangles(np.r_[outline.min(0), outline.max(0)][None])[0]
        return np.asarray(centre + (upright - centre) * rng.uniform(0.6, 1.0))
    return np.asarray(outline)


def varied(pixels: Array, example: Example, look: Look, rng: Generator) -> tuple[Array, Array]:
    """The example's tile and geometry, from another camera on another day."""
    if example.edit:
        example.edit(pixels := pixels.copy(), example.outline, rng)
    tile, geometry = cut(pixels, redrawn(example.outline, rng), look)
    if rng.random() < 0.5:
        tile, geometry = tile[:, ::-1], geometry * np.array([-1, 1, 1, -1], np.float32)
    (height, width), draw = tile.shape[:2], rng.random()
    if rng.random() < 0.5:
        square = np.pad(tile, ((0, width - height), (0, 0), (0, 0)), "edge")
        tile = degrade(square, rng, width / look.length / 2)[:height]
    if draw < 0.15:
        tile = in_infrared(tile, rng)
    elif draw < 0.22:
        tile = (at_dusk if draw < 0.2 else in_rain)(np.ascontiguousarray(tile), rng)
    return np.ascontiguousarray(tile), geometry
