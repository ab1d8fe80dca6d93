"""The trained part of the paper's model: the projection of the features, the shape tokens and the UNet."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from codi_training.model.pooling import box_weights
from codi_training.model.unet import Unet, UnetConfig, stored_name
from codi_training.paper.frozen import CELL, BackboneConfig

LATENT = 4
GROUPS = 32
QUERIES = 3
TIME_WEIGHT_STD = 0.02
# Reference-less adaptation trains these and no others.
ADAPTED = ("unet.embeddings", ".ctx_x_im_")
# The paper has these as 1x1 convolutions, which keep PyTorch's own initialisation.
CONVOLUTIONS = ("proj_in", "proj_out", "skip_connection")
STORED_PREFIXES = {
    "projection.": "conditioner.embedders.0.out.",
    "shape.": "conditioner.embedders.2.objectness.",
}


@dataclass(frozen=True)
class Design:
    unet: UnetConfig
    image_size: int
    backbone: BackboneConfig

    def reference_less(self) -> "Design":
        return replace(self, unet=replace(self.unet, queries=self.unet.queries or QUERIES))


def unet_config(widths: tuple[int, ...], condition: int, head_width: int, context_width: int) -> UnetConfig:
    return UnetConfig(
        LATENT + condition,
        2 * LATENT,
        widths,
        res_blocks=2,
        head_width=head_width,
        context_width=context_width,
        feed_forward_ratio=4,
        groups=GROUPS,
        self_attention=True,
    )


class Denoiser(nn.Module):
    def __init__(self, config: UnetConfig, feature_width: int) -> None:
        super().__init__()
        self.projection = nn.Linear(feature_width, config.in_channels - LATENT)
        self.shape = None
        if not config.queries:
            layers = nn.Linear(2, 64), nn.Linear(64, 256), nn.Linear(256, config.context_width)
            self.shape = nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU(), layers[2])
        self.unet = Unet(config)
        for name, layer in self.unet.named_modules():
            if isinstance(layer, nn.Linear) and not name.endswith(CONVOLUTIONS):
                if name.startswith("time_embed"):
                    nn.init.normal_(layer.weight, std=TIME_WEIGHT_STD)
                else:
                    nn.init.xavier_uniform_(layer.weight)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)
        if config.queries:
            for name, parameter in self.named_parameters():
                parameter.requires_grad_(_is_adapted(name))

    def forward(self, features: Tensor, boxes: Tensor, latent: Tensor, timesteps: Tensor) -> Tensor:
        """The velocity, then the variance control. `boxes` are corners on the canvas."""
        _, rows, columns, _ = features.shape
        weights = torch.stack([box_weights(corners / CELL, rows, columns) for corners in boxes.cpu().numpy()])
        weights = weights.to(features.device)
        shapes = None if self.shape is None else self.shape((boxes[..., 2:] - boxes[..., :2]).flip(-1))
        inputs = torch.cat([latent, self.projection(features)], -1)
        present = boxes.any(-1, keepdim=True)
        output: Tensor = self.unet(inputs, timesteps, shapes, lambda cells: weights @ cells, present)
        return output

    def load_stored(self, tensors: dict[str, Tensor]) -> None:
        """From tensors named as in a weights file. What adaptation adds may be missing."""
        state = self.state_dict()
        for name, tensor in state.items():
            if (stored := name_in_files(name)) in tensors:
                tensor.copy_(tensors[stored].reshape(tensor.shape))
            elif not _is_adapted(name):
                raise SystemExit(f"the weights lack the tensor {stored}")


def _is_adapted(parameter: str) -> bool:
    return any(part in parameter for part in ADAPTED)


def name_in_files(parameter: str) -> str:
    for ours, stored in STORED_PREFIXES.items():
        if parameter.startswith(ours):
            return stored + parameter.removeprefix(ours)
    return stored_name(parameter)
