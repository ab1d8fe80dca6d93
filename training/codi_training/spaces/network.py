"""The classifier of one look, on the backbone's features of a tile."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from codi_training.spaces.examples import Content
from codi_training.spaces.tiles import GEOMETRY

COMPONENTS = 256
PATCH_WIDTH, HIDDEN = 32, 64
DROPOUT = 0.2
EPOCHS, BATCH, RATE, DECAY, SMOOTHING = 8, 128, 3e-3, 0.1, 0.01


class Components:
    """The features' principal components, half whitened, to train quickly. The file has them folded in."""

    def __init__(self, sample: Tensor) -> None:
        self.mean, spread = sample.mean(0), sample.std(0)
        standard = (sample - self.mean) / spread
        variances, directions = torch.linalg.eigh(standard.T @ standard / len(standard))
        basis = directions[:, -COMPONENTS:] / variances[-COMPONENTS:].clamp(1e-3) ** 0.25
        self.basis = basis / (standard @ basis).std() / spread[:, None]

    def __call__(self, features: Tensor) -> Tensor:
        return torch.matmul(features - self.mean, self.basis)


class Classifier(nn.Module):
    """Each patch is narrowed by itself, and then all are read together, so that it matters where a car is."""

    def __init__(self, patches: int) -> None:
        super().__init__()
        self.patch = nn.Linear(COMPONENTS + GEOMETRY, PATCH_WIDTH)
        self.hidden = nn.Linear(patches * PATCH_WIDTH + GEOMETRY, HIDDEN)
        self.out = nn.Linear(HIDDEN, len(Content))

    def forward(self, components: Tensor, geometry: Tensor) -> Tensor:
        of_features, of_geometry = self.patch.weight.split([COMPONENTS, GEOMETRY], 1)
        patches = (
            F.linear(components, of_features) + F.linear(geometry, of_geometry, self.patch.bias)[:, None]
        )
        patches = F.dropout(F.gelu(patches), DROPOUT, self.training)
        logits: Tensor = self.out(F.gelu(self.hidden(torch.cat([patches.flatten(1), geometry], 1))))
        return logits

    def folded(self, components: Components) -> dict[str, Tensor]:
        """Its tensors, for the backbone's own features."""
        of_features, of_geometry = self.patch.weight.split([COMPONENTS, GEOMETRY], 1)
        weight = (of_features @ components.basis.T).half().float()
        first = {"patch.weight": torch.cat([weight, of_geometry], 1)}
        return self.state_dict() | first | {"patch.bias": self.patch.bias - weight @ components.mean}


def forward_folded(tensors: dict[str, Tensor], features: Tensor, geometry: Tensor) -> Tensor:
    """What the library computes from the tensors of `Classifier.folded`."""

    def layer(name: str, *inputs: Tensor) -> Tensor:
        return F.linear(torch.cat(inputs, -1), tensors[f"{name}.weight"], tensors[f"{name}.bias"])

    patches = F.gelu(layer("patch", features, geometry[:, None].expand(-1, features.shape[1], -1)))
    return layer("out", F.gelu(layer("hidden", patches.flatten(1), geometry)))


def train(components: Tensor, geometry: Tensor, contents: Tensor, rows: Tensor) -> Classifier:
    """On the examples that `rows` lists."""
    network = Classifier(components.shape[1])
    optimiser = torch.optim.AdamW(network.parameters(), RATE, weight_decay=DECAY, fused=True)
    batches = [batch for _ in range(EPOCHS) for batch in rows[torch.randperm(len(rows))].split(BATCH)]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, len(batches), pct_start=0.15)
    for batch in batches:
        optimiser.zero_grad()
        logits = network(components[batch], geometry[batch])
        torch.autograd.backward(F.cross_entropy(logits, contents[batch], label_smoothing=SMOOTHING))
        optimiser.step()
        schedule.step()
    return network.eval().requires_grad_(False)
