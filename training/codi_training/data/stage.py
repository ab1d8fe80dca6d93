"""Paints cut-outs over one another, and records the visible part of each."""

import cv2
import numpy as np

from codi_training.arrays import Array
from codi_training.data.crops import MIN_VISIBLE, SIDE

MIN_UNCOVERED = 0.22
SOLID = 0.15


class Stage:
    def __init__(self, background: Array, darkness: float, shadow_offset: Array) -> None:
        self.image, self.darkness, self.shadow_offset = background, darkness, shadow_offset
        self.owner = np.full((SIDE, SIDE), -1, np.int32)
        self.placed: list[tuple[tuple[slice, slice], int] | None] = []

    def add_object(self, sprite: Array, centre: Array) -> None:
        corner = (centre - len(sprite) / 2).astype(int)
        if overlap := _overlap(corner + self.shadow_offset.astype(int) - 4, len(sprite) + 8):
            soft = cv2.blur(np.pad(sprite[..., 3], 4), (len(sprite) // 6 + 1,) * 2)
            self.image[overlap[0]] *= 1 - self.darkness * soft[overlap[1]][..., None]
        window, inside = self._paint(sprite, centre, len(self.placed))
        is_in_view = inside > MIN_VISIBLE * (sprite[..., 3] > SOLID).sum()
        self.placed.append((window, inside) if is_in_view else None)

    def add_scenery(self, sprite: Array, centre: Array) -> None:
        """An occluder that is not counted."""
        self._paint(sprite, centre, -1)

    def boxes(self) -> list[list[int] | None]:
        """Each object's visible part, or None if too little is visible."""
        return [place and self._box(index, *place) for index, place in enumerate(self.placed)]

    def _box(self, index: int, window: tuple[slice, slice], area: int) -> list[int] | None:
        visible = (self.owner[window] == index).astype(np.uint8)
        if visible.sum() <= MIN_UNCOVERED * area:
            return None
        x, y, width, height = cv2.boundingRect(visible)
        x, y = x + window[1].start, y + window[0].start
        return [x, y, x + width, y + height]

    def _paint(self, sprite: Array, centre: Array, owner: int) -> tuple[tuple[slice, slice], int]:
        """The part of the picture that it lies in, and its area there."""
        overlap = _overlap((centre - len(sprite) / 2).astype(int), len(sprite))
        if overlap is None:
            return (slice(0), slice(0)), 0
        window, sprite = overlap[0], sprite[overlap[1]]
        self.image[window] = self.image[window] * (1 - sprite[..., 3:]) + sprite[..., :3]
        self.owner[window][solid := sprite[..., 3] > SOLID] = owner
        return window, int(solid.sum())


def _overlap(corner: Array, span: int) -> tuple[tuple[slice, slice], tuple[slice, slice]] | None:
    """The slices of the picture and of a square at `corner` that cover each other."""
    (x1, y1), (x2, y2) = corner.clip(0, SIDE), (corner + span).clip(0, SIDE)
    if x1 == x2 or y1 == y2:
        return None
    x, y = corner
    return (slice(y1, y2), slice(x1, x2)), (slice(y1 - y, y2 - y), slice(x1 - x, x2 - x))
