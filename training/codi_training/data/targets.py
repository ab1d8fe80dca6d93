"""What the head should predict for a set of boxes."""

import numpy as np

from codi_training.data.crops import CELLS
from codi_training.data.sets import Array
from codi_training.model.counter import CELL

SIGMA_PER_SIDE = 0.15
MIN_SIGMA = 0.6
NOMINAL_SIGMA = 0.9


def targets(boxes: Array, known: Array) -> Array:
    """(3, CELLS, CELLS): the heat map, the occupied cells, and each cell's weight in the loss."""
    heat, occupied = np.zeros((2, CELLS, CELLS), np.float32)
    weight = known.astype(np.float32)
    if len(boxes):
        centres = (boxes[:, :2] + boxes[:, 2:]) / 2 / CELL
        sigmas = np.maximum((boxes[:, 2:] - boxes[:, :2]) / CELL * SIGMA_PER_SIDE, MIN_SIGMA)
        distances = (np.arange(CELLS) + 0.5 - centres[..., None]) / sigmas[..., None]
        profiles = np.exp(-0.5 * distances**2).astype(np.float32)
        profiles /= profiles.max(2, keepdims=True)
        blobs = profiles[:, 1, :, None] * profiles[:, 0, None, :]
        heat = blobs.max(0)
        columns, rows = centres.astype(int).clip(0, CELLS - 1).T
        occupied[rows, columns] = 1
        # A large object covers many cells, but is one object.
        share = np.minimum(NOMINAL_SIGMA / np.sqrt(sigmas.prod(1)), 1.0)
        weight = np.where(heat > 0.1, share[blobs.argmax(0)], weight)
    # Between a weight for each crop and a weight for each object.
    return np.stack([heat, occupied, weight / (len(boxes) + 4) ** 0.6]).astype(np.float32)
