"""From labelled samples to what one step trains on: canvas, augmentation, target and noise."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from PIL import Image, ImageOps
from torch import Tensor
from torch.utils.data import Dataset

from codi_training.data.sets import Array
from codi_training.model.diffusion import TIMESTEPS
from codi_training.paper.frozen import CELL
from codi_training.paper.model import LATENT
from codi_training.paper.sets import EXEMPLARS, Sample

TILING_CHANCE = 0.5
# Only pictures whose boxes are wider and higher than this share of the canvas are tiled.
TILING_SIDE = 50 / 512
BLUR_SIGMA = 0.5
BLUR_RADIUS = 2


@dataclass
class Canvas:
    pixels: Tensor
    """(3, side, side) in [0, 1]."""
    points: Array
    exemplars: Array

    @property
    def side(self) -> int:
        return self.pixels.shape[-1]

    def mirrored(self) -> "Canvas":
        exemplars = self.exemplars[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [self.side, 0, self.side, 0]
        return Canvas(self.pixels.flip(-1), self.points * [-1, 1] + [self.side, 0], exemplars)

    def resized(self, side: int) -> "Canvas":
        scale = side / np.array(self.pixels.shape[:0:-1])
        pixels = F.interpolate(self.pixels[None], side, mode="bilinear", antialias=True)[0].clamp(0, 1)
        return Canvas(pixels, self.points * scale, self.exemplars * np.tile(scale, 2))

    def tiled(self, rng: Generator) -> "Canvas":
        """A part of a 2x2 mosaic of itself, so that objects are more and smaller."""
        tiles = [[self.mirrored() if rng.random() < 0.5 else self for _ in range(2)] for _ in range(2)]
        pixels = torch.cat([torch.cat([tile.pixels for tile in row], 2) for row in tiles], 1)
        points = np.vstack([tiles[y][x].points + self.side * np.array([x, y]) for y, x in np.ndindex(2, 2)])
        width, height = size = (self.side * rng.uniform(1, 2, 2)).astype(int)
        part = Canvas(pixels[:, :height, :width], points[(points < size).all(1)], tiles[0][0].exemplars)
        return part.resized(self.side)


def augmented(sample: Sample, side: int, rng: Generator) -> Canvas:
    with Image.open(sample.path) as image:
        pixels = (
            torch.from_numpy(np.array(ImageOps.exif_transpose(image).convert("RGB"))).permute(2, 0, 1) / 255
        )
    if crop := sample.crop:
        top, left = ((extent - crop) // 2 for extent in pixels.shape[1:])
        pixels = pixels[:, top : top + crop, left : left + crop]
    size = np.array(pixels.shape[:0:-1])
    exemplars = rng.permutation(sample.candidates)[:EXEMPLARS].clip(0, np.tile(size, 2))
    canvas = Canvas(pixels, sample.points, exemplars).resized(side)

    boxes = np.vstack([exemplars, sample.boxes])
    large = len(boxes) and ((boxes[:, 2:] - boxes[:, :2]).mean(0) > TILING_SIDE * size).all()
    if large and rng.random() < TILING_CHANCE:
        canvas = canvas.tiled(rng)
    return canvas.mirrored() if rng.random() < 0.5 else canvas


def target(points: Array, side: int) -> Tensor:
    """A blurred dot for each point, from -1 to 1, drawn one pixel up and left as in the paper."""
    dots = torch.zeros(side, side)
    # The authors' code wraps a point on the top or left edge round to the far one.
    columns, rows = torch.from_numpy(points.astype(int) - 1).clamp(0, side - 1).T
    dots[rows, columns] = 1
    taps = (-(torch.arange(-BLUR_RADIUS, BLUR_RADIUS + 1) / BLUR_SIGMA).square() / 2).exp()
    blurred = F.conv2d(dots[None], torch.outer(taps, taps)[None, None], padding="same")[0]
    blurred -= blurred.min()
    return 2 * blurred / blurred.max().clamp(min=1e-9) - 1


class Example(NamedTuple):
    pixels: Tensor
    boxes: Tensor
    """All-zero where an exemplar is missing."""
    target: Tensor
    timestep: Tensor
    vae_noise: Tensor
    noise: Tensor


class Examples(Dataset[Example]):
    """An endless stream of shuffled epochs. An example depends only on the seed and its place in it."""

    def __init__(self, samples: list[Sample], side: int, seed: int) -> None:
        self.samples, self.side, self.seed = samples, side, seed

    def __getitem__(self, place: int) -> Example:
        epoch, index = divmod(place, len(self.samples))
        order = np.random.default_rng([self.seed, 0, epoch]).permutation(len(self.samples))
        rng = np.random.default_rng([self.seed, 1, place])
        canvas = augmented(self.samples[order[index]], self.side, rng)
        boxes = canvas.exemplars[(canvas.exemplars[:, 2:] - canvas.exemplars[:, :2] >= 1).all(1)]
        noises = rng.standard_normal((2, self.side // CELL, self.side // CELL, LATENT), np.float32)
        return Example(
            canvas.pixels,
            F.pad(torch.from_numpy(boxes).float(), (0, 0, 0, EXEMPLARS - len(boxes))),
            target(canvas.points, self.side),
            torch.tensor(rng.integers(TIMESTEPS)),
            *torch.from_numpy(noises),
        )
