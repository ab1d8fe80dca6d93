"""URM's loss, as its paper gives it, as its authors' code computes it, and for short runs."""

import torch
import torch.nn.functional as F
from torch import Tensor

from codi_training.urm.model import Output
from codi_training.validate import COUNT_FLOOR

ALPHA = 0.9
AUXILIARY_WEIGHT = 0.3
# In a short run the head predicts this many times the density. Otherwise a single step of its last
# bias would move the count by hundreds.
QUICK_GAIN = 256
QUICK_SQUARE_WEIGHT = 20
REGIONS_ACROSS = (8, 2, 1)

Lessons = tuple[Tensor, Tensor]
"""The teachers' vision and language vectors."""


def paper_loss(output: Output, target: Tensor, lessons: Lessons | None, alpha: float) -> Tensor:
    """Each picture's error counts against its own objects. `alpha` is the weight of language."""
    return _squared(output.densities[-1], target) + distillation(output.views, lessons, alpha)


def quick_loss(output: Output, target: Tensor, lessons: Lessons | None, alpha: float) -> Tensor:
    """The paper's, and the relative error of the counts in regions, which it is slow to get right."""
    density = output.densities[-1].float() / QUICK_GAIN
    errors = torch.stack(
        [F.adaptive_avg_pool2d(density - target, n).abs().mean((1, 2, 3)) for n in REGIONS_ACROSS]
    )
    counting = (errors * target[0].numel() / (target.sum((1, 2, 3)) + COUNT_FLOOR)).mean()
    return (
        counting
        + QUICK_SQUARE_WEIGHT * _squared(density, target)
        + distillation(output.views, lessons, alpha)
    )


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
