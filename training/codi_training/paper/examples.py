"""From labelled samples to what one step trains on: canvas, augmentation, target and noise."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import Dataset

from codi_training.arrays import Array
from codi_training.data.canvas import Canvas
from codi_training.data.samples import EXEMPLARS, Sample
from codi_training.model.diffusion import TIMESTEPS
from codi_training.paper.frozen import CELL
from codi_training.paper.model import LATENT

TILING_PROBABILITY = 0.5
# Only pictures whose boxes are wider and higher than this share of the canvas are tiled.
TILING_SIDE = 50 / 512
BLUR_SIGMA = 0.5
BLUR_RADIUS = 2


def augmented(sample: Sample, side: int, rng: Generator) -> Canvas:
    whole = Canvas.of(sample, rng)
    size, boxes = np.array(whole.pixels.shape[:0:-1]), np.vstack([whole.boxes, sample.boxes])
    canvas = whole.resized(side)
    large = len(boxes) and ((boxes[:, 2:] - boxes[:, :2]).mean(0) > TILING_SIDE * size).all()
    if large and rng.random() < TILING_PROBABILITY:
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
        boxes = canvas.boxes[(canvas.boxes[:, 2:] - canvas.boxes[:, :2] >= 1).all(1)]
        noises = rng.standard_normal((2, self.side // CELL, self.side // CELL, LATENT), np.float32)
        return Example(
            canvas.pixels,
            F.pad(torch.from_numpy(boxes).float(), (0, 0, 0, EXEMPLARS - len(boxes))),
            target(canvas.points, self.side),
            torch.tensor(rng.integers(TIMESTEPS)),
            *torch.from_numpy(noises),
        )
