"""From a head's maps to one point and one box for each object."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from codi_training.arrays import Array, overlaps
from codi_training.model.backbone import PATCH
from codi_training.model.small import NOMINAL_SIDE

CELL = PATCH // 2
# Two peaks are one object if their boxes overlap this much, or if their centres are within this
# share of the smaller width and height.
MIN_DUPLICATE_IOU = 0.6
MAX_DUPLICATE_OFFSET = 0.3


def peaks(scores: Tensor, threshold: float) -> Array:
    """(x, y, score) of each local maximum, in canvas pixels, best first."""
    highest = F.max_pool2d(scores[None], 3, 1, 1)[0]
    rows, columns = ((scores >= highest) & (scores >= threshold)).nonzero().numpy().T
    logs = np.pad(scores.clamp(min=1e-6).log().numpy(), 1, mode="reflect")
    centre = logs[rows + 1, columns + 1]

    def vertex(before: Array, after: Array) -> Array:
        offset: Array = (after - before) / np.maximum(2 * (2 * centre - before - after), 1e-6)
        return offset

    x = columns + 0.5 + vertex(logs[rows + 1, columns], logs[rows + 1, columns + 2])
    y = rows + 0.5 + vertex(logs[rows, columns + 1], logs[rows + 2, columns + 1])
    points = np.stack([x * CELL, y * CELL, scores.numpy()[rows, columns]], 1)
    return points[np.argsort(-points[:, 2], kind="stable")]


def with_boxes(points: Array, boxes: Tensor) -> Array:
    """(x, y, score, width, height): each peak moved to the centre of the box that it names."""
    extent = CELL * np.array(boxes.shape[:0:-1])
    places = torch.from_numpy(2 * points[:, :2] / extent - 1).float()[None, None]
    values = F.grid_sample(boxes[None], places, padding_mode="border", align_corners=False)[0, :, 0].numpy()
    sizes = NOMINAL_SIDE * np.exp(values[[1, 0]].T)
    return np.column_stack([(points[:, :2] + values[[3, 2]].T * sizes).clip(0, extent), points[:, 2], sizes])


def corners(objects: Array) -> Array:
    return np.hstack([objects[:, :2] - objects[:, 3:] / 2, objects[:, :2] + objects[:, 3:] / 2])


def without_duplicates(objects: Array) -> Array:
    """Non-maximum suppression, of rows that are sorted best first."""
    offsets = abs(objects[:, None, :2] - objects[:, :2]) / np.minimum(objects[:, None, 3:], objects[:, 3:])
    same = (offsets < MAX_DUPLICATE_OFFSET).all(2)
    same |= overlaps(corners(objects), corners(objects)) > MIN_DUPLICATE_IOU
    kept = np.ones(len(objects), bool)
    for index in range(len(objects)):
        kept[index + 1 :] &= ~(kept[index] & same[index, index + 1 :])
    return objects[kept]


def objects_in(scores: Tensor, boxes: Tensor, threshold: float) -> Array:
    """(x, y, score, width, height) in canvas pixels, best first."""
    return without_duplicates(with_boxes(peaks(scores, threshold), boxes))
