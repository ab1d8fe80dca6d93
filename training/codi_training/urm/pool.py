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
# A channel that seldom fires is not scaled up as if it were the only one.
LEAST_DEVIATION = 0.3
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
            own.to(feed.device)[:, None, None].split(WIDTHS) for own in statistics(folder)
        )

    def draw(self, rng: Generator, count: int) -> Encoded:
        pictures = [self.picture(index) for index in rng.integers(self.size, size=count).tolist()]

        def stacked(name: str) -> Tensor:
            return torch.cat([own[name] for own in pictures]).float()

        objects = [own["objects"] for own in pictures]
        return Encoded(
            [(stacked(name) - a) / b for name, a, b in zip(MAPS, self.mean, self.deviation, strict=True)],
            torch.stack([own[np.resize(rng.permutation(len(own)), EXEMPLARS)] for own in objects]),
            stacked("density"),
            (stacked("vision"), stacked("language")) if self.feed.teachers else None,
        )

    def picture(self, index: int) -> dict[str, Tensor]:
        if not (path := self.folder / f"{index}.safetensors").exists():
            batch = self.feed.examples.draw(np.random.default_rng([self.seed, index, 1]), 1)
            encoded = self.feed.encoded(batch)
            tensors = {name: own.half() for name, own in zip(MAPS, encoded.maps, strict=True)}
            tensors |= dict(zip(("vision", "language"), encoded.lessons or (), strict=False))
            objects = torch.tensor(batch.objects[0], dtype=torch.float32)
            _save(tensors | {"density": encoded.density, "objects": objects}, path)
        return load_file(path, self.feed.device)

    def _measure(self) -> dict[str, Tensor]:
        pictures = [self.picture(index) for index in range(min(self.size, MEASURED_PICTURES))]
        levels = (torch.cat([own[name] for own in pictures]).float() for name in MAPS)
        deviations, means = zip(*(torch.std_mean(level, (0, 2, 3)) for level in levels), strict=True)
        floored = [own + LEAST_DEVIATION * own.mean() for own in deviations]
        return {"mean": torch.cat(means), "deviation": torch.cat(floored)}


def statistics(folder: Path) -> tuple[Tensor, Tensor]:
    """The mean and the deviation of each of the ResNet's channels."""
    tensors = load_file(folder / STATISTICS)
    return tensors["mean"], tensors["deviation"]


def _save(tensors: dict[str, Tensor], path: Path) -> None:
    with draft_of(path) as draft:
        save_file({name: own.contiguous() for name, own in tensors.items()}, draft)
