"""The paper's noise schedule, with zero signal at the last step, and its DDPM update."""

import numpy as np
import torch
from torch import Tensor

TIMESTEPS = 1000
PURE_NOISE = TIMESTEPS - 1


def _signal_shares() -> Tensor:
    roots = torch.linspace(0.0001**0.5, 0.02**0.5, TIMESTEPS, dtype=torch.float64)
    signal = (1 - roots**2).cumprod(0).sqrt()
    return ((signal - signal[-1]) * signal[0] / (signal[0] - signal[-1])) ** 2


ALPHA_BAR = _signal_shares()


def kept_timesteps(steps: int) -> list[int]:
    """From pure noise down; a single step is the first alone."""
    if steps == 1:
        return [PURE_NOISE]
    spaced = np.cumsum([0.0] + [PURE_NOISE / (steps - 1)] * (steps - 1))
    return [round(timestep) for timestep in spaced[::-1]]


def add_noise(clean: Tensor, timesteps: Tensor, noise: Tensor) -> Tensor:
    share = ALPHA_BAR[timesteps.cpu()].to(noise).view(-1, 1, 1, 1)
    return share.sqrt() * clean + (1 - share).sqrt() * noise


def step_back(
    latent: Tensor, clean: Tensor, clean_variance: Tensor, timestep: int, earlier: int, noise: Tensor
) -> Tensor:
    """Samples the latent at `earlier`, given the clean latent's mean and variance."""
    share, next_share = ALPHA_BAR[timestep].item(), ALPHA_BAR[earlier].item()
    beta = 1 - share / next_share
    clean_factor = beta * next_share**0.5 / (1 - share)
    latent_factor = (1 - next_share) * (1 - beta) ** 0.5 / (1 - share)
    variance = beta * (1 - next_share) / (1 - share) + clean_factor**2 * clean_variance
    result: Tensor = clean_factor * clean + latent_factor * latent + variance.sqrt() * noise
    return result
