"""Trains the head and the finder of codi-small."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor

from codi_training.data.batches import Batches, exemplars_of
from codi_training.data.crops import CELLS
from codi_training.loop import Schedule, run
from codi_training.losses import finder_loss, head_loss
from codi_training.model.finder import Finder
from codi_training.model.small import Exemplars, Head, probes

STARTING_CROPS = 48


def train_head(head: Head, batches: Batches, schedule: Schedule, checkpoint: Path) -> list[float]:
    objective = torch.compile(head_loss) if schedule.compiled else head_loss

    def loss(rng: Generator) -> Tensor:
        batch = batches.draw(rng)
        return objective(head, batch, torch.randn(batch.targets.heat.shape))

    head.feature_mean, head.feature_std = batches.cache.statistics
    return run(head, loss, schedule, checkpoint)


@torch.no_grad()
def add_kinds(head: Head, kinds: list[str], batches: Batches, seed: int) -> None:
    """Each kind starts as the mean of many sets of its exemplars."""
    head.reset_kinds(kinds)
    rng, side = np.random.default_rng(seed), CELLS // 2
    for index, kind in enumerate(batches.kinds):
        crops = rng.choice(batches.showing[kind], STARTING_CROPS).tolist()
        boxes = [exemplars_of(rng, batches.labels[crop].boxes[kind], kind) for crop in crops]
        exemplars = Exemplars.from_boxes([*range(len(crops))], boxes, side, side)
        pooled = torch.stack(probes(head.directions(batches.cache.features(crops)), exemplars))
        # A mean is shorter than its terms.
        lengths = pooled.norm(dim=-1, keepdim=True).mean(1)
        head.kind_probes[index] = F.normalize(pooled.mean(1), dim=-1) * lengths
        head.kind_shapes[index] = head.shape(exemplars.sizes).mean(0)


def train_finder(finder: Finder, batches: Batches, schedule: Schedule, checkpoint: Path) -> list[float]:
    objective = torch.compile(finder_loss) if schedule.compiled else finder_loss
    return run(finder, lambda rng: objective(finder, *batches.draw_unprompted(rng)), schedule, checkpoint)
