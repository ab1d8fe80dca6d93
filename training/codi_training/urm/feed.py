"""Batches as the frozen networks leave them: the ResNet's maps, and the teachers' vectors."""

from dataclasses import dataclass

from numpy.random import Generator
from torch import Tensor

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
