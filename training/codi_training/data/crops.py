"""Square training crops of labelled pictures, at the scale that the counter works at."""

from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from numpy.random import Generator

from codi_training.arrays import Array, sides
from codi_training.data.sets import PERSON, VEHICLE, Picture
from codi_training.model.backbone import PATCH
from codi_training.model.peaks import CELL

SIDE = 336
CELLS = SIDE // CELL
MIN_VISIBLE = 0.5
NO_BOXES = np.zeros((0, 4), np.float32)
WHOLE = np.array([0, 0, SIDE, SIDE])
STRETCHED_SHARE = 0.3
# These crops are the emptiest of several candidates, since no set shows an empty lot.
VACANT_SHARE, VACANT_TRIES = 0.12, 16
# The parking set again, turned at random, since no set has sharp cars from straight above.
TURNED_LOTS = "acpds turned"
SEEN_FROM_ABOVE = frozenset(
    {
        "aerial-cars",
        "aerial-cattle",
        "bbbc039-nuclei",
        "bumblebees",
        "climbing-holds",
        "coins",
        "mars-craters",
    }
    | {"mushrooms", "nanoparticles", "pcb-components", "rebar", "screws-washers", "sticky-trap-insects"}
    | {"tomatoes-conveyor", "xiangqi-pieces", TURNED_LOTS}
)
MAX_ENLARGEMENT = 4.0


@dataclass
class Labels:
    origin: str
    boxes: dict[str, Array]
    shown: set[str]
    known: Array
    """CELLS x CELLS: where the labels are complete."""

    def typical_side(self) -> float:
        boxes = np.concatenate([NO_BOXES, *self.boxes.values()])
        return float(np.median(sides(boxes))) if len(boxes) else SIDE


@dataclass
class Crop:
    pixels: Array
    labels: Labels


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def object_side(rng: Generator) -> float:
    """Mostly near the canvas rule's target; the tails are canvases at their size limits."""
    return log_uniform(rng, 25, 54) if rng.random() < 0.62 else log_uniform(rng, 13, 130)


def clip_to(boxes: Array, window: Array) -> Array:
    """Clips the boxes, and drops those that are mostly outside."""
    clipped = boxes.clip(np.tile(window[:2], 2), np.tile(window[2:], 2))
    kept: Array = clipped[sides(clipped) ** 2 > MIN_VISIBLE * sides(boxes) ** 2]
    return kept


def covered_patches(boxes: Array) -> Array:
    patches = np.zeros((CELLS // 2, CELLS // 2), bool)
    for x1, y1, x2, y2 in (boxes / PATCH).round().clip(0).astype(int):
        patches[y1:y2, x1:x2] = True
    return patches


def varied_crop(picture: Picture, kind: str, rng: Generator, side: float, window: Array = WHOLE) -> Crop:
    is_plain = picture.boxes.keys() & {VEHICLE, PERSON} or rng.random() >= STRETCHED_SHARE
    stretch = log_uniform(rng, 0.85, 1.18) if is_plain else log_uniform(rng, 0.72, 1.39)
    return crop_picture(picture, rng, picture.boxes[kind], side, stretch, window)


def crop_picture(
    picture: Picture, rng: Generator, boxes: Array, side: float, stretch: float, window: Array = WHOLE
) -> Crop:
    """Usually around one of `boxes`, scaled to about `side` pixels a side. It is black outside `window`."""
    pixels, extent = picture.pixels(), window[2:] - window[:2]
    boxes_by_kind, region = picture.boxes, picture.region
    for turn in range(4 if picture.set_name in SEEN_FROM_ABOVE else 1):
        if rng.random() < 0.5:
            move = _transposed if turn % 2 else partial(_mirrored, width=pixels.shape[1])
            pixels = pixels.swapaxes(0, 1) if turn % 2 else pixels[:, ::-1]
            boxes, region = move(boxes), region and list(map(move, region))
            boxes_by_kind = {kind: move(rows) for kind, rows in boxes_by_kind.items()}

    size, chosen = np.array(pixels.shape[1::-1]), rng.choice(boxes, 3)
    scale = max(min(side / sides(chosen).mean(), MAX_ENLARGEMENT), *extent / size)
    scaled = np.maximum(np.round(size * scale * np.array([stretch, 1 / stretch])), extent).astype(int)
    gain = scaled / size
    centres = np.vstack([chosen[:1], boxes]).reshape(-1, 2, 2).mean(1) * gain
    shift = window[:2] - _corner(rng, centres, extent, scaled - extent)
    if scale < 1:
        pixels = cv2.resize(pixels, scaled.tolist(), interpolation=cv2.INTER_AREA)
    rest = scaled / pixels.shape[1::-1]
    warp = np.column_stack([np.diag(rest), shift + (rest - 1) / 2])
    pixels = cv2.warpAffine(pixels, warp, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)

    inside, known = np.zeros((SIDE, SIDE), np.uint8), np.full((SIDE, SIDE), region is None, np.uint8)
    inside[window[1] : window[3], window[0] : window[2]] = 1
    for polygon in region or []:
        cv2.fillPoly(known, [(polygon * gain + shift).astype(np.int32)], (1,))
    placed = {
        kind: clip_to((rows.reshape(-1, 2) * gain + shift).reshape(-1, 4), window)
        for kind, rows in boxes_by_kind.items()
    }
    known = (known * inside)[CELL // 2 :: CELL, CELL // 2 :: CELL].astype(bool)
    return Crop(pixels * inside[..., None], Labels(picture.set_name, placed, picture.shown, known))


def _corner(rng: Generator, centres: Array, extent: Array, farthest: Array) -> Array:
    """Of a window that shows the first of `centres`, or else few of them."""
    corners: Array = (centres[:1] - rng.uniform(0.2, 0.8, 2) * extent).clip(0, farthest)
    if rng.random() < VACANT_SHARE:
        corners = rng.random((VACANT_TRIES, 2)) * farthest
    shown = (abs(centres - corners[:, None] - extent / 2) < 0.55 * extent).all(2).sum(1)
    return np.asarray(corners[shown.argmin()], int)


def _mirrored(rows: Array, width: int) -> Array:
    """Of boxes or of points."""
    moved = rows.copy()
    moved[:, ::2] = width - rows[:, ::2][:, ::-1]
    return moved


def _transposed(rows: Array) -> Array:
    return rows.reshape(-1, 2)[:, ::-1].reshape(rows.shape)
