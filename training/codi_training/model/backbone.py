"""The frozen image encoder: the first nine blocks of DINOv2-small."""

import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
PATCH = 14
WIDTH = 384
HEADS = 6
TAPS = (2, 5, 8)
FEATURES = WIDTH * len(TAPS)
POSITION_GRID = 37
NORM_EPS = 1e-6
PIXEL_MEAN = torch.tensor([0.485, 0.456, 0.406])
PIXEL_STD = torch.tensor([0.229, 0.224, 0.225])


def weights_path() -> str:
    return hf_hub_download(REPOSITORY, "model.safetensors", revision=REVISION)


class Backbone:
    """`dtype` is that of the products; the residual stream stays in f32."""

    def __init__(self, dtype: torch.dtype = torch.float32) -> None:
        self.dtype = dtype
        self.weights = load_file(weights_path())
        self.products = {name: tensor.to(dtype) for name, tensor in self.weights.items()}

    @torch.no_grad()
    def __call__(self, canvas: Tensor) -> Tensor:
        """RGB in [0, 1], (batch, height, width, 3), to (batch, rows, columns, FEATURES)."""
        rows, columns = canvas.shape[1] // PATCH, canvas.shape[2] // PATCH
        tokens = self._embed(canvas, rows, columns)
        taps = []
        for index in range(max(TAPS) + 1):
            tokens = self._block(tokens, f"encoder.layer.{index}")
            if index in TAPS:
                taps.append(F.layer_norm(tokens[:, 1:], (WIDTH,), eps=NORM_EPS))
        return torch.cat(taps, -1).reshape(len(canvas), rows, columns, FEATURES)

    def _embed(self, canvas: Tensor, rows: int, columns: int) -> Tensor:
        pixels = ((canvas - PIXEL_MEAN) / PIXEL_STD).permute(0, 3, 1, 2)
        name = "embeddings.patch_embeddings.projection"
        patches = F.conv2d(pixels, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"], stride=PATCH)
        positions = self.weights["embeddings.position_embeddings"]
        grid = positions[:, 1:].reshape(1, POSITION_GRID, POSITION_GRID, WIDTH).permute(0, 3, 1, 2)
        patches = patches + F.interpolate(grid, (rows, columns), mode="bicubic")
        prefix = self.weights["embeddings.cls_token"] + positions[:, :1]
        return torch.cat([prefix.expand(len(canvas), 1, WIDTH), patches.flatten(2).mT], 1)

    def _block(self, tokens: Tensor, name: str) -> Tensor:
        normed = self._norm(tokens, f"{name}.norm1")
        query, key, value = (
            self._linear(normed, f"{name}.attention.attention.{part}")
            .view(len(tokens), -1, HEADS, WIDTH // HEADS)
            .transpose(1, 2)
            for part in ("query", "key", "value")
        )
        mixed = F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        update = self._linear(mixed, f"{name}.attention.output.dense")
        tokens = torch.addcmul(tokens, update, self.weights[f"{name}.layer_scale1.lambda1"])
        hidden = F.gelu(self._linear(self._norm(tokens, f"{name}.norm2"), f"{name}.mlp.fc1"))
        update = self._linear(hidden, f"{name}.mlp.fc2")
        return torch.addcmul(tokens, update, self.weights[f"{name}.layer_scale2.lambda1"])

    def _norm(self, tokens: Tensor, name: str) -> Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return F.layer_norm(tokens, (WIDTH,), weight, bias, NORM_EPS).to(self.dtype)

    def _linear(self, tokens: Tensor, name: str) -> Tensor:
        return F.linear(tokens, self.products[f"{name}.weight"], self.products[f"{name}.bias"])
