"""The losses of the head and the finder."""

import torch
import torch.nn.functional as F
from torch import Tensor

from codi_training.data.batches import Batch
from codi_training.data.targets import Targets
from codi_training.model.diffusion import add_noise
from codi_training.model.finder import Finder
from codi_training.model.small import Head, cells_to_map

OCCUPANCY_WEIGHT = 0.15
SIZE_WEIGHT = 0.1
BOX_WEIGHT = 0.06
# An error in the centre moves both sides of a box.
CENTRE_WEIGHT = 2.0
PEAK_WEIGHT = 0.3


def head_loss(head: Head, batch: Batch, noise: Tensor) -> Tensor:
    targets = batch.targets
    latent = add_noise(2 * targets.occupied - 1, batch.timesteps, noise)
    with torch.autocast("cpu", torch.bfloat16, enabled=batch.features.dtype == torch.bfloat16):
        condition = head.condition(batch.features, batch.exemplars)
        heat, occupancy, boxes = head.denoise(condition, batch.exemplars, latent, batch.timesteps)
    sampling = F.binary_cross_entropy_with_logits(occupancy, targets.occupied, reduction="none")
    return _mean(_heat(heat, targets) + OCCUPANCY_WEIGHT * sampling + _boxes(boxes, targets), targets)


def finder_loss(finder: Finder, features: Tensor, targets: Targets) -> Tensor:
    with torch.autocast("cpu", torch.bfloat16, enabled=features.dtype == torch.bfloat16):
        heat, size = finder(features)
    cells = _mean(_heat(heat, targets) + 2 * _size(size, targets), targets)
    peaks: Tensor = peak_loss(heat, targets)
    return cells + PEAK_WEIGHT * peaks


@torch.compiler.disable  # type: ignore[untyped-decorator]
def peak_loss(heat: Tensor, targets: Targets) -> Tensor:
    """Cross-entropy on the points themselves: each object's best peak is right, and any other wrong."""
    maps = (heat, targets.owner, targets.occupied, targets.peak_weight)
    logits, owner, occupied, weight = map(cells_to_map, maps)
    with torch.no_grad():
        is_peak = logits >= F.max_pool2d(logits, 3, 1, 1)
        # An object without a peak is given one at its centre.
        rank = torch.where(is_peak, logits.sigmoid() + 2, occupied).flatten(1)
        objects = owner.flatten(1).long()
        best = rank.new_zeros(len(rank), int(objects.max()) + 1).scatter_reduce(1, objects, rank, "amax")
        is_right = ((rank == best.gather(1, objects)) & (rank > 0) & (objects > 0)).view_as(logits)
    wrong = F.binary_cross_entropy_with_logits(logits, is_right.float(), reduction="none")
    return (wrong * weight * (is_peak | is_right)).sum() / len(logits)


def _heat(logits: Tensor, targets: Targets) -> Tensor:
    """A focal loss for soft targets: cells that are already right count for little."""
    focus = (logits.sigmoid() - targets.heat).square()
    return focus * F.binary_cross_entropy_with_logits(logits, targets.heat, reduction="none")


def _size(size: Tensor, targets: Targets) -> Tensor:
    error = (size[..., :1] - targets.height).abs() + (size[..., 1:] - targets.width).abs()
    return SIZE_WEIGHT * targets.heat.square() * error


def _boxes(boxes: Tensor, targets: Targets) -> Tensor:
    """Cells far from the centre learn the box too, so that a second peak on an object names the same."""
    height, width, down, across = boxes.unbind(-2)
    sizes = (height - targets.height).abs() + (width - targets.width).abs()
    centres = (down - targets.down).abs() + (across - targets.across).abs()
    return BOX_WEIGHT * targets.heat * (sizes + CENTRE_WEIGHT * centres)


def _mean(cells: Tensor, targets: Targets) -> Tensor:
    return (cells * targets.weight).sum() / len(cells)
