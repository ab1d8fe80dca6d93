"""Frozen vision transformers, run straight from their published tensors: DINOv2 and RADIO."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from codi_training.model.windows import Neighbourhood

NORM_EPS = 1e-6
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class Vit(ABC):
    """`dtype` is that of the matrix multiplications; the residual stream stays in f32."""

    patch: int
    width: int
    blocks: str
    """What the names of the blocks' tensors begin with."""
    neighbourhood: Neighbourhood | None = None
    """Without one, every patch sees every other."""

    def __init__(self, weights: dict[str, Tensor], heads: int, dtype: torch.dtype = torch.float32) -> None:
        self.heads, self.dtype = heads, dtype
        self.weights = {name: tensor.float() for name, tensor in weights.items()}
        self.cast_weights = {name: tensor.to(dtype) for name, tensor in self.weights.items()}

    @property
    def depth(self) -> int:
        return sum(name.startswith(self.blocks) and name.endswith(".norm1.bias") for name in self.weights)

    @torch.no_grad()
    def __call__(self, canvas: Tensor, taps: Sequence[int]) -> list[Tensor]:
        """RGB in [0, 1], (batch, height, width, 3), to (batch, rows, columns, width) after each tap."""
        rows, columns = canvas.shape[1] // self.patch, canvas.shape[2] // self.patch
        tokens = self._embed(canvas.permute(0, 3, 1, 2), rows, columns)
        outputs = []
        for index in range(max(taps) + 1):
            name = f"{self.blocks}{index}"
            projections = self._project(self._norm(tokens, f"{name}.norm1"), name)
            tokens = self._add_attention(tokens, self._attend(projections, rows, columns), name)
            hidden = F.gelu(self._linear(self._norm(tokens, f"{name}.norm2"), f"{name}.mlp.fc1"))
            tokens = self._add_mlp(tokens, self._linear(hidden, f"{name}.mlp.fc2"), name)
            if index in taps:
                outputs.append(self._tap(tokens[:, -rows * columns :], index).unflatten(1, (rows, columns)))
        return outputs

    @abstractmethod
    def _embed(self, pixels: Tensor, rows: int, columns: int) -> Tensor: ...

    @abstractmethod
    def _project(self, normed: Tensor, name: str) -> Sequence[Tensor]: ...

    @abstractmethod
    def _add_attention(self, tokens: Tensor, mixed: Tensor, name: str) -> Tensor: ...

    def _add_mlp(self, tokens: Tensor, update: Tensor, name: str) -> Tensor:
        return tokens + update

    def _tap(self, tokens: Tensor, block: int) -> Tensor:
        return tokens

    def _attend(self, projections: Sequence[Tensor], rows: int, columns: int) -> Tensor:
        """The prefix sees every patch, and every patch sees the prefix."""
        if not self.neighbourhood or rows * columns <= self.neighbourhood.whole_up_to:
            return self._mix(projections)
        bands, strips = self.neighbourhood.runs(rows), self.neighbourhood.runs(columns)
        prefixes = [x[:, : -rows * columns] for x in projections]
        grids = [x[:, -rows * columns :].unflatten(1, (rows, columns)) for x in projections]

        def window(band: tuple[slice, slice], strip: tuple[slice, slice]) -> Tensor:
            queries = grids[0][:, band[0], strip[0]]
            seen = [torch.cat([prefixes[n], grids[n][:, band[1], strip[1]].flatten(1, 2)], 1) for n in (1, 2)]
            return self._mix([queries.flatten(1, 2), *seen]).view(queries.shape)

        patches = torch.cat([torch.cat([window(band, strip) for strip in strips], 2) for band in bands], 1)
        return torch.cat([self._mix([prefixes[0], *projections[1:]]), patches.flatten(1, 2)], 1)

    def _mix(self, projections: Sequence[Tensor]) -> Tensor:
        query, key, value = (x.unflatten(-1, (self.heads, -1)).transpose(1, 2) for x in projections)
        return F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)

    def _norm(self, tokens: Tensor, name: str) -> Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return F.layer_norm(tokens, (self.width,), weight, bias, NORM_EPS).to(self.dtype)

    def _linear(self, tokens: Tensor, name: str) -> Tensor:
        return F.linear(tokens, self.cast_weights[f"{name}.weight"], self.cast_weights[f"{name}.bias"])


def _grid(positions: Tensor) -> Tensor:
    side = math.isqrt(positions.shape[1])
    return positions.mT.reshape(1, -1, side, side)


class Dinov2(Vit):
    """From tensors named as in Hugging Face's `Dinov2Model`."""

    blocks = "encoder.layer."
    PROJECTION = "embeddings.patch_embeddings.projection"

    def __init__(self, weights: dict[str, Tensor], heads: int, dtype: torch.dtype = torch.float32) -> None:
        super().__init__(weights, heads, dtype)
        self.width, _, _, self.patch = weights[f"{self.PROJECTION}.weight"].shape

    def _embed(self, pixels: Tensor, rows: int, columns: int) -> Tensor:
        mean, std = (pixels.new_tensor(values).view(3, 1, 1) for values in (IMAGENET_MEAN, IMAGENET_STD))
        kernel, bias = (self.weights[f"{self.PROJECTION}.{name}"] for name in ("weight", "bias"))
        positions = self.weights["embeddings.position_embeddings"]
        patches = F.conv2d((pixels - mean) / std, kernel, bias, stride=self.patch)
        patches = patches + F.interpolate(_grid(positions[:, 1:]), (rows, columns), mode="bicubic")
        prefix = self.weights["embeddings.cls_token"] + positions[:, :1]
        return torch.cat([prefix.expand(len(pixels), -1, -1), patches.flatten(2).mT], 1)

    def _project(self, normed: Tensor, name: str) -> Sequence[Tensor]:
        return [self._linear(normed, f"{name}.attention.attention.{p}") for p in ("query", "key", "value")]

    def _add_attention(self, tokens: Tensor, mixed: Tensor, name: str) -> Tensor:
        update = self._linear(mixed, f"{name}.attention.output.dense")
        return torch.addcmul(tokens, update, self.weights[f"{name}.layer_scale1.lambda1"])

    def _add_mlp(self, tokens: Tensor, update: Tensor, name: str) -> Tensor:
        return torch.addcmul(tokens, update, self.weights[f"{name}.layer_scale2.lambda1"])


class Radio(Vit):
    """From tensors named as in a CoDi checkpoint's copy of RADIO."""

    blocks = "model.blocks."
    GENERATOR = "model.patch_generator"

    def __init__(
        self,
        weights: dict[str, Tensor],
        heads: int,
        dtype: torch.dtype = torch.float32,
        align_corners: bool = False,
    ) -> None:
        super().__init__(weights, heads, dtype)
        self.width, inputs = weights[f"{self.GENERATOR}.embedder.weight"].shape
        self.patch, self.align_corners = math.isqrt(inputs // 3), align_corners

    def _embed(self, pixels: Tensor, rows: int, columns: int) -> Tensor:
        mean, std = (self.weights[f"input_conditioner.norm_{name}"] for name in ("mean", "std"))
        kernel = self.weights[f"{self.GENERATOR}.embedder.weight"].reshape(-1, 3, self.patch, self.patch)
        grid = _grid(self.weights[f"{self.GENERATOR}.pos_embed"])
        patches = F.conv2d((pixels - mean) / std, kernel, stride=self.patch)
        patches += F.interpolate(grid, (rows, columns), mode="bilinear", align_corners=self.align_corners)
        prefix = self.weights[f"{self.GENERATOR}.cls_token.token"]
        return torch.cat([prefix.expand(len(pixels), -1, -1), patches.flatten(2).mT], 1)

    def _project(self, normed: Tensor, name: str) -> Sequence[Tensor]:
        return self._linear(normed, f"{name}.attn.qkv").chunk(3, -1)

    def _add_attention(self, tokens: Tensor, mixed: Tensor, name: str) -> Tensor:
        return tokens + self._linear(mixed, f"{name}.attn.proj")

    def _tap(self, tokens: Tensor, block: int) -> Tensor:
        if "inter_feature_normalizer.alphas" not in self.weights:
            return tokens
        alphas, means, rotation = (
            self.weights[f"inter_feature_normalizer.{name}"] for name in ("alphas", "means", "rotation")
        )
        rotation = rotation[block] if rotation.dim() == 3 else rotation
        return alphas.flatten()[block] * (tokens - means[block]) @ rotation.T
