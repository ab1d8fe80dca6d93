"""Trains the head and the finder of codi-small."""

from pathlib import Path

import torch
from numpy.random import Generator
from torch import Tensor

from codi_training.data.batches import Batches
from codi_training.loop import Schedule, run
from codi_training.losses import finder_loss, head_loss
from codi_training.model.finder import Finder
from codi_training.model.small import Head


def train_head(head: Head, batches: Batches, schedule: Schedule, checkpoint: Path) -> list[float]:
    objective = torch.compile(head_loss) if schedule.compiled else head_loss

    def loss(rng: Generator) -> Tensor:
        batch = batches.draw(rng)
        return objective(head, batch, torch.randn(batch.targets.heat.shape))

    head.feature_mean, head.feature_std = batches.cache.statistics
    return run(head, loss, schedule, checkpoint)


def train_finder(finder: Finder, batches: Batches, schedule: Schedule, checkpoint: Path) -> list[float]:
    objective = torch.compile(finder_loss) if schedule.compiled else finder_loss
    return run(finder, lambda rng: objective(finder, *batches.draw_unprompted(rng)), schedule, checkpoint)
