"""A whole picture and its labels, which are resized and mirrored together."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from codi_training.arrays import Array
from codi_training.data.samples import EXEMPLARS, Sample
from codi_training.data.sets import read_pixels


@dataclass
class Canvas:
    pixels: Tensor
    """(3, side, side) in [0, 1]."""
    points: Array
    boxes: Array

    @staticmethod
    def of(sample: Sample, rng: Generator) -> "Canvas":
        """At the picture's own size, with up to three exemplars as its boxes."""
        pixels = torch.from_numpy(read_pixels(sample.path)).permute(2, 0, 1) / 255
        if crop := sample.crop:
            top, left = ((extent - crop) // 2 for extent in pixels.shape[1:])
            pixels = pixels[:, top : top + crop, left : left + crop]
        exemplars = rng.permutation(sample.candidates)[:EXEMPLARS].clip(0, pixels.shape[:0:-1] * 2)
        return Canvas(pixels, sample.points, exemplars)

    @property
    def side(self) -> int:
        return self.pixels.shape[-1]

    def mirrored(self) -> "Canvas":
        boxes = self.boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [self.side, 0, self.side, 0]
        return Canvas(self.pixels.flip(-1), self.points * [-1, 1] + [self.side, 0], boxes)

    def resized(self, side: int, antialias: bool = True) -> "Canvas":
        scale = side / np.array(self.pixels.shape[:0:-1])
        pixels = F.interpolate(self.pixels[None], side, mode="bilinear", antialias=antialias)[0].clamp(0, 1)
        return Canvas(pixels, self.points * scale, self.boxes * np.tile(scale, 2))

    def tiled(self, rng: Generator) -> "Canvas":
        """A part of a 2x2 mosaic of itself, so that objects are more and smaller."""
        tiles = [[self.mirrored() if rng.random() < 0.5 else self for _ in range(2)] for _ in range(2)]
        pixels = torch.cat([torch.cat([tile.pixels for tile in row], 2) for row in tiles], 1)
        points = np.vstack([tiles[y][x].points + self.side * np.array([x, y]) for y, x in np.ndindex(2, 2)])
        width, height = size = (self.side * rng.uniform(1, 2, 2)).astype(int)
        part = Canvas(pixels[:, :height, :width], points[(points < size).all(1)], tiles[0][0].boxes)
        return part.resized(self.side)
