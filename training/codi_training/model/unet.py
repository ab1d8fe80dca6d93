"""CoDi's denoising UNet, with the paper's tensor names."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

TIME_RATIO = 4
# Up to this many keys, the fused attention's backward pass is slower than plain matrix multiplications.
FEW_KEYS = 32
QUERY_STD = (2 / 3) ** 0.5


@dataclass(frozen=True)
class UnetConfig:
    in_channels: int
    out_channels: int
    widths: tuple[int, ...]
    res_blocks: int
    head_width: int
    context_width: int
    feed_forward_ratio: int
    groups: int | None = None
    """Of the norms over a map. With none, each cell is normalised by itself."""
    self_attention: bool = False
    queries: int = 0
    """Learnt tokens that stand in for the exemplars, in a reference-less model."""

    def description(self) -> dict[str, Any]:
        """As weights files store it."""
        fields = asdict(self)
        groups = fields.pop("groups")
        return fields | {"norm": {"groups": groups} if groups else "cell"}

    @staticmethod
    def from_description(description: dict[str, Any]) -> "UnetConfig":
        fields: dict[str, Any] = description | {"widths": tuple(description["widths"])}
        norm = fields.pop("norm")
        return UnetConfig(**fields, groups=None if norm == "cell" else norm["groups"])


@dataclass
class Context:
    """What every block sees besides its input."""

    time: Tensor
    tokens: Tensor
    """The exemplars' shape tokens, or else the learnt queries."""
    pool: Callable[[Tensor], Tensor]
    """Tokens of a map to one token for each exemplar."""
    present: Tensor | None
    """(batch, exemplars, 1): false for a box that only pads the list."""


class Conv3x3(nn.Conv2d):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class GroupNorm(nn.GroupNorm):
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


def map_norm(width: int, config: UnetConfig, eps: float = 1e-5) -> nn.Module:
    return GroupNorm(config.groups, width, eps) if config.groups else nn.LayerNorm(width, eps)


def zeroed(module: nn.Module) -> nn.Module:
    for parameter in module.parameters():
        nn.init.zeros_(parameter)
    return module


def keep(x: Tensor) -> Tensor:
    return x


def halve(x: Tensor) -> Tensor:
    batch, rows, columns, width = x.shape
    return x.reshape(batch, rows // 2, 2, columns // 2, 2, width).mean((2, 4))


def double(x: Tensor) -> Tensor:
    batch, rows, columns, width = x.shape
    return x[:, :, None, :, None].expand(-1, -1, 2, -1, 2, -1).reshape(batch, 2 * rows, 2 * columns, width)


class Residual(nn.Module):
    def __init__(
        self, inputs: int, outputs: int, config: UnetConfig, resample: Callable[[Tensor], Tensor] = keep
    ) -> None:
        super().__init__()
        self.resample = resample
        self.in_layers = nn.ModuleDict({"0": map_norm(inputs, config), "2": Conv3x3(inputs, outputs)})
        self.emb_layers = nn.Sequential(nn.SiLU(), nn.Linear(TIME_RATIO * config.widths[0], 2 * outputs))
        self.out_layers = nn.ModuleDict(
            {"0": map_norm(outputs, config), "3": zeroed(Conv3x3(outputs, outputs))}
        )
        self.skip_connection = nn.Identity() if inputs == outputs else nn.Linear(inputs, outputs)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        hidden = self.in_layers["2"](self.resample(F.silu(self.in_layers["0"](x))))
        scale, shift = self.emb_layers(context.time)[:, None, None].chunk(2, -1)
        hidden = F.silu(self.out_layers["0"](hidden) * (1 + scale) + shift)
        result: Tensor = self.skip_connection(self.resample(x)) + self.out_layers["3"](hidden)
        return result


class Attention(nn.Module):
    def __init__(self, query_width: int, source_width: int, width: int, head_width: int) -> None:
        super().__init__()
        self.head_width = head_width
        self.to_q = nn.Linear(query_width, width, bias=False)
        self.to_k = nn.Linear(source_width, width, bias=False)
        self.to_v = nn.Linear(source_width, width, bias=False)
        self.to_out = nn.Sequential(nn.Linear(width, query_width))

    def forward(self, queries: Tensor, source: Tensor) -> Tensor:
        q, k, v = (
            x.unflatten(-1, (-1, self.head_width)).transpose(1, 2)
            for x in (self.to_q(queries), self.to_k(source), self.to_v(source))
        )
        if source.shape[1] > FEW_KEYS:
            mixed = F.scaled_dot_product_attention(q, k, v)
        else:
            mixed = (q @ (k.mT * self.head_width**-0.5)).softmax(-1) @ v
        result: Tensor = self.to_out(mixed.transpose(1, 2).flatten(2))
        return result


class FeedForward(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.gated = nn.Linear(width, 2 * hidden)
        self.out = nn.Linear(hidden, width)

    def forward(self, x: Tensor) -> Tensor:
        value, gate = self.gated(x).chunk(2, -1)
        result: Tensor = self.out(value * F.gelu(gate))
        return result


class ExemplarBlock(nn.Module):
    """Pools the exemplars from its own input, and lets every cell attend to them."""

    def __init__(self, width: int, config: UnetConfig) -> None:
        super().__init__()
        self.config, context = config, config.context_width
        self.norm = map_norm(width, config, 1e-6)
        self.proj_in = nn.Linear(width, width)
        if config.self_attention:
            self.norm1 = nn.LayerNorm(width)
            self.im_attn = Attention(width, width, width, config.head_width)
        if config.queries:
            self.ctx_x_im_norm = nn.LayerNorm(context)
            self.ctx_x_im_attn = Attention(context, width, width, config.head_width)
        else:
            self.appearance = nn.Linear(width, context)
        self.prototype_norm = nn.LayerNorm(context)
        self.prototype_attention = Attention(context, context, width, config.head_width)
        self.norm2 = nn.LayerNorm(width)
        self.im_x_ctx_attn = Attention(width, context, width, config.head_width)
        self.norm3 = nn.LayerNorm(width)
        self.ff_im = FeedForward(width, width * config.feed_forward_ratio)
        self.proj_out = zeroed(nn.Linear(width, width))

    def forward(self, x: Tensor, context: Context) -> Tensor:
        cells = projected = self.proj_in(self.norm(x)).flatten(1, 2)
        if self.config.self_attention:
            normed = self.norm1(cells)
            cells = cells + self.im_attn(normed, normed)
        if self.config.queries:
            prototypes = context.tokens + self.ctx_x_im_attn(self.ctx_x_im_norm(context.tokens), cells)
        else:
            appearances = self.appearance(context.pool(projected))
            if context.present is not None:
                appearances = appearances * context.present
            prototypes = torch.cat([context.tokens, appearances], 1)
        normed = self.prototype_norm(prototypes)
        prototypes = prototypes + self.prototype_attention(normed, normed)
        cells = cells + self.im_x_ctx_attn(self.norm2(cells), prototypes)
        cells = cells + self.ff_im(self.norm3(cells))
        result: Tensor = x + self.proj_out(cells).view_as(x)
        return result


class Stage(nn.ModuleList):
    def forward(self, x: Tensor, context: Context) -> Tensor:
        for block in self:
            x = block(x) if isinstance(block, Conv3x3) else block(x, context)
        return x


class Unet(nn.Module):
    def __init__(self, config: UnetConfig) -> None:
        super().__init__()
        self.base = width = config.widths[0]
        time = TIME_RATIO * width
        if config.queries:
            self.embeddings = nn.Parameter(QUERY_STD * torch.randn(config.queries, config.context_width))
        self.time_embed = nn.Sequential(nn.Linear(width, time), nn.SiLU(), nn.Linear(time, time))

        def stage(inputs: int, level: int) -> Stage:
            blocks = Stage([Residual(inputs, config.widths[level], config)])
            if level == 0:
                blocks.append(ExemplarBlock(self.base, config))
            return blocks

        down = [Stage([Conv3x3(config.in_channels, width)])]
        skips = [width]
        for level, level_width in enumerate(config.widths):
            if level > 0:
                down.append(Stage([Residual(width, width, config, halve)]))
                skips.append(width)
            for _ in range(config.res_blocks):
                down.append(stage(width, level))
                skips.append(width := level_width)
        up = []
        for level, level_width in reversed(list(enumerate(config.widths))):
            for _ in range(config.res_blocks + 1):
                up.append(stage(width + skips.pop(), level))
                width = level_width
            if level > 0:
                up[-1].append(Residual(width, width, config, double))
        self.input_blocks, self.output_blocks = nn.ModuleList(down), nn.ModuleList(up)
        deepest = config.widths[-1]
        self.middle_block = nn.ModuleDict({name: Residual(deepest, deepest, config) for name in "02"})
        self.out = nn.Sequential(
            map_norm(width, config), nn.SiLU(), zeroed(Conv3x3(width, config.out_channels))
        )

    def forward(
        self,
        x: Tensor,
        timesteps: Tensor,
        shapes: Tensor | None,
        pool: Callable[[Tensor], Tensor],
        present: Tensor | None = None,
    ) -> Tensor:
        tokens = self.embeddings.expand(len(x), -1, -1) if shapes is None else shapes
        half = self.base // 2
        angles = timesteps[:, None] * 10000 ** (-torch.arange(half, device=x.device) / half)
        context = Context(self.time_embed(torch.cat([angles.cos(), angles.sin()], 1)), tokens, pool, present)
        skips = []
        for stage in self.input_blocks:
            skips.append(x := stage(x, context))
        for block in self.middle_block.values():
            x = block(x, context)
        for stage in self.output_blocks:
            x = stage(torch.cat([x, skips.pop()], -1), context)
        result: Tensor = self.out(x)
        return result


_PAPER_NAMES = {
    ".appearance.": ".bbox_embed.out.",
    ".prototype_norm.": ".transformer_blocks.0.c_norms.0.",
    ".prototype_attention.": ".transformer_blocks.0.ctx_attns.0.",
    ".norm1.": ".transformer_blocks.0.norm1.",
    ".im_attn.": ".transformer_blocks.0.im_attn.",
    ".ctx_x_im_": ".transformer_blocks.0.ctx_x_im_",
    ".norm2.": ".transformer_blocks.0.norm2.",
    ".im_x_ctx_attn.": ".transformer_blocks.0.im_x_ctx_attn.",
    ".norm3.": ".transformer_blocks.0.norm3.",
    ".ff_im.gated.": ".transformer_blocks.0.ff_im.net.0.proj.",
    ".ff_im.out.": ".transformer_blocks.0.ff_im.net.2.",
}


def stored_name(parameter: str) -> str:
    """A parameter's name in weight files, which follow the paper's checkpoints."""
    for ours, stored in _PAPER_NAMES.items():
        parameter = parameter.replace(ours, stored)
    return parameter
