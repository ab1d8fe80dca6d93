"""The bundled backbone as the Rust library runs it: with 8-bit products, and four times as fast."""

import struct
import subprocess
from pathlib import Path

import torch
from torch import Tensor

from codi_training.model.backbone import PATCH
from codi_training.model.small import Head


class LibraryBackbone:
    """An `Encoder`. `program` is the `features` example, and `bundled` the head that is built into it."""

    def __init__(self, program: Path, bundled: Head) -> None:
        self.spec, self.mean, self.std = bundled.backbone, bundled.feature_mean, bundled.feature_std
        try:
            self.process = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        except OSError as error:
            raise SystemExit(f"cannot run {program}: {error}") from error

    def __call__(self, canvas: Tensor) -> Tensor:
        return torch.stack([self._encode(picture) for picture in (canvas * 255).round().byte()])

    def _encode(self, picture: Tensor) -> Tensor:
        assert self.process.stdin and self.process.stdout
        height, width, _ = picture.shape
        self.process.stdin.write(struct.pack("<II", width, height) + picture.numpy().tobytes())
        self.process.stdin.flush()
        features = torch.empty(height // PATCH, width // PATCH, self.spec.features)
        if self.process.stdout.readinto(features.numpy()) != features.nbytes:  # type: ignore[attr-defined]
            raise SystemExit("the library's backbone has stopped")
        return features.mul_(self.std).add_(self.mean)
