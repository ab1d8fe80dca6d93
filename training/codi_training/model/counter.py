"""From a picture and its exemplars to points: canvas, sampling and peaks."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from codi_training.arrays import Array, sides
from codi_training.model.backbone import PATCH
from codi_training.model.diffusion import kept_timesteps, step_back
from codi_training.model.peaks import objects_in
from codi_training.model.small import LATENT, UNET, Exemplars, Head, cells_to_map

MAX_PIXELS = 4096 * 2304
# Objects shrink to this share of `exemplar_side` before a canvas grows past `max_patches`.
MIN_SIDE_SHARE = 0.65
CANVAS_MULTIPLE = PATCH * 2 ** (len(UNET.widths) - 1)


@dataclass(frozen=True)
class CanvasRule:
    exemplar_side: float = 40.0
    min_patches: int = 576
    max_patches: int = 3200

    def size(self, width: int, height: int, boxes: Array) -> tuple[int, int]:
        """The canvas width and height for a picture with these exemplars."""
        patches = width * height * (self.exemplar_side * (1 / sides(boxes)).mean() / PATCH) ** 2
        limit = max(
            self.max_patches, min(patches * MIN_SIDE_SHARE**2, min(width * height, MAX_PIXELS) / PATCH**2)
        )
        patches = min(max(patches, self.min_patches), limit)
        scale = PATCH * (patches / (width * height)) ** 0.5 / CANVAS_MULTIPLE
        columns, rows = (max(int(extent * scale + 0.5), 1) for extent in (width, height))
        return columns * CANVAS_MULTIPLE, rows * CANVAS_MULTIPLE


def draw_canvas(pixels: Array, size: tuple[int, int]) -> Tensor:
    """8-bit RGB to (1, height, width, 3) in [0, 1]."""
    image = torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255
    return F.interpolate(image, size[::-1], mode="bilinear", antialias=True).permute(0, 2, 3, 1)


@torch.no_grad()
def sample(
    head: Head, condition: Tensor, exemplars: Exemplars, steps: int, noise: Iterator[Tensor]
) -> tuple[Tensor, Tensor]:
    """The scores and the (batch, BOX, rows, columns) boxes: the means over the steps.

    Each picture of a batch gets the same noise.
    """
    timesteps = kept_timesteps(steps)
    latent = next(noise).expand(*condition.shape[:3], LATENT)
    scores, boxes = [], []
    for timestep, earlier in zip(timesteps, [*timesteps[1:], None], strict=True):
        batch_steps = torch.full((len(latent),), timestep)
        heat, occupancy, box = head.denoise(condition, exemplars, latent, batch_steps)
        scores.append(heat.sigmoid())
        boxes.append(box)
        if earlier is not None:
            clean = (occupancy / 2).tanh()
            latent = step_back(latent, clean, 1 - clean**2, timestep, earlier, next(noise))
    box_maps = map(cells_to_map, torch.stack(boxes).mean(0).unbind(-2))
    return cells_to_map(torch.stack(scores).mean(0)), torch.stack(list(box_maps), 1)


@torch.no_grad()
def locate(
    head: Head, features: Tensor, prompt: Array | str, scale: Array, steps: int, threshold: float
) -> list[Array]:
    """(x, y, score, width, height) in each picture, from standardised features.

    `prompt` is a built-in kind, or exemplars on the first picture. `scale` is the canvas's width and
    height over the pictures'.
    """
    pictures, rows, columns, _ = features.shape
    if isinstance(prompt, str):
        exemplars = Exemplars.of_kinds([head.kinds.index(prompt)] * pictures, rows * columns)
    else:
        exemplars = Exemplars.from_boxes([0] * pictures, [prompt * np.tile(scale, 2)], rows, columns)
    generator = torch.Generator().manual_seed(0)
    noise = (torch.randn(1, rows, columns, LATENT, generator=generator) for _ in range(steps))
    maps = sample(head, head.condition(features, exemplars), exemplars, steps, noise)
    return [objects_in(*pair, threshold) / [*scale, 1, *scale] for pair in zip(*maps, strict=True)]
