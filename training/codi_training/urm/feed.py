"""Batches as the frozen networks leave them: the ResNet's maps, and the teachers' vectors."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from codi_training.data.samples import EXEMPLARS
from codi_training.urm.examples import Batch, Examples
from codi_training.urm.loss import Lessons
from codi_training.urm.resnet import Resnet
from codi_training.urm.teachers import Teachers


@dataclass
class Encoded:
    maps: list[Tensor]
    exemplars: Tensor
    density: Tensor
    lessons: Lessons | None


class Feed:
    def __init__(self, examples: Examples, teachers: Teachers | None, device: str) -> None:
        self.examples, self.teachers, self.device = examples, teachers, device
        self.resnet = Resnet(device)

    def draw(self, rng: Generator, count: int) -> Encoded:
        return self.encoded(self.examples.draw(rng, count))

    def encoded(self, batch: Batch) -> Encoded:
        pixels, exemplars, density = (
            own.to(self.device) for own in (batch.pixels, batch.exemplars, batch.density)
        )
        lessons = self.teachers(batch) if self.teachers else None
        return Encoded(self.resnet(pixels), exemplars, density, lessons)


class Pool:
    """A fixed number of pictures, each encoded once from its own seed. Only their exemplars vary."""

    def __init__(self, feed: Feed, size: int, seed: int) -> None:
        self.feed, self.size, self.seed = feed, size, seed
        self.kept: dict[int, tuple[Encoded, Tensor]] = {}

    def draw(self, rng: Generator, count: int) -> Encoded:
        pictures, objects = zip(
            *map(self._picture, rng.integers(self.size, size=count).tolist()), strict=True
        )
        lessons = [torch.cat(own) for own in zip(*(own.lessons or () for own in pictures), strict=True)]
        return Encoded(
            [torch.cat(level) for level in zip(*(own.maps for own in pictures), strict=True)],
            torch.stack([own[np.resize(rng.permutation(len(own)), EXEMPLARS)] for own in objects]),
            torch.cat([own.density for own in pictures]),
            (lessons[0], lessons[1]) if lessons else None,
        )

    def _picture(self, index: int) -> tuple[Encoded, Tensor]:
        if index not in self.kept:
            batch = self.feed.examples.draw(np.random.default_rng([self.seed, index, self.size]), 1)
            objects = torch.tensor(batch.objects[0], dtype=torch.float32, device=self.feed.device)
            self.kept[index] = self.feed.encoded(batch), objects
        return self.kept[index]
