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
MOST_STAYING = 3
# Some objects stay in the others, so that the seams do not give away an empty picture.
EMPTIED_SHARE = 0.65


def background_of(boxes: Array, known: Array) -> Array:
    """The patches that surely show none of the objects."""
    patches: Array = known[::2, ::2] & known[1::2, 1::2] & ~covered_patches(zoomed(boxes, MARGIN))
    return patches


def vacate(rng: Generator, features: Tensor, boxes: Array, background: Array) -> tuple[Tensor, Array]:
    """The features with shifted background over the objects, and the boxes of those that stay."""
    count = 0 if rng.random() < EMPTIED_SHARE else rng.integers(1, MOST_STAYING + 1)
    staying = rng.permutation(boxes)[:count]
    own = np.arange(background.size).reshape(background.shape)
    donors = np.where(background, own, -1)
    source = np.where(covered_patches(zoomed(staying, MARGIN)), own, donors)
    while (source < 0).any():
        shifted = np.roll(donors, rng.integers(len(own), size=2), (0, 1))
        source = np.where(source < 0, shifted, source)
    return features.flatten(0, 1)[torch.from_numpy(source)], staying
