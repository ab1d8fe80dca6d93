"""The frozen networks' outputs for a batch: the ResNet's maps, and the teachers' vectors."""

from dataclasses import dataclass

from numpy.random import Generator
from torch import Tensor

from codi_training.urm.examples import Batch, Examples
from codi_training.urm.loss import TeacherVectors
from codi_training.urm.resnet import Resnet
from codi_training.urm.teachers import Teachers


@dataclass
class Encoded:
    maps: list[Tensor]
    exemplars: Tensor
    density: Tensor
    teacher_vectors: TeacherVectors | None


class Feed:
    def __init__(self, examples: Examples, teachers: Teachers | None, device: str) -> None:
        self.examples, self.teachers, self.device = examples, teachers, device
        self.resnet = Resnet(device)

    def draw(self, rng: Generator, count: int) -> Encoded:
        return self.encoded(self.examples.draw(rng, count))

    def encoded(self, batch: Batch) -> Encoded:
        pixels, exemplars, density = (
            tensor.to(self.device) for tensor in (batch.pixels, batch.exemplars, batch.density)
        )
        teacher_vectors = self.teachers(batch) if self.teachers else None
        return Encoded(self.resnet(pixels), exemplars, density, teacher_vectors)
