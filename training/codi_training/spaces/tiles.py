"""Cuts a tile round an outline, as `src/models/small/spaces` does."""

from dataclasses import dataclass

import cv2
import numpy as np

from codi_training.arrays import Array
from codi_training.model.backbone import PATCH

BACKDROP = (110, 110, 110)
MAX_SAMPLES = 4
GEOMETRY = 4


@dataclass(frozen=True)
class Look:
    """The patches of a tile, and how much it shows. With the class token they fill panels of 16."""

    name: str
    rows: int
    columns: int
    length: float
    """In lengths of the space."""
    width: float
    """In widths of the space."""
    min_aspect: float
    """A thinner space counts as this wide for its length: from a low camera its car stands far above it."""


GLANCE = Look("glance", 3, 5, 1.3, 1.7, 0.35)
CLOSE = Look("close", 7, 9, 1.6, 2.2, 0.45)


def parallelogram(outline: Array) -> tuple[Array, Array, Array]:
    """The centre, longer side and shorter side of the one that has the outline's moments."""
    moments = cv2.moments(outline.astype(np.float32))
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    spread = np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]])
    spread *= 12 / moments["m00"]
    area = np.sqrt(np.linalg.det(spread))
    root = (spread + area * np.eye(2)) / np.sqrt(spread.trace() + 2 * area)
    # Undoing `root` leaves a square, which is turned as its edges are.
    edges = (np.roll(outline, -1, 0) - outline) @ np.linalg.inv(root) @ [1, 1j]
    turn = np.angle((abs(edges) * np.exp(4j * np.angle(edges))).sum()) / 4
    first, second = root @ [np.cos(turn), np.sin(turn)], root @ [-np.sin(turn), np.cos(turn)]
    return (centre, first, second) if first @ first >= second @ second else (centre, second, first)


def cut(pixels: Array, outline: Array, look: Look) -> tuple[Array, Array]:
    """The tile, with the space's length across it, and the geometry that it does not show."""
    centre, along, side = parallelogram(outline)
    along = along if along[0] >= 0 else -along
    across = np.array([-along[1], along[0]])
    side = side if side @ across >= 0 else -side
    length = np.hypot(*along)
    aspect, tilt = side @ across / length**2, along[1] / length
    geometry = [tilt, abs(tilt), max(np.log(aspect), -3) + 1, along @ side / length / np.hypot(*side)]

    axes = np.stack([along * look.length, across * look.width * max(aspect, look.min_aspect)], 1)
    size = np.array([look.columns, look.rows]) * PATCH
    samples = size * (np.hypot(*axes) / size).round().clip(1, MAX_SAMPLES).astype(int)
    steps = axes / samples
    warp = np.c_[steps, centre + (steps - axes).sum(1) / 2 - 0.5]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    tile = cv2.warpAffine(pixels, warp, samples.tolist(), flags=flags, borderValue=BACKDROP)
    return cv2.resize(tile, size.tolist(), interpolation=cv2.INTER_AREA), np.array(geometry, np.float32)
