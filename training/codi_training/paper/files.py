"""The single file that the Rust library loads; docs/paper-model.md has its format."""

import json
from dataclasses import asdict
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from torch import Tensor

from codi_training.export import METADATA_KEY, write_weights
from codi_training.model.unet import UnetConfig
from codi_training.paper.frozen import BackboneConfig
from codi_training.paper.model import Design, name_in_files
from codi_training.paper.vae import Vae

FORMAT = "codi-paper"
VERSION = 1
BACKBONE = "backbone."
VAE_KEYS = ("block_out_channels", "layers_per_block", "latent_channels", "norm_num_groups", "scaling_factor")


def write(
    path: Path, design: Design, trained: dict[str, Tensor], backbone: dict[str, Tensor], vae: Vae, ema: bool
) -> None:
    tensors = {name_in_files(name): tensor for name, tensor in trained.items()}
    tensors |= {BACKBONE + name: tensor for name, tensor in backbone.items()}
    tensors |= {f"vae.{name}": t for name, t in vae.weights.items() if name.startswith(("decoder.", "post_"))}
    description = {
        "format": FORMAT,
        "version": VERSION,
        "unet": design.unet.description(),
        "image_size": design.image_size,
        "backbone": asdict(design.backbone),
        "ema": ema,
        "vae": {key: vae.config[key] for key in VAE_KEYS},
    }
    write_weights({name: tensor.cpu().contiguous() for name, tensor in tensors.items()}, description, path)


def read(path: Path) -> tuple[Design, dict[str, Tensor], dict[str, Tensor]]:
    """The design, every tensor, and the backbone's among them."""
    refusal = (
        f"{path} is not a {FORMAT} file of version {VERSION}, as `export` and `codi model convert` write"
    )
    try:
        with safe_open(path, "pt") as file:
            description = json.loads((file.metadata() or {}).get(METADATA_KEY, "{}"))
    except (OSError, SafetensorError) as error:
        raise SystemExit(f"{refusal}: {error}") from error
    if (description.get("format"), description.get("version")) != (FORMAT, VERSION):
        raise SystemExit(refusal)
    backbone = description["backbone"] | {"taps": tuple(description["backbone"]["taps"])}
    unet = UnetConfig.from_description(description["unet"])
    tensors = load_file(path)
    backbone_tensors = {
        name.removeprefix(BACKBONE): t for name, t in tensors.items() if name.startswith(BACKBONE)
    }
    return Design(unet, description["image_size"], BackboneConfig(**backbone)), tensors, backbone_tensors
