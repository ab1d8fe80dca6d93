"""codi-small as one function of a canvas, with the exemplar activations precomputed."""

import torch
from torch import Tensor, nn

from codi_training.arrays import Array
from codi_training.model.backbone import Backbone
from codi_training.model.diffusion import kept_timesteps
from codi_training.model.small import LATENT, Exemplars, Head, cells_to_map, probes, similarity


class PinnedNetwork(nn.Module):
    """From (1, height, width, 3) bytes to the map of scores, in one step."""

    @torch.no_grad()
    def __init__(self, backbone: Backbone, head: Head, canvas: Tensor, boxes: Array) -> None:
        super().__init__()
        self.head, self.backbone = head.eval().to(canvas.device), backbone
        features = self._features(canvas)
        exemplars = Exemplars.from_boxes([0], [boxes], *features.shape[1:3])
        exemplars.weights, sizes = exemplars.weights.to(canvas.device), exemplars.sizes.to(canvas.device)
        self.probes, self.shapes = probes(head.directions(features), exemplars), head.shape(sizes)
        self.size, self.timestep = sizes.mean(1), torch.tensor(kept_timesteps(1), device=canvas.device)
        self.appearances: list[Tensor] = []

        def record(cells: Tensor) -> Tensor:
            self.appearances.append(exemplars.weights[:, 0] @ cells)
            return self.appearances[-1]

        head.unet(self._inputs(features), self.timestep, self.shapes, record)

    def forward(self, canvas: Tensor) -> Tensor:
        recorded = iter(self.appearances)
        inputs = self._inputs(self._features(canvas))
        output = self.head.unet(inputs, self.timestep, self.shapes, lambda _: next(recorded))
        return cells_to_map(output[..., :LATENT])[0].sigmoid()

    def _features(self, canvas: Tensor) -> Tensor:
        return self.head.standardise(self.backbone(canvas.float() / 255))

    def _inputs(self, features: Tensor) -> Tensor:
        cells = features.shape[:3]
        maps = similarity(self.head.directions(features), self.probes).view(*cells, -1)
        parts = [features.new_zeros(*cells, LATENT), self.head.projection(features), maps]
        return torch.cat([*parts, self.size.expand(*cells, -1)], -1)
