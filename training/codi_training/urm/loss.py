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

Lessons = tuple[Tensor, Tensor]
"""The teachers' vision and language vectors."""


def paper_loss(output: Output, target: Tensor, lessons: Lessons | None, alpha: float) -> Tensor:
    """Each picture's error counts against its own objects. `alpha` is the weight of language."""
    return _squared(output.densities[-1], target) + distillation(output.views, lessons, alpha)


def quick_loss(output: Output, target: Tensor, lessons: Lessons | None, alpha: float) -> Tensor:
    """The squared error cell by cell, and the error of the counts in regions, which that is slow to mend."""
    error = output.densities[-1].float() / QUICK_GAIN - target
    missed, wanted = (
        F.avg_pool2d(own, CELL, divisor_override=1).square().sum((1, 2, 3)) for own in (error, target)
    )
    regions = torch.stack([F.adaptive_avg_pool2d(error, n).abs().mean((1, 2, 3)) for n in REGIONS_ACROSS])
    counting = regions * target[0].numel() / (target.sum((1, 2, 3)) + COUNT_FLOOR)
    shape = QUICK_SQUARE_WEIGHT * missed / (wanted + 1)
    return counting.mean() + shape.mean() + distillation(output.views, lessons, alpha)


def released_loss(output: Output, target: Tensor, lessons: Lessons | None, alpha: float) -> Tensor:
    """It applies each weight twice, and compares unit vectors with ones of any length."""
    mass = target.sum().clamp(min=1)
    *auxiliary, loss = ((density - target).square().sum() / mass for density in output.densities)
    loss = loss + AUXILIARY_WEIGHT * sum(auxiliary)
    if lessons:
        vision, language = _distances(output.views, lessons)
        loss = loss + (1 - alpha) ** 2 * vision + alpha**2 * language
    return loss


def _squared(density: Tensor, target: Tensor) -> Tensor:
    return ((density - target).square().sum((1, 2, 3)) / target.sum((1, 2, 3)).clamp(min=1)).mean() / 2


def distillation(views: Lessons, lessons: Lessons | None, alpha: float) -> Tensor | float:
    if not lessons:
        return 0
    vision, language = _distances(views, (F.normalize(lessons[0]), F.normalize(lessons[1])))
    return (1 - alpha) * vision + alpha * language


def _distances(views: Lessons, lessons: Lessons) -> tuple[Tensor, Tensor]:
    return F.l1_loss(views[0], lessons[0]), F.l1_loss(views[1], lessons[1])
