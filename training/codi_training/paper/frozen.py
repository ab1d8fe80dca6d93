"""Reads the parts that are never trained, from this machine or from the Hugging Face hub."""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from codi_training.hub import download
from codi_training.model.vit import Dinov2, Radio, Vit
from codi_training.paper.vae import Vae

RADIO = "nvidia/RADIO"
RADIO_FILE = "radio-v2.5-l_half.pth.tar"
RADIO_HEADS = 16
# From the names in NVIDIA's file to those in a checkpoint.
RADIO_NAMES = {
    "base_model.": "model.",
    "input_conditioner.": "input_conditioner.",
    "_intermediate_feature_normalizer.": "inter_feature_normalizer.",
}
DINOV2_HEAD_WIDTH = 64
SDXL_VAE = "stabilityai/sdxl-vae"
VAE_FILE, VAE_CONFIG = "diffusion_pytorch_model.safetensors", "config.json"
SDXL_VAE_REVISION = "6f5909a7e596173e25d4e97b07fd19cdf9611c76"
SDXL_VAE_SHA256 = {
    VAE_FILE: "1598f3d24932bcfe6634e8b618ea1e30ab1d57f5aad13a6d2de446d2199f2341",
    VAE_CONFIG: "1ab8e39aeac945453e4c4bd1dd4d0953c566cb9eb9291f87cd316e75c61073cf",
}
TAPS = 4
# Canvas pixels to a side of a latent cell.
CELL = 8


@dataclass(frozen=True)
class BackboneConfig:
    family: str
    heads: int
    taps: tuple[int, ...]
    align_corners: bool = False


class Backbone:
    def __init__(self, config: BackboneConfig, weights: dict[str, Tensor], device: torch.device) -> None:
        self.config = config
        weights = {name: tensor.to(device) for name, tensor in weights.items()}
        # As the authors ran it.
        dtype = torch.bfloat16 if device.type == "cuda" else torch.float32
        self.vit: Vit = (
            Radio(weights, config.heads, dtype, config.align_corners)
            if config.family == "radio"
            else Dinov2(weights, config.heads, dtype)
        )
        self.width = len(config.taps) * self.vit.width

    def __call__(self, canvas: Tensor) -> Tensor:
        """From (batch, 3, side, side) in [0, 1] to features with one cell for each of the latent's."""
        enlarged = F.interpolate(canvas, canvas.shape[-1] // CELL * self.vit.patch, mode="bilinear")
        return torch.cat(self.vit(enlarged.permute(0, 2, 3, 1), self.config.taps), -1)


def find(source: str, name: str) -> Path:
    """`source` is the file itself, its folder, or a repository on the hub."""
    if (path := Path(source)).exists():
        return path / name if path.is_dir() else path
    if source == SDXL_VAE and name in SDXL_VAE_SHA256:
        return download(source, name, SDXL_VAE_REVISION, SDXL_VAE_SHA256[name])
    return download(source, name)


def read_backbone(source: str) -> tuple[BackboneConfig, dict[str, Tensor]]:
    vit: Vit
    if source == RADIO or source.endswith(".pth.tar") or Path(source, RADIO_FILE).exists():
        with torch.serialization.safe_globals([argparse.Namespace]):
            file = torch.load(find(source, RADIO_FILE), "cpu", weights_only=True)
        weights = {
            ours + name.removeprefix(theirs): tensor
            for name, tensor in file.get("state_dict_ema", file.get("state_dict")).items()
            for theirs, ours in RADIO_NAMES.items()
            if name.startswith(theirs)
        }
        family, vit = "radio", Radio(weights, RADIO_HEADS)
    else:
        weights = load_file(find(source, "model.safetensors"))
        if "encoder.layer.0.mlp.fc1.bias" not in weights or "embeddings.register_tokens" in weights:
            raise SystemExit(
                f"{source} is not RADIO v2.5-L, nor DINOv2 small, base or large without registers"
            )
        family, vit = (
            "dinov2",
            Dinov2(weights, weights["embeddings.cls_token"].shape[-1] // DINOV2_HEAD_WIDTH),
        )
    taps = tuple(sorted({max(vit.depth * part // TAPS - 1, 0) for part in range(1, TAPS + 1)}))
    return BackboneConfig(family, vit.heads, taps), weights


def read_vae(source: str, device: torch.device) -> Vae:
    weights = find(source, VAE_FILE)
    config = weights.with_name(VAE_CONFIG) if Path(source).exists() else find(source, VAE_CONFIG)
    return Vae(json.loads(config.read_bytes()), load_file(weights, str(device)))
