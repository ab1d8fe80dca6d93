"""Counts the held-out pictures whole, to choose the threshold and the canvas rule."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from codi_training.arrays import Array, sides
from codi_training.data.sets import Picture
from codi_training.model.backbone import Backbone
from codi_training.model.counter import CanvasRule, draw_canvas, locate
from codi_training.model.small import Head

THRESHOLDS = (0.3, 0.33, 0.36, 0.39, 0.42, 0.45, 0.48, 0.51, 0.55, 0.6)
MIN_SCORE = 0.1
PICTURES_PER_SET = 24
REGION_MARGIN = 7.0
MIN_OBJECTS = 3
# Errors are shares of a picture's count plus this, so that sparse pictures do not dominate.
COUNT_FLOOR = 10


def held_out(pictures: list[Picture]) -> Iterator[tuple[Picture, Array]]:
    """Pictures with the boxes of their most numerous kind."""
    taken: dict[str, int] = defaultdict(int)
    for picture in pictures:
        boxes = max(picture.boxes.values(), key=len, default=np.zeros(0))
        if picture.held_out and len(boxes) >= MIN_OBJECTS:
            taken[picture.set_name] += 1
            if taken[picture.set_name] <= PICTURES_PER_SET:
                yield picture, boxes


def quartiles(boxes: Array) -> Array:
    """The exemplars of a picture: three boxes, by size."""
    chosen: Array = boxes[np.argsort(sides(boxes))[len(boxes) * np.array([1, 2, 3]) // 4]]
    return chosen


class Predictor:
    """Keeps each canvas's backbone features in `folder`, since they do not depend on the head."""

    def __init__(self, head: Head, rule: CanvasRule, steps: int, folder: Path, dtype: torch.dtype) -> None:
        self.head, self.rule, self.steps, self.folder = head, rule, steps, folder
        self.backbone = Backbone(head.backbone, dtype)
        folder.mkdir(parents=True, exist_ok=True)

    def features(self, picture: Picture, size: tuple[int, int]) -> Tensor:
        path = (
            self.folder / f"{zlib.crc32(bytes(picture.path)):08x}-{picture.path.stem}-{size[0]}x{size[1]}.pt"
        )
        if not path.exists():
            torch.save(self.backbone(draw_canvas(picture.pixels(), size)).half(), path)
        return self.head.standardise(torch.load(path).float())

    @torch.no_grad()
    def points(self, picture: Picture, examples: Array, reference: Picture | None = None) -> Array:
        """(x, y, score) in the labelled region. `examples` are on `reference`, if there is one."""
        pictures = [picture] if reference is None or reference is picture else [reference, picture]
        width, height = pictures[0].size()
        size = self.rule.size(width, height, examples)
        features = torch.cat([self.features(each, size) for each in pictures])
        scale = np.array(size) / [width, height]
        points = locate(self.head, features, examples, scale, self.steps, MIN_SCORE)[-1]
        points[:, :2] *= np.array(picture.size()) / [width, height]
        return points[[in_region(point, picture.region) for point in points]]


def in_region(point: Array, region: list[Array] | None) -> bool:
    return region is None or any(
        cv2.pointPolygonTest(polygon, point[:2].tolist(), True) >= -REGION_MARGIN for polygon in region
    )


class Errors:
    """Of the counts of some pictures, at each of some thresholds."""

    def __init__(
        self, predictor: Predictor, pictures: list[tuple[Picture, Array]], thresholds: Sequence[float]
    ) -> None:
        """A picture without boxes is counted with the exemplars of the last one that has some."""
        self.thresholds, found = thresholds, []
        for picture, boxes in tqdm(pictures, "validating", mininterval=20):
            if len(boxes):
                reference, examples = picture, quartiles(boxes)
            found.append((predictor.points(picture, examples, reference)[:, 2:] >= thresholds).sum(0))
        self.sets = np.array([picture.set_name for picture, _ in pictures])
        self.counts = np.array([[len(boxes)] for _, boxes in pictures])
        self.absolute = abs(np.array(found) - self.counts)
        self.relative = (self.absolute / (self.counts + COUNT_FLOOR)).mean(0)

    def __str__(self) -> str:
        lines = [f"{'set':20} pictures  count" + "".join(f"{t:7.2f}" for t in self.thresholds)]
        for name in dict.fromkeys(self.sets):
            rows = self.sets == name
            errors = "".join(f"{error:7.2f}" for error in self.absolute[rows].mean(0))
            lines.append(f"{name:20} {rows.sum():8} {self.counts[rows].mean():6.1f}{errors}")
        return "\n".join([*lines, f"{'relative error':36}" + "".join(f"{e:7.3f}" for e in self.relative)])
