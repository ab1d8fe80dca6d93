"""Takes objects out of a crop's features, as when cars leave the lot that the exemplars are from.

What remains is the exemplars' own surroundings, which resemble them more than any other picture.
"""

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from codi_training.arrays import Array
from codi_training.data.crops import covered_patches
from codi_training.model.pooling import zoomed

MARGIN = 1.3
MIN_BACKGROUND = 0.25
MAX_STAYING = 3
# The other crops keep some objects, so that seams alone do not indicate an empty picture.
EMPTIED_SHARE = 0.65


def background_of(boxes: Array, known: Array) -> Array:
    """The patches that surely show none of the objects."""
    patches: Array = known[::2, ::2] & known[1::2, 1::2] & ~covered_patches(zoomed(boxes, MARGIN))
    return patches


def vacate(rng: Generator, features: Tensor, boxes: Array, background: Array) -> tuple[Tensor, Array]:
    """The features with shifted background over the objects, and the boxes of those that stay."""
    count = 0 if rng.random() < EMPTIED_SHARE else rng.integers(1, MAX_STAYING + 1)
    staying = rng.permutation(boxes)[:count]
    indices = np.arange(background.size).reshape(background.shape)
    donors = np.where(background, indices, -1)
    source = np.where(covered_patches(zoomed(staying, MARGIN)), indices, donors)
    while (source < 0).any():
        shifted = np.roll(donors, rng.integers(len(indices), size=2), (0, 1))
        source = np.where(source < 0, shifted, source)
    return features.flatten(0, 1)[torch.from_numpy(source)], staying
