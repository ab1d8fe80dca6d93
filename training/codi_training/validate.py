"""Counts the held-out pictures whole, to choose the thresholds and the canvas rule."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from codi_training.arrays import Array, inside, overlaps, sides
from codi_training.data.sets import BUILT_IN_KINDS, Picture
from codi_training.model.backbone import Backbone, Encoder
from codi_training.model.counter import CanvasRule, draw_canvas, locate
from codi_training.model.peaks import corners
from codi_training.model.small import Head

THRESHOLDS = (0.3, 0.33, 0.36, 0.39, 0.42, 0.45, 0.48, 0.51, 0.55, 0.6)
MIN_SCORE = 0.1
PICTURES_PER_SET = 24
REGION_MARGIN = 7.0
MIN_OBJECTS = 3
# Errors are shares of a picture's count plus this, so that sparse pictures do not dominate.
COUNT_FLOOR = 10
# The library's first canvas for a built-in kind is for objects of this share of a side, or so many pixels.
KIND_SIDE, MIN_KIND_PIXELS = 0.05, 26


def held_out(pictures: list[Picture]) -> Iterator[tuple[Picture, Array]]:
    """Pictures with the boxes of their most numerous kind."""
    taken: dict[str, int] = defaultdict(int)
    for picture in pictures:
        boxes = max(picture.boxes.values(), key=len, default=np.zeros(0))
        if picture.held_out and len(boxes) >= MIN_OBJECTS:
            taken[picture.set_name] += 1
            if taken[picture.set_name] <= PICTURES_PER_SET:
                yield picture, boxes


def held_out_of_kind(pictures: list[Picture], name: str) -> Iterator[tuple[Picture, Array]]:
    """The same for a built-in kind."""
    kind = BUILT_IN_KINDS[name]
    yield from held_out([replace(p, boxes={kind: p.boxes[kind]}) for p in pictures if kind in p.boxes])


def quartiles(boxes: Array) -> Array:
    """The exemplars of a picture: three boxes, by size."""
    chosen: Array = boxes[np.argsort(sides(boxes))[len(boxes) * np.array([1, 2, 3]) // 4]]
    return chosen


class Predictor:
    """Keeps each canvas's backbone features in `folder`, since they do not depend on the head."""

    def __init__(
        self,
        head: Head,
        rule: CanvasRule,
        steps: int,
        folder: Path,
        dtype: torch.dtype,
        encoder: Encoder | None = None,
    ) -> None:
        self.head, self.rule, self.steps, self.folder = head, rule, steps, folder
        self.backbone = encoder or Backbone(head.backbone, dtype)
        folder.mkdir(parents=True, exist_ok=True)

    def features(self, picture: Picture, size: tuple[int, int]) -> Tensor:
        path = (
            self.folder / f"{zlib.crc32(bytes(picture.path)):08x}-{picture.path.stem}-{size[0]}x{size[1]}.pt"
        )
        if not path.exists():
            torch.save(self.backbone(draw_canvas(picture.pixels(), size)).half(), path)
        return self.head.standardise(torch.load(path).float())

    @torch.no_grad()
    def points(self, picture: Picture, prompt: Array | str, reference: Picture | None = None) -> Array:
        """(x, y, score, width, height) in the labelled region.

        `prompt` is a built-in kind, or exemplars. Those are on `reference`, if there is one.
        """
        pictures = [picture] if reference is None or reference is picture else [reference, picture]
        width, height = pictures[0].size()
        side = max(KIND_SIDE * (width * height) ** 0.5, MIN_KIND_PIXELS)
        size = self.rule.size(
            width, height, np.array([[0, 0, side, side]]) if isinstance(prompt, str) else prompt
        )
        features = torch.cat([self.features(each, size) for each in pictures])
        points = locate(self.head, features, prompt, np.array(size) / [width, height], self.steps, MIN_SCORE)[
            -1
        ]
        points[:, [0, 1, 3, 4]] *= np.tile(np.array(picture.size()) / [width, height], 2)
        return points[[in_region(point, picture.region) for point in points]]


def in_region(point: Array, region: list[Array] | None) -> bool:
    return region is None or any(
        cv2.pointPolygonTest(polygon, point[:2].tolist(), True) >= -REGION_MARGIN for polygon in region
    )


def matches(points: Array, boxes: Array) -> list[tuple[int, int]]:
    """Pairs each point with at most one box that holds it, nearest centres first."""
    held = inside(points, boxes)
    distances = np.linalg.norm(points[:, None, :2] - (boxes[:, :2] + boxes[:, 2:]) / 2, axis=2)
    box_of: dict[int, int] = {}
    taken = set()
    for point, box in np.argwhere(held)[np.argsort(distances[held], kind="stable")].tolist():
        if point not in box_of and box not in taken:
            box_of[point] = box
            taken.add(box)
    return list(box_of.items())


class Errors:
    """Of the counts of some pictures, by exemplars or by a built-in kind, at each of some thresholds."""

    def __init__(
        self,
        predictor: Predictor,
        pictures: list[tuple[Picture, Array]],
        thresholds: Sequence[float],
        kind: str | None = None,
    ) -> None:
        """A picture without boxes is counted with the exemplars of the last one that has some."""
        self.thresholds, found, right, self.ious = thresholds, [], [], []
        for picture, boxes in tqdm(pictures, "validating", mininterval=20):
            if len(boxes):
                reference, examples = picture, quartiles(boxes)
            points = (
                predictor.points(picture, kind) if kind else predictor.points(picture, examples, reference)
            )
            found.append((points[:, 2:3] >= thresholds).sum(0))
            pairs = [matches(points[:count], boxes) for count in found[-1]]
            right.append(list(map(len, pairs)))
            if picture.region is None:
                ious = overlaps(corners(points), boxes)
                self.ious += [ious[pair] for pair in pairs[len(pairs) // 2]]
        self.sets = np.array([picture.set_name for picture, _ in pictures])
        self.counts = np.array([[len(boxes)] for _, boxes in pictures])
        self.found, self.right = np.array(found), np.array(right)
        self.absolute = abs(self.found - self.counts)
        self.relative = (self.absolute / (self.counts + COUNT_FLOOR)).mean(0)

    def f1(self, rows: Array) -> Array:
        result: Array = 2 * self.right[rows].sum(0) / (self.found + self.counts)[rows].sum(0)
        return result

    def __str__(self) -> str:
        def columns(values: Iterable[float], digits: int) -> str:
            return "".join(f"{value:7.{digits}f}" for value in values)

        lines = [f"{'MAE':20} pictures  count{columns(self.thresholds, 2)}  best F1"]
        sets = {name: self.sets == name for name in dict.fromkeys(self.sets)}
        for name, rows in sets.items():
            errors = columns(self.absolute[rows].mean(0), 2)
            lines.append(
                f"{name:20} {rows.sum():8} {self.counts[rows].mean():6.1f}{errors}{self.f1(rows).max():9.3f}"
            )
        lines.append(f"{'relative error':36}{columns(self.relative, 3)}")
        lines.append(f"{'mean F1 of the sets':36}{columns(np.mean(list(map(self.f1, sets.values())), 0), 3)}")
        return "\n".join([*lines, f"median IoU of the boxes: {np.median(self.ious or [np.nan]):.3f}"])
