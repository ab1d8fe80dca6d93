"""What a network should predict for a set of boxes."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from codi_training.arrays import Array
from codi_training.data.crops import CELLS
from codi_training.model.peaks import CELL
from codi_training.model.small import NOMINAL_SIDE, map_to_cells

SIGMA_PER_SIDE = 0.15
MIN_SIGMA = 0.6
# Blobs narrow until their neighbours are so many sigmas away. Else the cars of a slanted row, whose
# boxes overlap, make one ridge.
MIN_GAP, MIN_NARROWING = 5.0, 0.45
NOMINAL_SIGMA = 0.9
MAX_WEIGHT = 1.3
# A cell belongs to an object from this heat on.
CORE = 0.1


@dataclass
class Targets:
    """Each is (batch, rows, columns, the four cells of a patch)."""

    heat: Tensor
    occupied: Tensor
    weight: Tensor
    height: Tensor
    """Of the nearest object, as the logarithm of its share of NOMINAL_SIDE."""
    width: Tensor
    down: Tensor
    """From the cell to that object's centre, in its heights."""
    across: Tensor
    owner: Tensor
    """The number of the object that the cell belongs to, from 1, or else 0."""
    peak_weight: Tensor
    """Of a point in the cell, whatever its object's size."""

    @staticmethod
    def of(objects: list[Array], known: list[Array]) -> "Targets":
        maps = [targets(boxes, cells) for boxes, cells in zip(objects, known, strict=True)]
        return Targets(*map(map_to_cells, torch.from_numpy(np.stack(maps, 1))))


def grounded(cars: Array) -> Array:
    """Moves cars that are seen from the side down a little, so that their points fall in their spaces."""
    width, height = (cars[:, 2:] - cars[:, :2]).T
    drop = height * (0.27 - 0.13 * height / width).clip(0.03, 0.16)
    moved: Array = cars + drop[:, None] * np.array([0, 1, 0, 1], np.float32)
    return moved


def targets(boxes: Array, known: Array) -> Array:
    """(9, CELLS, CELLS), in the order of `Targets`."""
    heat, occupied, height, width, down, across, owner = np.zeros((7, CELLS, CELLS), np.float32)
    weight = known.astype(np.float32)
    if len(boxes):
        centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2 / CELL, (boxes[:, 2:] - boxes[:, :2]).clip(2)
        sigmas = sizes / CELL * SIGMA_PER_SIDE
        gaps = np.linalg.norm((centres - centres[:, None]) / sigmas[:, None], axis=2)
        np.fill_diagonal(gaps, np.inf)
        sigmas = np.maximum(sigmas * (gaps.min(1, keepdims=True) / MIN_GAP).clip(MIN_NARROWING, 1), MIN_SIGMA)
        distances = (np.arange(CELLS) + 0.5 - centres[..., None]) / sigmas[..., None]
        profiles = np.exp(-0.5 * np.minimum(distances**2, 40)).astype(np.float32)
        profiles /= profiles.max(2, keepdims=True)
        blobs = profiles[:, 1, :, None] * profiles[:, 0, None, :]
        heat, nearest = blobs.max(0), blobs.argmax(0)
        columns, rows = centres.astype(int).clip(0, CELLS - 1).T
        occupied[rows, columns] = 1
        width, height = np.log(sizes / NOMINAL_SIDE).T[:, nearest]
        cells = np.indices((CELLS, CELLS))[::-1].transpose(1, 2, 0) + 0.5
        across, down = ((centres[nearest] - cells) * CELL / sizes[nearest]).clip(-1, 1).transpose(2, 0, 1)
        # A large object covers many cells, but is one object.
        share = np.minimum((NOMINAL_SIGMA / np.sqrt(sigmas.prod(1))) ** 1.4, MAX_WEIGHT)
        owner = np.where(heat > CORE, nearest + 1, 0)
        weight = np.where(owner, share[nearest], weight)
    # A compromise between weighting crops equally and weighting objects equally.
    scale = (len(boxes) + 4) ** -0.6
    maps = [heat, occupied, weight * scale, height, width, down, across, owner, (weight > 0) * scale]
    return np.stack(maps).astype(np.float32)
