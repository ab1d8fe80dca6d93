"""Synthetic crops: cut-outs in heaps, grids and scatters, with other kinds as distractors."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from codi_training.data import shapes, sprites
from codi_training.data.camera import smooth_noise
from codi_training.data.crops import (
    CELLS,
    SIDE,
    Crop,
    Labels,
    clip_to_crop,
    log_uniform,
    object_side,
)
from codi_training.data.sets import CUT_OUT_SET, Array, Picture

ORIGIN = "composite"
MAX_OBJECTS = 420
MIN_UNCOVERED = 0.3
BACKGROUND_SETS = frozenset({CUT_OUT_SET, "acpds", "aerial-cars", "coco-multi"})


@dataclass
class Kind:
    name: str
    """Unique to one pair of composites."""
    source: str
    looks: list[Array]
    side: float
    side_spread: float
    angle: float
    angle_spread: float
    hue_spread: float

    def instance(self, rng: Generator, zoom: float) -> Array:
        """One object, turned and scaled, with premultiplied alpha."""
        rgba = self.looks[rng.integers(len(self.looks))].copy()
        if self.hue_spread:
            hsv = cv2.cvtColor(rgba[..., :3], cv2.COLOR_RGB2HSV)
            hsv[..., 0] = (hsv[..., 0] + rng.uniform(-1, 1) * self.hue_spread) % 360
            rgba[..., :3] = cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)
        rgba[..., :3] *= rgba[..., 3:] * rng.uniform(0.8, 1.12)
        side = self.side * zoom * np.exp(rng.normal(0, self.side_spread))
        size = np.array(rgba.shape[1::-1]) * np.exp(rng.normal(0, self.side_spread / 2, 2))
        width, height = np.maximum(size * side / np.sqrt(size.prod()), 4).astype(int).tolist()
        rgba = cv2.resize(rgba, (width, height), interpolation=cv2.INTER_AREA)
        span = int(np.hypot(width, height)) + 2
        angle = self.angle + rng.uniform(-1, 1) * self.angle_spread
        turn = cv2.getRotationMatrix2D((width / 2, height / 2), angle, 1)
        turn[:, 2] += [(span - width) / 2, (span - height) / 2]
        return cv2.warpAffine(rgba, turn, (span, span))


class Compositor:
    def __init__(self, pictures: list[Picture]) -> None:
        weighted = [
            (sprites.stamps(), 0.26),
            (sprites.emoji(), 0.14),
            (sprites.outlined(pictures), 0.17),
            (sprites.round_things(pictures), 0.07),
        ]
        self.families = [(family, share) for family, share in weighted if family]
        self.backgrounds = [p for p in pictures if p.set_name in BACKGROUND_SETS]

    def pair(self, rng: Generator) -> list[Crop]:
        """Two pictures of the same kinds, so that either can give the other's exemplars."""
        side = object_side(rng)
        kinds = [self._kind(rng, side)]
        for _ in range(rng.choice(3, p=[0.5, 0.38, 0.12])):
            kind = self._kind(rng, side * log_uniform(rng, 0.7, 1.4))
            if all(kind.source != other.source for other in kinds):
                kinds.append(kind)
        crops = [self._compose(rng, kinds), self._compose(rng, kinds[int(rng.random() < 0.3) :] or kinds)]
        for kind in kinds:
            crops[1].labels.boxes.setdefault(kind.name, np.zeros((0, 4), np.float32))
        return crops

    def _kind(self, rng: Generator, side: float) -> Kind:
        name = source = f"invented {rng.integers(2**62):x}"
        draw = rng.random()
        for family, share in self.families:
            if (draw := draw - share) < 0:
                source = str(rng.choice(sorted(family)))
                choices = rng.integers(len(family[source]), size=rng.choice([1, 3, 8]))
                looks = [family[source][index] for index in choices]
                break
        else:
            looks = shapes.invent_kind(rng)
        return Kind(
            name,
            source,
            looks,
            side * 0.92,
            side_spread=float(rng.choice([0.03, 0.08, 0.15, 0.28])),
            angle=0 if rng.random() < 0.5 else float(rng.choice([90, rng.uniform(0, 360)])),
            angle_spread=float(rng.choice([2, 15, 180, 180])),
            hue_spread=float(rng.choice([0, 0, 12, 180])),
        )

    def _background(self, rng: Generator, kinds: list[Kind]) -> tuple[Array, set[str]]:
        if self.backgrounds and rng.random() < 0.55:
            picture = self.backgrounds[rng.integers(len(self.backgrounds))]
            if not any(kind.source in picture.shown for kind in kinds):
                pixels = picture.pixels()
                side = int(min(pixels.shape[:2]) * rng.uniform(0.25, 1))
                y, x = (rng.integers(extent - side + 1) for extent in pixels.shape[:2])
                patch = cv2.resize(pixels[y : y + side, x : x + side], (SIDE, SIDE))
                return patch.astype(np.float32) / 255, picture.shown
        grain = smooth_noise(rng, SIDE, int(log_uniform(rng, 8, 200))) * rng.uniform(0, 0.12)
        return shapes.colour(rng) * (1 + grain + 0.08 * smooth_noise(rng, SIDE, 3)), set()

    def _compose(self, rng: Generator, kinds: list[Kind]) -> Crop:
        image, shown = self._background(rng, kinds)
        layout = rng.choice(["grid", "heap", "scatter"], p=[0.3, 0.4, 0.3])
        centres = _grid(rng, kinds[0]) if layout == "grid" else _strewn(rng, kinds[0], layout == "heap")
        if layout == "heap" and len(centres) > 40 and rng.random() < 0.5:
            # What shows between the objects of a deep heap is more of the same, in shadow.
            image = 0.1 * image + 0.35 * kinds[0].looks[0][..., :3].mean((0, 1))
        shares = rng.dirichlet([3.0] + [1.2] * (len(kinds) - 1))
        in_groups = rng.random() < 0.4
        horizon = rng.uniform(0, 0.9) * (layout != "grid" and rng.random() < 0.3)
        shadow = (rng.uniform(0, 0.6), rng.normal(0, 0.07, 2) * kinds[0].side)
        owner = np.full((SIDE, SIDE), -1, np.int32)
        placed = []
        for index, centre in enumerate(centres[:MAX_OBJECTS]):
            draw = centre[0] / SIDE if in_groups else rng.random()
            kind = kinds[min(int(np.searchsorted(shares.cumsum(), draw)), len(kinds) - 1)]
            sprite = kind.instance(rng, 1 + horizon * (centre[1] / SIDE - 0.6))
            placed.append((kind, *_paste(image, owner, index, sprite, centre, shadow)))

        uncovered = np.bincount(owner.ravel() + 1, minlength=len(placed) + 1)[1:]
        boxes = {}
        for kind in kinds:
            rows = [
                box
                for (other, box, area), left in zip(placed, uncovered, strict=True)
                if other is kind and left > MIN_UNCOVERED * area
            ]
            boxes[kind.name] = clip_to_crop(np.array(rows, np.float32).reshape(-1, 4))
        shown = shown | {kind.source for kind in kinds}
        labels = Labels(ORIGIN, boxes, shown, np.ones((CELLS, CELLS), bool))
        return Crop((image.clip(0, 1) * 255).astype(np.uint8), labels)


def _grid(rng: Generator, kind: Kind) -> Array:
    """Rows along the objects' own axes, as on a shelf or in a tray."""
    height, width = kind.looks[0].shape[:2]
    aspect = np.sqrt(width / height) if kind.angle_spread < 90 else 1.0
    pitch = kind.side * np.array([aspect, 1 / aspect]) * (0.92 + rng.exponential(0.22, 2))
    reach = np.minimum(SIDE * rng.uniform(0.3, 0.9, 2) / pitch, 14).astype(int) + 1
    columns, rows = np.meshgrid(*(np.arange(-n, n + 1.0) for n in reach))
    if rng.random() < 0.35:
        columns += rows % 2 / 2
        rows *= 0.88
    points = np.stack([columns.ravel(), rows.ravel()], 1)
    points = (points + rng.normal(0, rng.uniform(0, 0.07), points.shape)) * pitch
    angle = np.radians(kind.angle + rng.normal(0, 3))
    points = points @ np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    points += rng.uniform(0.35, 0.65, 2) * SIDE
    inside = (abs(points - SIDE / 2) < (SIDE + kind.side) / 2).all(1)
    kept: Array = points[inside & (rng.random(len(points)) < rng.choice([1, 1, 0.9, 0.6]))]
    return kept


def _strewn(rng: Generator, kind: Kind, heaped: bool) -> Array:
    """Random places that keep a distance: touching and overlapping in a heap, else apart."""
    gap = kind.side * (rng.uniform(0.62, 0.95) if heaped else rng.uniform(0.85, 1.4))
    candidates = rng.uniform(-0.03, 1.03, (2500 if heaped else int(log_uniform(rng, 4, 120)), 2)) * SIDE
    if heaped and rng.random() < 0.5:
        distance = np.hypot(*(candidates - rng.uniform(0.3, 0.7, 2) * SIDE).T)
        candidates = candidates[distance < SIDE * rng.uniform(0.25, 0.6)]
    centres = []
    while len(candidates):
        centres.append(candidates[0])
        candidates = candidates[np.hypot(*(candidates - candidates[0]).T) > gap]
    return np.array(centres)


def _paste(
    image: Array, owner: Array, index: int, sprite: Array, centre: Array, shadow: tuple[float, Array]
) -> tuple[list[float], int]:
    """Draws a sprite over its shadow; returns its box and its area inside the picture."""
    span = len(sprite)
    corner = (centre - span / 2).astype(int)
    darkness, offset = shadow
    if (overlap := _overlap(corner + offset.astype(int), span)) is not None:
        soft = cv2.blur(sprite[..., 3], (span // 8 + 1,) * 2)
        image[overlap[0]] *= 1 - darkness * soft[overlap[1]][..., None]
    solid = sprite[..., 3] > 0.15
    x, y, width, height = cv2.boundingRect(solid.astype(np.uint8))
    box = [corner[0] + x, corner[1] + y, corner[0] + x + width, corner[1] + y + height]
    if (overlap := _overlap(corner, span)) is None:
        return box, 0
    window, part = overlap
    image[window] = image[window] * (1 - sprite[part][..., 3:]) + sprite[part][..., :3]
    owner[window][solid[part]] = index
    return box, int(solid[part].sum())


def _overlap(corner: Array, span: int) -> tuple[tuple[slice, slice], tuple[slice, slice]] | None:
    """The slices of the picture and of a square at `corner` that cover each other."""
    (x1, y1), (x2, y2) = corner.clip(0, SIDE), (corner + span).clip(0, SIDE)
    if x1 == x2 or y1 == y2:
        return None
    x, y = corner
    return (slice(y1, y2), slice(x1, x2)), (slice(y1 - y, y2 - y), slice(x1 - x, x2 - x))
