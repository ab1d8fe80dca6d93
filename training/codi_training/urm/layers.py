"""URM's transformer layers and its density head."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

HEADS = 8
MLP_RATIO = 8
HEAD_STD = 0.01

Placed = tuple[Tensor, Tensor]
"""(batch, tokens, channels), and their position terms."""


def grid_code(side: int, width: int) -> Tensor:
    """(side², width): waves of the row in one half of the channels, and of the column in the other."""
    channels = torch.arange(width // 2)
    angles = torch.arange(1, side + 1)[:, None] / 10_000 ** (channels // 2 * 2 / width)
    waves = torch.where(channels % 2 == 0, angles.sin(), angles.cos())
    return torch.cat([waves.repeat_interleave(side, 0), waves.repeat(side, 1)], 1)


def enlarged(maps: Tensor, side: int) -> Tensor:
    return F.interpolate(maps, side, mode="bilinear", align_corners=True)


class Cross(nn.Module):
    """Cross-attention to a memory. An adapting layer has other names, and may attend to exemplars."""

    def __init__(self, width: int, dropout: float, adapts: bool = False, looks: bool = False) -> None:
        super().__init__()
        self.norms, self.dropout = ("norm2", "norm3") if adapts else ("norm1", "norm2"), nn.Dropout(dropout)
        for name in ("norm1",) * looks + self.norms:
            self.add_module(name, nn.LayerNorm(width))
        if looks:
            self.self_attn = nn.MultiheadAttention(width, HEADS, dropout, batch_first=True)
        self.enc_dec_attn = nn.MultiheadAttention(width, HEADS, dropout, batch_first=True)
        hidden = MLP_RATIO * width
        self.mlp = nn.ModuleDict({"linear1": nn.Linear(width, hidden), "linear2": nn.Linear(hidden, width)})

    def _read(self, attention: nn.Module, norm: str, stream: Placed, memory: Placed) -> Tensor:
        queries = self.get_submodule(norm)(stream[0]) + stream[1]
        found, _ = attention(queries, memory[0] + memory[1], memory[0], need_weights=False)
        result: Tensor = stream[0] + self.dropout(found)
        return result

    def forward(self, stream: Placed, memory: Placed, appearance: Tensor | None = None) -> Tensor:
        x, places = stream
        if appearance is not None:
            x = self._read(self.self_attn, "norm1", stream, (appearance, places))
        x = self._read(self.enc_dec_attn, self.norms[0], (x, places), memory)
        hidden = self.dropout(F.gelu(self.mlp["linear1"](self.get_submodule(self.norms[1])(x))))
        result: Tensor = x + self.dropout(self.mlp["linear2"](hidden))
        return result


class Stack(nn.Module):
    def __init__(self, layers: list[Cross], width: int) -> None:
        super().__init__()
        self.layers, self.norm = nn.ModuleList(layers), nn.LayerNorm(width)

    def forward(self, stream: Placed, memory: Placed, appearance: Tensor | None = None) -> Tensor:
        x, places = stream
        for layer in self.layers:
            x = layer((x, places), memory, appearance)
        result: Tensor = self.norm(x)
        return result


class DensityHead(nn.Module):
    def __init__(self, width: int, first: int) -> None:
        """`first` is the channels of the first stage. Each later one has half as many."""
        super().__init__()
        stages = [
            nn.Conv2d(*widths, 3, padding=1) for widths in pairwise((width, first, first // 2, first // 4))
        ]
        self.convs = [*stages, last := nn.Conv2d(first // 4, 1, 1)]
        self.regressor = nn.ModuleList(
            [*(nn.ModuleDict({"layer": nn.Sequential(stage)}) for stage in stages), last]
        )
        for conv in self.convs:
            nn.init.normal_(conv.weight, std=HEAD_STD)
            nn.init.zeros_(conv.get_parameter("bias"))

    @torch.no_grad()
    def divide(self, divisor: float) -> None:
        """Divides the output density by a constant."""
        for parameter in self.convs[-1].parameters():
            parameter.div_(divisor)

    def forward(self, cells: Tensor) -> Tensor:
        """From (batch, side², channels) to (batch, 1, 8 * side, 8 * side)."""
        side = round(cells.shape[1] ** 0.5)
        x, (*stages, last) = cells.mT.unflatten(2, (side, side)), self.convs
        for index, stage in enumerate(stages):
            x = F.leaky_relu(stage(enlarged(x, side << index)))
        # The last enlargement comes after the projection, where there is only one channel.
        return F.leaky_relu(enlarged(last(x), 8 * side))
