"""The frozen image encoder of codi-small: the first nine blocks of DINOv2-small."""

from pathlib import Path

import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor

from codi_training.model.vit import NORM_EPS, Dinov2
from codi_training.model.windows import Neighbourhood

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
FILE = "model.safetensors"
PATCH = 14
WIDTH = 384
HEADS = 6
TAPS = (2, 5, 8)
NEIGHBOURHOOD = Neighbourhood(whole_up_to=3600, block=12, window=3)
FEATURES = WIDTH * len(TAPS)


def weights_path() -> str:
    return hf_hub_download(REPOSITORY, FILE, revision=REVISION)


class Backbone:
    def __init__(
        self, dtype: torch.dtype = torch.float32, device: str = "cpu", folder: Path | None = None
    ) -> None:
        path = folder / FILE if folder else weights_path()
        self.vit = Dinov2(load_file(path, device), HEADS, dtype)
        self.vit.neighbourhood = NEIGHBOURHOOD

    def __call__(self, canvas: Tensor) -> Tensor:
        """RGB in [0, 1], (batch, height, width, 3), to (batch, rows, columns, FEATURES)."""
        return torch.cat([F.layer_norm(tap, (WIDTH,), eps=NORM_EPS) for tap in self.vit(canvas, TAPS)], -1)
