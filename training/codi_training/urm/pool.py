"""A fixed number of pictures, each encoded once from its own seed and kept on disk."""

from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from safetensors.torch import load_file, save_file
from torch import Tensor

from codi_training.data.samples import EXEMPLARS
from codi_training.drafts import draft_of
from codi_training.urm.feed import Encoded, Feed
from codi_training.urm.resnet import WIDTHS

MEASURED_PICTURES = 48
# A floor on the deviation, so that rarely active channels are not amplified.
MIN_DEVIATION = 0.3
STATISTICS = "statistics.safetensors"
MAPS = [f"map.{level}" for level in range(len(WIDTHS))]


class Pool:
    """Only the exemplars vary. Its maps are standardised, which a short run needs in order to learn."""

    def __init__(self, feed: Feed, size: int, seed: int, folder: Path) -> None:
        self.feed, self.size, self.seed, self.folder = feed, size, seed, folder
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / STATISTICS).exists():
            _save(self._measure(), folder / STATISTICS)
        self.mean, self.deviation = (
            values.to(feed.device)[:, None, None].split(WIDTHS) for values in statistics(folder)
        )

    def draw(self, rng: Generator, count: int) -> Encoded:
        pictures = [self.picture(index) for index in rng.integers(self.size, size=count).tolist()]

        def stacked(name: str) -> Tensor:
            return torch.cat([picture[name] for picture in pictures]).float()

        objects = [picture["objects"] for picture in pictures]
        return Encoded(
            [(stacked(name) - a) / b for name, a, b in zip(MAPS, self.mean, self.deviation, strict=True)],
            torch.stack([boxes[np.resize(rng.permutation(len(boxes)), EXEMPLARS)] for boxes in objects]),
            stacked("density"),
            (stacked("vision"), stacked("language")) if self.feed.teachers else None,
        )

    def picture(self, index: int) -> dict[str, Tensor]:
        if not (path := self.folder / f"{index}.safetensors").exists():
            batch = self.feed.examples.draw(np.random.default_rng([self.seed, index, 1]), 1)
            encoded = self.feed.encoded(batch)
            tensors = {name: level.half() for name, level in zip(MAPS, encoded.maps, strict=True)}
            tensors |= dict(zip(("vision", "language"), encoded.teacher_vectors or (), strict=False))
            objects = torch.tensor(batch.objects[0], dtype=torch.float32)
            _save(tensors | {"density": encoded.density, "objects": objects}, path)
        return load_file(path, self.feed.device)

    def _measure(self) -> dict[str, Tensor]:
        pictures = [self.picture(index) for index in range(min(self.size, MEASURED_PICTURES))]
        levels = (torch.cat([picture[name] for picture in pictures]).float() for name in MAPS)
        deviations, means = zip(*(torch.std_mean(level, (0, 2, 3)) for level in levels), strict=True)
        floored = [deviation + MIN_DEVIATION * deviation.mean() for deviation in deviations]
        return {"mean": torch.cat(means), "deviation": torch.cat(floored)}


def statistics(folder: Path) -> tuple[Tensor, Tensor]:
    """The mean and the deviation of each of the ResNet's channels."""
    tensors = load_file(folder / STATISTICS)
    return tensors["mean"], tensors["deviation"]


def _save(tensors: dict[str, Tensor], path: Path) -> None:
    with draft_of(path) as draft:
        save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, draft)
