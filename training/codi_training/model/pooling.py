"""RoIAlign to one bin, written as weights over the cells of a map."""

import numpy as np
import torch
from torch import Tensor

from codi_training.arrays import Array


def _axis_weights(low: float, high: float, cells: int) -> Array:
    count = max(int(np.ceil(high - low)), 1)
    samples = low - 0.5 + (np.arange(count) + 0.5) * (high - low) / count
    inside = samples[(samples >= -1) & (samples <= cells)].clip(0, cells - 1)
    weights: Array = (1 - abs(inside[:, None] - np.arange(cells))).clip(0).sum(0) / count
    return weights


def box_weights(boxes: Array, rows: int, columns: int) -> Tensor:
    """(x1, y1, x2, y2) rows, in cells, to (boxes, rows * columns)."""
    weights = [
        np.outer(_axis_weights(y1, y2, rows), _axis_weights(x1, x2, columns)).ravel()
        for x1, y1, x2, y2 in boxes
    ]
    return torch.from_numpy(np.stack(weights)).float()


def zoomed(boxes: Array, factor: float) -> Array:
    """The boxes scaled about their centres."""
    centres, halves = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) * factor / 2
    return np.hstack([centres - halves, centres + halves])
