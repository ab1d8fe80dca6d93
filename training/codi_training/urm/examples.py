"""What one step of URM trains on: square canvases, three exemplars on each, and their densities."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from codi_training.arrays import Array
from codi_training.data.canvas import Canvas
from codi_training.data.composites import ORIGIN
from codi_training.data.samples import EXEMPLARS, UNNAMED, Sample
from codi_training.data.sets import Picture
from codi_training.data.source import CropSource

BLUR_SHARE = 1 / 8
BLUR_REACH = 4
CROP_SHARE, COMPOSITE_SHARE = 0.75, 0.75
# As in FSC147.
MIN_OBJECTS = 7
# Crops rarely show crowds of small objects, so some with objects above this size are tiled.
TILING_PROBABILITY, MIN_TILED_SIDE = 0.3, 18
JITTER_CHANCE = 0.4
JITTER, HUE_JITTER = 0.4, 0.1


@dataclass
class Batch:
    pixels: Tensor
    exemplars: Tensor
    """(batch, 3, 4) corners."""
    density: Tensor
    objects: list[Array]
    """Each picture's labelled boxes, the exemplars included."""
    kinds: list[str]


def density(points: Array, exemplars: Array, side: int) -> Tensor:
    """(1, side, side): a unit of mass for each point, blurred by the exemplars' size."""
    dots = np.zeros((side, side))
    np.add.at(dots, tuple(points.clip(0, side - 1).astype(int).T[::-1]), 1)
    deviations = np.maximum((exemplars[:, 2:] - exemplars[:, :2]).mean(0) * BLUR_SHARE, 1e-3)
    across, down = (
        cv2.getGaussianKernel(2 * int(BLUR_REACH * sigma + 0.5) + 1, sigma) for sigma in deviations
    )
    blurred = cv2.sepFilter2D(dots, -1, across, down, borderType=cv2.BORDER_REFLECT)
    return torch.from_numpy(blurred).float()[None]


def jittered(pixels: Tensor, rng: Generator) -> Tensor:
    brightness, contrast, saturation = rng.uniform(1 - JITTER, 1 + JITTER, 3).tolist()
    pixels = (brightness * pixels.mean().lerp(pixels, contrast)).clamp(0, 1)
    colours = cv2.cvtColor(pixels.permute(1, 2, 0).contiguous().numpy(), cv2.COLOR_RGB2HSV)
    colours[..., 0] = (colours[..., 0] + 360 * rng.uniform(-HUE_JITTER, HUE_JITTER)) % 360
    colours[..., 1] = (colours[..., 1] * saturation).clip(0, 1)
    return torch.from_numpy(cv2.cvtColor(colours, cv2.COLOR_HSV2RGB)).permute(2, 0, 1)


class Examples:
    def __init__(self, samples: list[Sample], side: int, cropped: list[Picture] | None = None) -> None:
        """With `cropped`, most canvases are crops and composites of those pictures, as codi-small's are."""
        self.samples = [sample for sample in samples if len(sample.candidates)]
        self.side = side
        labelled = [picture for picture in cropped or [] if picture.region is None]
        self.crops = CropSource(labelled, COMPOSITE_SHARE) if labelled else None

    def draw(self, rng: Generator, count: int) -> Batch:
        canvases, kinds = zip(*(self._augmented(rng) for _ in range(count)), strict=True)
        return Batch(
            torch.stack([canvas.pixels for canvas in canvases]),
            torch.tensor(np.stack([canvas.boxes[:EXEMPLARS] for canvas in canvases])).float(),
            torch.stack([density(canvas.points, canvas.boxes[:EXEMPLARS], self.side) for canvas in canvases]),
            [canvas.boxes for canvas in canvases],
            list(kinds),
        )

    def _augmented(self, rng: Generator) -> tuple[Canvas, str]:
        """Its first three boxes are the exemplars."""
        if self.crops and rng.random() < CROP_SHARE:
            canvas, kind = _crop(self.crops, rng)
        else:
            sample = self.samples[rng.integers(len(self.samples))]
            canvas, kind = Canvas.of(sample, rng), sample.kind
            canvas.boxes = np.vstack([np.resize(canvas.boxes, (EXEMPLARS, 4)), sample.boxes])
        canvas = canvas.resized(self.side, antialias=False)
        if rng.random() < JITTER_CHANCE:
            canvas.pixels = jittered(canvas.pixels, rng)
        return canvas.mirrored() if rng.random() < 0.5 else canvas, kind


def _crop(source: CropSource, rng: Generator) -> tuple[Canvas, str]:
    while True:
        crop = source.single(rng)
        kind, boxes = max(crop.labels.boxes.items(), key=lambda item: len(item[1]))
        if len(boxes) >= MIN_OBJECTS:
            boxes, pixels = rng.permutation(boxes), torch.from_numpy(crop.pixels).permute(2, 0, 1) / 255
            canvas = Canvas(pixels, (boxes[:, :2] + boxes[:, 2:]) / 2, boxes)
            if rng.random() < TILING_PROBABILITY and (boxes[:, 2:] - boxes[:, :2]).mean() > MIN_TILED_SIDE:
                canvas = canvas.tiled(rng)
            return canvas, UNNAMED if crop.labels.origin == ORIGIN else kind
