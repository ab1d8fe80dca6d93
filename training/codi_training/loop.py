"""The training loop. Each step draws from its own seed, so a resumed run continues exactly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from tqdm import trange

from codi_training.drafts import draft_of
from codi_training.optimiser import optimisers

PEAK_RATE = 3e-3
WARM_UP_STEPS = 60
MAX_WARM_UP_SHARE = 0.1
DECAY_SHARE = 0.7
# The moving average of the weights spans about this share of a run.
AVERAGED_SHARE = 0.04
SAVE_EVERY = 100

Network = TypeVar("Network", bound=nn.Module)


@dataclass(frozen=True)
class Schedule:
    steps: int
    peak_rate: float = PEAK_RATE
    seed: int = 0
    stop_at: int | None = None
    compiled: bool = False
    max_gradient_norm: float = 2.0

    def rate(self, step: int) -> float:
        """Warm-up, a plateau, then a line down to zero."""
        falling = (self.steps - step) / (self.steps * DECAY_SHARE)
        return self.peak_rate * min(
            (step + 1) / min(WARM_UP_STEPS, MAX_WARM_UP_SHARE * self.steps), 1.0, falling
        )


def run(
    network: nn.Module,
    loss_of: Callable[[Generator], Tensor],
    schedule: Schedule,
    checkpoint: Path,
    optimiser_list: Sequence[torch.optim.Optimizer] | None = None,
) -> list[float]:
    """Resumes from `checkpoint` if it exists, and returns the losses."""
    decay = 1 - min(1 / (AVERAGED_SHARE * schedule.steps), 1)
    average = AveragedModel(network.train(), multi_avg_fn=get_ema_multi_avg_fn(decay))
    optimiser_list = optimiser_list or optimisers(network)
    first = 0
    if checkpoint.exists():
        state = torch.load(checkpoint)
        first = state["step"]
        network.load_state_dict(state["network"])
        average.load_state_dict(state["average"])
        for optimiser, saved in zip(optimiser_list, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)

    last = min(schedule.stop_at or schedule.steps, schedule.steps)
    losses = []
    progress = trange(first, last, initial=first, total=schedule.steps, mininterval=20)
    for step in progress:
        rng = np.random.default_rng([schedule.seed, step])
        torch.manual_seed(int(rng.integers(2**62)))
        loss = loss_of(rng)
        if not loss.isfinite():
            raise SystemExit(f"the loss is not a number at step {step + 1}: try a lower --rate")
        network.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(network.parameters(), schedule.max_gradient_norm)
        for optimiser in optimiser_list:
            optimiser.param_groups[0]["lr"] = schedule.rate(step)
            optimiser.step()
        average.update_parameters(network)
        losses.append(loss.item())
        progress.set_postfix(loss=f"{np.mean(losses[-SAVE_EVERY:]):.4f}", refresh=False)
        if (step + 1) % SAVE_EVERY == 0 or step + 1 == last:
            state = {
                "step": step + 1,
                "network": network.state_dict(),
                "average": average.state_dict(),
                "optimisers": [optimiser.state_dict() for optimiser in optimiser_list],
            }
            with draft_of(checkpoint) as draft:
                torch.save(state, draft)
    return losses


def trained(network: Network, checkpoint: Path) -> Network:
    """`network`, with the moving average of a run's weights."""
    if not checkpoint.exists():
        raise SystemExit(f"{checkpoint} does not exist: run the `train` command first")
    average = AveragedModel(network)
    average.load_state_dict(torch.load(checkpoint, "cpu")["average"])
    network.load_state_dict(average.module.state_dict())
    return network.eval()
