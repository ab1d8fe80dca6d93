"""The training loop. Each step draws from its own seed, so a resumed run continues exactly."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from tqdm import trange

from codi_training.data.batches import Batch, Batches
from codi_training.data.cache import Cache, statistics
from codi_training.data.unmask import unmask_backgrounds
from codi_training.model.diffusion import add_noise
from codi_training.model.small import Head
from codi_training.optimiser import optimisers

PEAK_RATE = 3e-3
WARM_UP_STEPS = 60
DECAY_SHARE = 0.5
AVERAGE_DECAY = 0.995
OCCUPANCY_WEIGHT = 0.15
SAVE_EVERY = 100


def loss_of(head: Head, batch: Batch, noise: Tensor) -> Tensor:
    latent = add_noise(2 * batch.occupied - 1, batch.timesteps, noise)
    with torch.autocast("cpu", torch.bfloat16, enabled=batch.features.dtype == torch.bfloat16):
        condition = head.condition(batch.features, batch.exemplars)
        heat, occupancy = head.denoise(condition, batch.exemplars, latent, batch.timesteps)
    # A focal loss for soft targets: cells that are already right count for little.
    focus = (heat.sigmoid() - batch.heat).square()
    cells = focus * F.binary_cross_entropy_with_logits(heat, batch.heat, reduction="none")
    sampling = F.binary_cross_entropy_with_logits(occupancy, batch.occupied, reduction="none")
    return ((cells + OCCUPANCY_WEIGHT * sampling) * batch.weight).sum() / len(heat)


def learning_rate(step: int, steps: int, peak: float) -> float:
    """Warm-up, a plateau, then a line down to zero."""
    return peak * min((step + 1) / WARM_UP_STEPS, 1.0, (steps - step) / (steps * DECAY_SHARE))


def train(
    cache_folder: Path,
    checkpoint: Path,
    steps: int,
    seed: int,
    dtype: torch.dtype,
    compiled: bool = False,
    stop_at: int | None = None,
    initial: Head | None = None,
    peak_rate: float = PEAK_RATE,
) -> list[float]:
    """Trains up to step `stop_at` of `steps`, from `checkpoint` if it exists; returns the losses."""
    cache = Cache(cache_folder)
    unmask_backgrounds(cache)
    batches = Batches(cache, dtype)
    torch.manual_seed(seed)
    head = (initial or Head()).train()
    head.feature_mean, head.feature_std = statistics(cache_folder)
    average = AveragedModel(head, multi_avg_fn=get_ema_multi_avg_fn(AVERAGE_DECAY))
    updaters = optimisers(head)
    first = 0
    if checkpoint.exists():
        state = torch.load(checkpoint)
        first = state["step"]
        head.load_state_dict(state["head"])
        average.load_state_dict(state["average"])
        for updater, saved in zip(updaters, state["optimisers"], strict=True):
            updater.load_state_dict(saved)

    objective: Callable[[Head, Batch, Tensor], Tensor] = torch.compile(loss_of) if compiled else loss_of
    last = min(stop_at or steps, steps)
    losses = []
    progress = trange(first, last, initial=first, total=steps, mininterval=20)
    for step in progress:
        rng = np.random.default_rng([seed, step])
        torch.manual_seed(int(rng.integers(2**62)))
        batch = batches.draw(rng)
        loss = objective(head, batch, torch.randn(batch.heat.shape))
        head.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(head.parameters(), 2.0)
        for updater in updaters:
            updater.param_groups[0]["lr"] = learning_rate(step, steps, peak_rate)
            updater.step()
        average.update_parameters(head)
        losses.append(loss.item())
        progress.set_postfix(loss=f"{np.mean(losses[-SAVE_EVERY:]):.4f}", refresh=False)
        if (step + 1) % SAVE_EVERY == 0 or step + 1 == last:
            state = {
                "step": step + 1,
                "head": head.state_dict(),
                "average": average.state_dict(),
                "optimisers": [updater.state_dict() for updater in updaters],
            }
            torch.save(state, checkpoint.with_suffix(".partial"))
            checkpoint.with_suffix(".partial").replace(checkpoint)
    return losses


def trained_head(checkpoint: Path) -> Head:
    """The moving average of a run's weights."""
    if not checkpoint.exists():
        raise SystemExit(f"{checkpoint} does not exist: run the `train` command first")
    average = AveragedModel(head := Head())
    average.load_state_dict(torch.load(checkpoint)["average"])
    head.load_state_dict(average.module.state_dict())
    return head.eval()
