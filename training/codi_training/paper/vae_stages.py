"""Writes what the Rust tests check the real VAE with: diffusers' decoding of a real picture's target."""

import argparse
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

from codi_training.data.canvas import Canvas
from codi_training.data.samples import read_set
from codi_training.paper import frozen
from codi_training.paper.examples import target
from codi_training.paper.model import LATENT

CANVAS_SIDE = 512
# Only a square in the middle is kept, since decoding the whole canvas takes a CPU minutes.
CROP_SIDE = 192


@torch.no_grad()
def write(picture: Path, output: Path) -> None:
    """`picture` is in the `images` folder of a COCO-format set."""
    # Only the tests need diffusers.
    from diffusers import AutoencoderKL

    [sample] = [sample for sample in read_set(picture.parents[1]) if sample.path == picture]
    points = Canvas.of(sample, np.random.default_rng(0)).resized(CANVAS_SIDE).points
    points = points - (CANVAS_SIDE - CROP_SIDE) // 2
    points = points[((points >= 1) & (points < CROP_SIDE)).all(1)]

    vae, cells = frozen.read_vae(frozen.SDXL_VAE, torch.device("cpu")), CROP_SIDE // frozen.CELL
    noise = torch.randn(1, cells, cells, LATENT, generator=torch.Generator().manual_seed(0))
    latent = vae.encode(target(points, CROP_SIDE)[None], noise)
    reference = AutoencoderKL.from_config(vae.config).eval()
    reference.load_state_dict(vae.weights)
    decoded = reference.decode(latent.permute(0, 3, 1, 2) / vae.config["scaling_factor"]).sample
    stages = {
        "points": torch.from_numpy(points).float(),
        "latent": latent[0],
        "decoded": decoded[0].permute(1, 2, 0),
    }
    save_file({name: tensor.contiguous() for name, tensor in stages.items()}, output)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m codi_training.paper.vae_stages", description=__doc__)
    parser.add_argument("picture", type=Path)
    parser.add_argument("output", type=Path)
    write(**vars(parser.parse_args()))
