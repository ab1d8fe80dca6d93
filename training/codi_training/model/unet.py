"""CoDi's denoising UNet, with the paper's tensor names."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn


@dataclass(frozen=True)
class UnetConfig:
    in_channels: int
    out_channels: int
    widths: tuple[int, ...]
    res_blocks: int
    head_width: int
    context_width: int
    feed_forward_ratio: int


@dataclass
class Context:
    """What every block sees besides its input."""

    time: Tensor
    shapes: Tensor
    pool: Callable[[Tensor], Tensor]
    """Tokens of a map to one token for each exemplar."""


class Conv3x3(nn.Conv2d):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


def zeroed(module: nn.Module) -> nn.Module:
    for parameter in module.parameters():
        nn.init.zeros_(parameter)
    return module


def keep(x: Tensor) -> Tensor:
    return x


def halve(x: Tensor) -> Tensor:
    return x.unflatten(2, (-1, 2)).unflatten(1, (-1, 2)).mean((2, 4))


def double(x: Tensor) -> Tensor:
    batch, rows, columns, width = x.shape
    return x[:, :, None, :, None].expand(-1, -1, 2, -1, 2, -1).reshape(batch, 2 * rows, 2 * columns, width)


class Residual(nn.Module):
    def __init__(
        self, inputs: int, outputs: int, time_width: int, resample: Callable[[Tensor], Tensor] = keep
    ) -> None:
        super().__init__()
        self.resample = resample
        self.in_layers = nn.ModuleDict({"0": nn.LayerNorm(inputs), "2": Conv3x3(inputs, outputs)})
        self.emb_layers = nn.Sequential(nn.SiLU(), nn.Linear(time_width, 2 * outputs))
        self.out_layers = nn.ModuleDict({"0": nn.LayerNorm(outputs), "3": zeroed(Conv3x3(outputs, outputs))})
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
        # With so few keys, the fused kernel's backward pass is slower than this.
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
        context = config.context_width
        self.norm = nn.LayerNorm(width, eps=1e-6)
        self.proj_in = nn.Linear(width, width)
        self.appearance = nn.Linear(width, context)
        self.prototype_norm = nn.LayerNorm(context)
        self.prototype_attention = Attention(context, context, width, config.head_width)
        self.norm2 = nn.LayerNorm(width)
        self.im_x_ctx_attn = Attention(width, context, width, config.head_width)
        self.norm3 = nn.LayerNorm(width)
        self.ff_im = FeedForward(width, width * config.feed_forward_ratio)
        self.proj_out = zeroed(nn.Linear(width, width))

    def forward(self, x: Tensor, context: Context) -> Tensor:
        cells = self.proj_in(self.norm(x)).flatten(1, 2)
        prototypes = torch.cat([context.shapes, self.appearance(context.pool(cells))], 1)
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
        time = 4 * width
        self.time_embed = nn.Sequential(nn.Linear(width, time), nn.SiLU(), nn.Linear(time, time))

        def stage(inputs: int, level: int) -> Stage:
            blocks = Stage([Residual(inputs, config.widths[level], time)])
            if level == 0:
                blocks.append(ExemplarBlock(self.base, config))
            return blocks

        down = [Stage([Conv3x3(config.in_channels, width)])]
        skips = [width]
        for level, level_width in enumerate(config.widths):
            if level > 0:
                down.append(Stage([Residual(width, width, time, halve)]))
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
                up[-1].append(Residual(width, width, time, double))
        self.input_blocks, self.output_blocks = nn.ModuleList(down), nn.ModuleList(up)
        deepest = config.widths[-1]
        self.middle_block = nn.ModuleDict({name: Residual(deepest, deepest, time) for name in "02"})
        self.out = nn.Sequential(nn.LayerNorm(width), nn.SiLU(), zeroed(Conv3x3(width, config.out_channels)))

    def forward(
        self, x: Tensor, timesteps: Tensor, shapes: Tensor, pool: Callable[[Tensor], Tensor]
    ) -> Tensor:
        half = self.base // 2
        angles = timesteps[:, None] * 10000 ** (-torch.arange(half) / half)
        context = Context(self.time_embed(torch.cat([angles.cos(), angles.sin()], 1)), shapes, pool)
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
