"""The frozen VAE, such as SDXL's. Training needs only its encoder."""

from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

NORM_EPS = 1e-6
LOG_VARIANCE_RANGE = (-30.0, 20.0)


@dataclass
class Vae:
    config: dict[str, Any]
    """Its config.json."""
    weights: dict[str, Tensor]

    @torch.no_grad()
    def moments(self, target: Tensor) -> Tensor:
        """From (batch, side, side) in [-1, 1] to the mean and log-variance, (batch, rows, columns, 8)."""
        x = self._conv(target[:, None].expand(-1, 3, -1, -1), "encoder.conv_in")
        levels = len(self.config["block_out_channels"])
        for level in range(levels):
            name = f"encoder.down_blocks.{level}"
            for index in range(self.config["layers_per_block"]):
                x = self._residual(x, f"{name}.resnets.{index}")
            if level + 1 < levels:
                x = F.conv2d(F.pad(x, (0, 1, 0, 1)), *self._layer(f"{name}.downsamplers.0.conv"), stride=2)
        x = self._residual(x, "encoder.mid_block.resnets.0")
        x = self._attention(x, "encoder.mid_block.attentions.0")
        x = self._residual(x, "encoder.mid_block.resnets.1")
        x = self._conv(F.silu(self._norm(x, "encoder.conv_norm_out")), "encoder.conv_out")
        return self._conv(x, "quant_conv").permute(0, 2, 3, 1)

    def encode(self, target: Tensor, noise: Tensor) -> Tensor:
        mean, log_variance = self.moments(target).chunk(2, -1)
        scale: float = self.config["scaling_factor"]
        return scale * (mean + (log_variance.clamp(*LOG_VARIANCE_RANGE) / 2).exp() * noise)

    def _layer(self, name: str) -> tuple[Tensor, Tensor]:
        return self.weights[f"{name}.weight"].float(), self.weights[f"{name}.bias"].float()

    def _conv(self, x: Tensor, name: str) -> Tensor:
        return F.conv2d(x, *self._layer(name), padding="same")

    def _norm(self, x: Tensor, name: str) -> Tensor:
        return F.group_norm(x, self.config["norm_num_groups"], *self._layer(name), eps=NORM_EPS)

    def _residual(self, x: Tensor, name: str) -> Tensor:
        hidden = self._conv(F.silu(self._norm(x, f"{name}.norm1")), f"{name}.conv1")
        hidden = self._conv(F.silu(self._norm(hidden, f"{name}.norm2")), f"{name}.conv2")
        shortcut = f"{name}.conv_shortcut"
        return hidden + (self._conv(x, shortcut) if f"{shortcut}.bias" in self.weights else x)

    def _attention(self, x: Tensor, name: str) -> Tensor:
        tokens = self._norm(x, f"{name}.group_norm").flatten(2).mT[:, None]
        query, key, value = (F.linear(tokens, *self._layer(f"{name}.to_{part}")) for part in "qkv")
        mixed = F.scaled_dot_product_attention(query, key, value)[:, 0]
        return x + F.linear(mixed, *self._layer(f"{name}.to_out.0")).mT.reshape(x.shape)
