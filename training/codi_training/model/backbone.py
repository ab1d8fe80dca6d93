"""The frozen image encoder of codi-small: the first blocks of the DINOv2 that its weights file names."""

import re
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from codi_training.hub import download, sha256_of
from codi_training.model.vit import NORM_EPS, Dinov2
from codi_training.model.windows import Neighbourhood

# Crops, targets and canvases are laid out for this patch size.
PATCH = 14
# The Rust library reads exactly this many.
TAPS = 3
NEIGHBOURHOOD = Neighbourhood(whole_up_to=3600, block=12, window=3)
_NAME = r"[\w-][\w.-]*"
_PATTERNS = {"repository": f"{_NAME}/{_NAME}", "revision": _NAME, "file": _NAME, "sha256": "[0-9a-f]{64}"}


@dataclass(frozen=True)
class BackboneSpec:
    """The "backbone" key of a weights file's description."""

    repository: str
    revision: str
    file: str
    bytes: int
    sha256: str
    licence: str
    heads: int
    taps: tuple[int, ...]
    """The blocks, counted from 0, whose outputs are the features."""
    patch: int
    width: int

    @staticmethod
    def from_description(description: dict[str, Any]) -> "BackboneSpec":
        values = {field.name: description[field.name] for field in fields(BackboneSpec)}
        values["taps"] = tuple(values["taps"])
        spec = BackboneSpec(**values)
        checks = {key: re.fullmatch(pattern, values[key], re.ASCII) for key, pattern in _PATTERNS.items()}
        if invalid := [key for key, match in checks.items() if not match]:
            raise ValueError(f"its backbone's {invalid[0]} is invalid")
        if len(spec.taps) != TAPS or spec.taps[0] < 0 or list(spec.taps) != sorted(set(spec.taps)):
            raise ValueError(f"its backbone's taps are not {TAPS} rising block numbers")
        if spec.heads < 1 or spec.width % spec.heads:
            raise ValueError("its backbone's heads do not divide its width")
        if spec.patch != PATCH:
            raise ValueError(f"its backbone has patches of {spec.patch} pixels, and training needs {PATCH}")
        return spec

    @property
    def features(self) -> int:
        return self.width * len(self.taps)

    def path(self, folder: Path | None = None) -> Path:
        """The verified file, from `folder` or else from the hub."""
        if not folder:
            return download(self.repository, self.file, self.revision, self.sha256)
        if not (path := folder / self.file).is_file() or sha256_of(path) != self.sha256:
            raise SystemExit(f"{path} is not {self.file} of {self.repository}, with SHA-256 {self.sha256}")
        return path


DINOV2_SMALL = BackboneSpec(
    repository="facebook/dinov2-small",
    revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
    file="model.safetensors",
    bytes=88_249_960,
    sha256="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    licence="Apache-2.0",
    heads=6,
    taps=(2, 5, 8),
    patch=PATCH,
    width=384,
)


Encoder = Callable[[Tensor], Tensor]
"""Does what a `Backbone` does."""


class Backbone:
    def __init__(
        self,
        spec: BackboneSpec,
        dtype: torch.dtype = torch.float32,
        device: str = "cpu",
        folder: Path | None = None,
    ) -> None:
        self.spec, self.vit = spec, Dinov2(load_file(spec.path(folder), device), spec.heads, dtype)
        if (self.vit.width, self.vit.patch) != (spec.width, spec.patch) or spec.taps[-1] >= self.vit.depth:
            raise SystemExit(f"{spec.repository} lacks the width, patch or taps that the weights file states")
        self.vit.neighbourhood = NEIGHBOURHOOD

    def __call__(self, canvas: Tensor) -> Tensor:
        """RGB in [0, 1], (batch, height, width, 3), to (batch, rows, columns, features)."""
        taps = self.vit(canvas, self.spec.taps)
        return torch.cat([F.layer_norm(tap, (self.spec.width,), eps=NORM_EPS) for tap in taps], -1)
