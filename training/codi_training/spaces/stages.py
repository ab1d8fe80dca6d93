"""Tiles and their logits, for the Rust library's tests to compare themselves with."""

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from codi_training.arrays import Array
from codi_training.export import BUNDLED
from codi_training.spaces.fit import encoder
from codi_training.spaces.network import forward_folded
from codi_training.spaces.tiles import CLOSE, GLANCE, cut

# Small, sheared, anticlockwise, tall, over the edge, and large enough to be sampled more than once a pixel.
OUTLINES = np.array(
    [
        [[120, 110], [150, 114], [147, 130], [116, 125]],
        [[200, 200], [290, 215], [330, 235], [235, 222]],
        [[300, 40], [270, 100], [350, 120], [390, 55]],
        [[440, 150], [485, 155], [470, 260], [420, 250]],
        [[-20, 340], [70, 330], [85, 395], [-10, 410]],
        [[150, 120], [420, 90], [440, 260], [170, 300]],
    ],
    np.float64,
)


def stages(pixels: Array) -> dict[str, Tensor]:
    tensors, features = load_file(BUNDLED.with_name("spaces.safetensors")), encoder(torch.float32)
    found = {"spaces.outlines": torch.from_numpy(OUTLINES)}
    for look in (GLANCE, CLOSE):
        tiles, geometry = zip(*(cut(pixels, outline, look) for outline in OUTLINES), strict=True)
        layers = {name.removeprefix(f"{look.name}."): tensor.float() for name, tensor in tensors.items()}
        found[f"spaces.{look.name}.tiles"] = torch.from_numpy(np.stack(tiles))
        found[f"spaces.{look.name}.logits"] = forward_folded(
            layers, features(list(tiles)), torch.from_numpy(np.stack(geometry))
        )
    return found
