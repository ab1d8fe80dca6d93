"""The paper's hybrid loss: the velocity's squared error, and a little of the variational bound."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from codi_training.model.diffusion import ALPHA_BAR

BOUND_WEIGHT = 0.001
HALF_BIN = 1 / 255
EDGE = 0.999
MIN_PROBABILITY = 1e-12

_EARLIER = F.pad(ALPHA_BAR[:-1], (1, 0), value=1.0)
_BETA = 1 - ALPHA_BAR / _EARLIER
_MIN_VARIANCE = _BETA * (1 - _EARLIER) / (1 - ALPHA_BAR)
# It is zero at the first step, which has no logarithm.
_MIN_VARIANCE[0] = _MIN_VARIANCE[1]
_CLEAN_FACTOR = _BETA * _EARLIER.sqrt() / (1 - ALPHA_BAR)
_LATENT_FACTOR = (1 - _EARLIER) * (1 - _BETA).sqrt() / (1 - ALPHA_BAR)


def hybrid_loss(output: Tensor, clean: Tensor, noise: Tensor, timesteps: Tensor) -> tuple[Tensor, Tensor]:
    """Each sample's two terms, the bound with its weight. `output` is for `clean` noised with `noise`."""

    def at(table: Tensor) -> Tensor:
        return table[timesteps.cpu()].to(clean).view(-1, 1, 1, 1)

    signal, spread = at(ALPHA_BAR.sqrt()), at((1 - ALPHA_BAR).sqrt())
    velocity, control = output.chunk(2, -1)
    squared_error = (velocity - (signal * noise - spread * clean)).square()

    # Only the variance learns from the bound.
    latent = signal * clean + spread * noise
    estimate = signal * latent - spread * velocity.detach()
    log_min = at(_MIN_VARIANCE.log())
    log_variance = torch.lerp(log_min, at(_BETA.log()), (control + 1) / 2)
    excess, miss = log_variance - log_min, at(_CLEAN_FACTOR) * (clean - estimate)
    divergence = (excess + (-excess).expm1() + miss.square() * (-log_variance).exp()) / 2
    mean = at(_CLEAN_FACTOR) * estimate + at(_LATENT_FACTOR) * latent
    bound = torch.where(timesteps.view(-1, 1, 1, 1) == 0, _surprise(clean, mean, log_variance), divergence)
    return squared_error.mean((1, 2, 3)), BOUND_WEIGHT * bound.mean((1, 2, 3)) / math.log(2)


def _surprise(clean: Tensor, mean: Tensor, log_variance: Tensor) -> Tensor:
    """The negative log-probability of the 8-bit bin that holds `clean`."""

    def below(offset: float) -> Tensor:
        x = (clean - mean + offset) * (-log_variance / 2).exp()
        return (1 + (math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)).tanh()) / 2

    upper = torch.where(clean > EDGE, 1.0, below(HALF_BIN))
    lower = torch.where(clean < -EDGE, 0.0, below(-HALF_BIN))
    return -(upper - lower).clamp(min=MIN_PROBABILITY).log()
