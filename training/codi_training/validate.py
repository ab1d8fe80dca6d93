"""Counts the held-out pictures whole, to choose the threshold and the canvas rule."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from tqdm import tqdm

from codi_training.data.sets import Array, Picture, sides
from codi_training.model.backbone import Backbone
from codi_training.model.counter import CanvasRule, draw_canvas, peaks, sample
from codi_training.model.small import LATENT, Exemplars, Head

THRESHOLDS = (0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6)
PICTURES_PER_SET = 24
REGION_MARGIN = 7.0
MIN_OBJECTS = 3


def held_out(pictures: list[Picture]) -> Iterator[tuple[Picture, Array]]:
    """Pictures with the boxes of their most numerous kind."""
    taken: dict[str, int] = defaultdict(int)
    for picture in pictures:
        boxes = max(picture.boxes.values(), key=len, default=np.zeros(0))
        if picture.held_out and len(boxes) >= MIN_OBJECTS:
            taken[picture.set_name] += 1
            if taken[picture.set_name] <= PICTURES_PER_SET:
                yield picture, boxes


class Predictor:
    """Keeps each canvas's backbone features in `folder`, since they outlast any head."""

    def __init__(self, head: Head, rule: CanvasRule, steps: int, folder: Path, dtype: torch.dtype) -> None:
        self.head, self.rule, self.steps, self.folder = head, rule, steps, folder
        self.backbone = Backbone(dtype)
        folder.mkdir(parents=True, exist_ok=True)

    @torch.no_grad()
    def points(self, picture: Picture, boxes: Array) -> Array:
        """(x, y, score) in the labelled region, with the quartiles of size as exemplars."""
        examples = boxes[np.argsort(sides(boxes))[len(boxes) * np.array([1, 2, 3]) // 4]]
        pixels = picture.pixels()
        height, width = pixels.shape[:2]
        size = self.rule.size(width, height, examples)
        path = self.folder / f"{picture.set_name}-{picture.path.stem}-{size[0]}x{size[1]}.pt"
        if not path.exists():
            torch.save(self.backbone(draw_canvas(pixels, size)).half(), path)
        features = self.head.standardise(torch.load(path).float())
        _, rows, columns, _ = features.shape
        scale = np.array(size) / [width, height]
        exemplars = Exemplars.from_boxes([0], [examples * np.tile(scale, 2)], rows, columns)
        generator = torch.Generator().manual_seed(0)
        noise = (torch.randn(1, rows, columns, LATENT, generator=generator) for _ in itertools.count())
        heat = sample(self.head, self.head.condition(features, exemplars), exemplars, self.steps, noise)
        points: Array = peaks(heat[0].sigmoid(), min(THRESHOLDS)) / [*scale, 1]
        return points[[in_region(point, picture.region) for point in points]]


def in_region(point: Array, region: list[Array] | None) -> bool:
    return region is None or any(
        cv2.pointPolygonTest(polygon, point[:2].tolist(), True) >= -REGION_MARGIN for polygon in region
    )


def report(predictor: Predictor, pictures: list[Picture]) -> str:
    """Each set's MAE at each threshold, and the mean over sets of MAE / mean count."""
    errors, counts = defaultdict(list), defaultdict(list)
    for picture, boxes in tqdm(list(held_out(pictures)), "validating", mininterval=20):
        scores = predictor.points(picture, boxes)[:, 2]
        errors[picture.set_name].append([abs((scores >= t).sum() - len(boxes)) for t in THRESHOLDS])
        counts[picture.set_name].append(len(boxes))
    lines = [f"{'set':20} pictures  count" + "".join(f"{t:7.2f}" for t in THRESHOLDS)]
    relative = []
    for name, rows in errors.items():
        mae, count = np.mean(rows, 0), np.mean(counts[name])
        relative += [mae / count] * len(rows)
        lines.append(f"{name:20} {len(rows):8} {count:6.1f}" + "".join(f"{e:7.2f}" for e in mae))
    lines.append(f"{'relative error':36}" + "".join(f"{e:7.3f}" for e in np.mean(relative, 0)))
    return "\n".join(lines)
