"""URM's loss, as its paper gives it and as its authors' code computes it."""

import torch.nn.functional as F
from torch import Tensor

from codi_training.urm.model import Output

AUXILIARY_WEIGHT = 0.3

Lessons = tuple[Tensor, Tensor]
"""The teachers' vision and language vectors."""


def paper_loss(output: Output, target: Tensor, lessons: Lessons | None, alpha: float) -> Tensor:
    """Each picture's error counts against its own objects. `alpha` is the weight of language."""
    errors = (output.densities[-1] - target).square().sum((1, 2, 3))
    loss = (errors / target.sum((1, 2, 3)).clamp(min=1)).mean() / 2
    if lessons:
        vision, language = _distances(output, (F.normalize(lessons[0]), F.normalize(lessons[1])))
        loss = loss + (1 - alpha) * vision + alpha * language
    return loss


def released_loss(output: Output, target: Tensor, lessons: Lessons | None, alpha: float) -> Tensor:
    """It applies each weight twice, and compares unit vectors with ones of any length."""
    mass = target.sum().clamp(min=1)
    *auxiliary, loss = ((density - target).square().sum() / mass for density in output.densities)
    loss = loss + AUXILIARY_WEIGHT * sum(auxiliary)
    if lessons:
        vision, language = _distances(output, lessons)
        loss = loss + (1 - alpha) ** 2 * vision + alpha**2 * language
    return loss


def _distances(output: Output, lessons: Lessons) -> tuple[Tensor, Tensor]:
    return F.l1_loss(output.vision, lessons[0]), F.l1_loss(output.language, lessons[1])
