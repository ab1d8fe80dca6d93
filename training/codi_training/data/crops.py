"""Square training crops of labelled pictures, at the scale that the counter works at."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from codi_training.arrays import Array, sides
from codi_training.data.sets import VEHICLE, Picture
from codi_training.model.backbone import PATCH
from codi_training.model.counter import CELL

SIDE = 336
CELLS = SIDE // CELL
MIN_VISIBLE = 0.5
NO_BOXES = np.zeros((0, 4), np.float32)
DISGUISED_SHARE = 0.3
# These crops are the emptiest of several candidates, since no set shows an empty lot.
VACANT_SHARE, VACANT_TRIES = 0.2, 16
SEEN_FROM_ABOVE = frozenset(
    {"aerial-cars", "bbbc039-nuclei", "coins", "mushrooms", "rebar", "screws-washers"}
)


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
    return log_uniform(rng, 27, 54) if rng.random() < 0.66 else log_uniform(rng, 13, 105)


def clip_to_crop(boxes: Array) -> Array:
    """Clips the boxes, and drops those that are mostly outside."""
    clipped = boxes.clip(0, SIDE)
    kept: Array = clipped[sides(clipped) ** 2 > MIN_VISIBLE * sides(boxes) ** 2]
    return kept


def covered_patches(boxes: Array) -> Array:
    patches = np.zeros((CELLS // 2, CELLS // 2), bool)
    for x1, y1, x2, y2 in (boxes / PATCH).round().clip(0).astype(int):
        patches[y1:y2, x1:x2] = True
    return patches


def varied_crop(picture: Picture, rng: Generator) -> Crop:
    boxes = picture.boxes[str(rng.choice(sorted(picture.boxes)))]
    # Few sets have many objects, so they are varied to stand in for other kinds.
    is_disguised = VEHICLE not in picture.boxes and rng.random() < DISGUISED_SHARE
    stretch = log_uniform(rng, 0.72, 1.39) if is_disguised else log_uniform(rng, 0.87, 1.15)
    crop = crop_picture(picture, rng, boxes, object_side(rng), stretch)
    if is_disguised:
        crop.pixels = (255 - crop.pixels if rng.random() < 0.2 else crop.pixels)[..., rng.permutation(3)]
    return crop


def crop_picture(picture: Picture, rng: Generator, boxes: Array, side: float, stretch: float) -> Crop:
    """Usually around one of `boxes`, which are scaled to about `side` pixels a side."""
    pixels = picture.pixels()
    size = np.array(pixels.shape[1::-1])
    scale = min(side / sides(rng.choice(boxes, 3)).mean(), 4.0)
    scale = max(scale, SIDE / size.min())
    scaled = np.maximum(np.round(size * scale * np.array([stretch, 1 / stretch])), SIDE).astype(int)
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    pixels = cv2.resize(pixels, scaled.tolist(), interpolation=method)

    corner = _corner(rng, boxes.reshape(-1, 2, 2).mean(1) * scaled / size, scaled - SIDE)
    pixels = pixels[corner[1] : corner[1] + SIDE, corner[0] : corner[0] + SIDE]

    known = np.full((SIDE, SIDE), picture.region is None, np.uint8)
    for polygon in picture.region or []:
        cv2.fillPoly(known, [(polygon * scaled / size - corner).astype(np.int32)], (1,))
    placed = {
        kind: clip_to_crop((rows.reshape(-1, 2) * scaled / size - corner).reshape(-1, 4))
        for kind, rows in picture.boxes.items()
    }
    known = known[CELL // 2 :: CELL, CELL // 2 :: CELL].astype(bool)
    crop = Crop(pixels, Labels(picture.set_name, placed, picture.shown, known))
    for turn in range(4 if picture.set_name in SEEN_FROM_ABOVE else 1):
        if rng.random() < 0.5:
            (_transpose if turn % 2 else _mirror)(crop)
    return crop


def _corner(rng: Generator, centres: Array, farthest: Array) -> Array:
    corners: Array = (rng.choice(centres, 1) - rng.uniform(0.15, 0.85, 2) * SIDE).clip(0, farthest)
    if rng.random() < VACANT_SHARE:
        corners = rng.random((VACANT_TRIES, 2)) * farthest
    shown = (abs(centres - corners[:, None] - SIDE / 2) < 0.55 * SIDE).all(2).sum(1)
    return np.asarray(corners[shown.argmin()], int)


def _mirror(crop: Crop) -> None:
    crop.pixels, crop.labels.known = crop.pixels[:, ::-1], crop.labels.known[:, ::-1]
    for boxes in crop.labels.boxes.values():
        boxes[:, [0, 2]] = SIDE - boxes[:, [2, 0]]


def _transpose(crop: Crop) -> None:
    crop.pixels, crop.labels.known = crop.pixels.swapaxes(0, 1), crop.labels.known.T
    for boxes in crop.labels.boxes.values():
        boxes[:] = boxes[:, [1, 0, 3, 2]]
