"""Muon for the hidden matrices and AdamW for the rest, which learns far more in few steps."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.95
WEIGHT_DECAY = 0.1
MIN_MATRIX_SIDE = 16


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Newton-Schulz iterations that bring every singular value near 1."""
    tall = len(matrix) > matrix.shape[1]
    x = matrix.T if tall else matrix
    x = x / (x.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if tall else x


class Muon(torch.optim.Optimizer):
    """Unlike torch.optim.Muon, this takes convolution kernels too."""

    def step(self, closure: Callable[[], float] | None = None) -> Any:
        for group in self.param_groups:
            for parameter in (p for p in group["params"] if p.grad is not None):
                velocity = self.state[parameter].setdefault("velocity", torch.zeros_like(parameter))
                velocity.lerp_(parameter.grad, 1 - MOMENTUM)
                update = _orthogonalised(parameter.grad.lerp(velocity, MOMENTUM).flatten(1))
                # The size of an AdamW update, so that the two share a learning rate.
                rate = group["lr"] * 0.2 * max(update.shape) ** 0.5
                parameter.data.mul_(1 - group["lr"] * WEIGHT_DECAY)
                parameter.data.add_(update.reshape(parameter.shape), alpha=-rate)


def optimisers(model: nn.Module) -> list[torch.optim.Optimizer]:
    """The caller sets the learning rate before each step."""
    matrices: list[Tensor] = []
    others: list[Tensor] = []
    for parameter in model.parameters():
        is_matrix = parameter.ndim > 1 and min(parameter.shape[:2]) >= MIN_MATRIX_SIDE
        (matrices if is_matrix else others).append(parameter)
    return [
        Muon(matrices, {"lr": 0.0}),
        torch.optim.AdamW(others, 0.0, (0.9, 0.98), weight_decay=0.0, fused=True),
    ]
