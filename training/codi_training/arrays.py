"""The array type and box helpers that the data and model code share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def sides(boxes: Array) -> Array:
    """The geometric mean of each box's width and height."""
    result: Array = np.sqrt((boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1]))
    return result
