"""Averages heads of one line of training. The mean overfits less than the last of them."""

import torch

from codi_training.export import Model


@torch.no_grad()
def average(models: list[Model], shares: list[float]) -> Model:
    """Changes the first model's head, and returns that model. Only heads with its kinds share in those."""
    head = models[0].head
    if len(shares) != len(models) or min(shares) <= 0:
        raise SystemExit("give each weights file a share above 0")
    if any(model.head.backbone != head.backbone for model in models):
        raise SystemExit("the heads have different backbones")
    for name, parameter in head.named_parameters():
        terms = [
            (share, model.head.get_parameter(name))
            for model, share in zip(models, shares, strict=True)
            if model.head.kinds == head.kinds or not name.startswith("kind_")
        ]
        total = torch.stack([share * term for share, term in terms]).sum(0)
        parameter.copy_(total / sum(share for share, _ in terms))
    return models[0]
