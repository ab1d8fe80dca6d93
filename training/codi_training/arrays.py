"""The array type and box helpers that the data and model code share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def sides(boxes: Array) -> Array:
    """The geometric mean of each box's width and height."""
    result: Array = np.sqrt((boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1]))
    return result


def overlaps(boxes: Array, others: Array) -> Array:
    """(boxes, others): the intersection over union."""
    extent = np.minimum(boxes[:, None, 2:], others[:, 2:]) - np.maximum(boxes[:, None, :2], others[:, :2])
    shared = extent.clip(0).prod(2)
    result: Array = shared / (sides(boxes)[:, None] ** 2 + sides(others) ** 2 - shared).clip(1e-9)
    return result


def inside(points: Array, boxes: Array) -> Array:
    """(points, boxes): whether the box holds the point, whose row begins with x and y."""
    return np.asarray(((points[:, None, :2] >= boxes[:, :2]) & (points[:, None, :2] <= boxes[:, 2:])).all(2))
