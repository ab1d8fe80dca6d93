"""URM's loss, as its paper gives it, as its authors' code computes it, and for short runs."""

import torch
import torch.nn.functional as F
from torch import Tensor

from codi_training.urm.model import CELL, Output

ALPHA = 0.9
AUXILIARY_WEIGHT = 0.3
# In a short run the head predicts this many times the density. Otherwise a single step of its last
# bias would move the count by hundreds.
QUICK_GAIN = 256
QUICK_SQUARE_WEIGHT = 1.5
REGIONS_ACROSS = (4, 2, 1)
# Errors are relative to the count plus this, so that crowds weigh more than a few objects.
COUNT_FLOOR = 50

TeacherVectors = tuple[Tensor, Tensor]
"""The teachers' vision and language vectors."""


def paper_loss(
    output: Output, target: Tensor, teacher_vectors: TeacherVectors | None, alpha: float
) -> Tensor:
    """Each picture's error is relative to its count. `alpha` is the weight of language."""
    return _squared(output.densities[-1], target) + distillation(output.views, teacher_vectors, alpha)


def quick_loss(
    output: Output, target: Tensor, teacher_vectors: TeacherVectors | None, alpha: float
) -> Tensor:
    """Per-cell squared error, plus the regions' count error, which the former corrects only slowly."""
    error = output.densities[-1].float() / QUICK_GAIN - target
    missed, wanted = (
        F.avg_pool2d(values, CELL, divisor_override=1).square().sum((1, 2, 3)) for values in (error, target)
    )
    regions = torch.stack([F.adaptive_avg_pool2d(error, n).abs().mean((1, 2, 3)) for n in REGIONS_ACROSS])
    counting = regions * target[0].numel() / (target.sum((1, 2, 3)) + COUNT_FLOOR)
    shape = QUICK_SQUARE_WEIGHT * missed / (wanted + 1)
    return counting.mean() + shape.mean() + distillation(output.views, teacher_vectors, alpha)


def released_loss(
    output: Output, target: Tensor, teacher_vectors: TeacherVectors | None, alpha: float
) -> Tensor:
    """It applies each weight twice, and compares unit vectors with ones of any length."""
    mass = target.sum().clamp(min=1)
    *auxiliary, loss = ((density - target).square().sum() / mass for density in output.densities)
    loss = loss + AUXILIARY_WEIGHT * sum(auxiliary)
    if teacher_vectors:
        vision, language = _distances(output.views, teacher_vectors)
        loss = loss + (1 - alpha) ** 2 * vision + alpha**2 * language
    return loss


def _squared(density: Tensor, target: Tensor) -> Tensor:
    return ((density - target).square().sum((1, 2, 3)) / target.sum((1, 2, 3)).clamp(min=1)).mean() / 2


def distillation(
    views: TeacherVectors, teacher_vectors: TeacherVectors | None, alpha: float
) -> Tensor | float:
    if not teacher_vectors:
        return 0
    vision, language = _distances(views, (F.normalize(teacher_vectors[0]), F.normalize(teacher_vectors[1])))
    return (1 - alpha) * vision + alpha * language


def _distances(views: TeacherVectors, teacher_vectors: TeacherVectors) -> tuple[Tensor, Tensor]:
    return F.l1_loss(views[0], teacher_vectors[0]), F.l1_loss(views[1], teacher_vectors[1])
