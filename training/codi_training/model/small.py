"""The trained head of codi-small: exemplar similarity, then the UNet."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from codi_training.arrays import Array
from codi_training.model.backbone import DINOV2_SMALL, PATCH, BackboneSpec
from codi_training.model.diffusion import ALPHA_BAR
from codi_training.model.pooling import box_weights, zoomed
from codi_training.model.unet import Unet, UnetConfig

LATENT = 4
# For each cell, its object's box: the logarithms of height and width, then the way to its centre,
# down and across, in those.
BOX = 4
EXEMPLARS = 3
NO_KIND = -1
PROJECTED = 64
# Each exemplar is pooled whole, at its centre, with its rim, and with its surroundings. The last
# gives a baseline similarity.
PROBES = (1.0, 1 / 3, 1.6, 5.0)
SIMILARITIES_PER_TAP = len(PROBES) * 3
SIMILARITY_GAIN = 2.0
NOMINAL_SIDE = 36.0
FEATURE_LIMIT = 6.35
EMPTY_CELL_LOGIT = -4.0
# A head adds the similarities of its backbone's taps to the input channels.
UNET = UnetConfig(
    in_channels=LATENT + PROJECTED + 2,
    out_channels=(2 + BOX) * LATENT,
    widths=(64, 64),
    res_blocks=1,
    head_width=32,
    context_width=64,
    feed_forward_ratio=2,
)


@dataclass
class Exemplars:
    """For each picture of a batch, its exemplars, which may lie in another of the pictures."""

    source: Tensor
    """(batch,): which picture."""
    weights: Tensor
    """(batch, probes, exemplars, patches)."""
    sizes: Tensor
    """(batch, exemplars, 2): the logarithm of height and width over NOMINAL_SIDE."""
    kinds: Tensor | None = None
    """(batch,): the built-in kind that stands in for a picture's exemplars, or NO_KIND."""

    @staticmethod
    def of_kinds(kinds: list[int], patches: int) -> "Exemplars":
        weights = torch.zeros(len(kinds), len(PROBES), EXEMPLARS, patches)
        sizes = torch.zeros(len(kinds), EXEMPLARS, 2)
        return Exemplars(torch.zeros(len(kinds), dtype=torch.long), weights, sizes, torch.tensor(kinds))

    def followed_by_kinds(self, kinds: list[int]) -> "Exemplars":
        more = Exemplars.of_kinds(kinds, self.weights.shape[-1])
        return Exemplars(
            torch.cat([self.source, more.source]),
            torch.cat([self.weights, more.weights]),
            torch.cat([self.sizes, more.sizes]),
            torch.tensor([NO_KIND] * len(self.source) + kinds),
        )

    def or_learnt(self, given: Tensor, learnt: Tensor) -> Tensor:
        """`given`, but for the pictures that have a kind, which get its row of `learnt`."""
        if self.kinds is None:
            return given
        return torch.where(self.kinds[:, None, None] == NO_KIND, given, learnt[self.kinds].to(given))

    @staticmethod
    def from_boxes(source: list[int], boxes: list[Array], rows: int, columns: int) -> "Exemplars":
        """`boxes[source[i]]` are the exemplars of picture i, in canvas pixels."""
        weights = [
            torch.stack([box_weights(zoomed(group / PATCH, zoom), rows, columns) for zoom in PROBES])
            for group in boxes
        ]
        weights = [F.normalize(group, 1, -1) for group in weights]
        corners = torch.stack([torch.from_numpy(group).float() for group in boxes])
        sizes = ((corners[..., 2:] - corners[..., :2]).flip(-1) / NOMINAL_SIDE).log()
        return Exemplars(torch.tensor(source), torch.stack(weights)[source], sizes[source])


def cells_to_map(cells: Tensor) -> Tensor:
    """(batch, rows, columns, 4) to (batch, 2 * rows, 2 * columns)."""
    return F.pixel_shuffle(cells.permute(0, 3, 1, 2), 2)[:, 0]


def map_to_cells(image: Tensor) -> Tensor:
    return F.pixel_unshuffle(image[:, None], 2).permute(0, 2, 3, 1)


class Head(nn.Module):
    feature_mean: Tensor
    feature_std: Tensor

    def __init__(self, backbone: BackboneSpec = DINOV2_SMALL, kinds: Sequence[str] = ()) -> None:
        super().__init__()
        self.backbone = backbone
        self.reset_kinds(kinds)
        self.register_buffer("feature_mean", torch.zeros(backbone.features))
        self.register_buffer("feature_std", torch.ones(backbone.features))
        self.projection = nn.Linear(backbone.features, PROJECTED)
        width = UNET.context_width
        self.shape = nn.Sequential(
            nn.Linear(2, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width)
        )
        similarities = len(backbone.taps) * SIMILARITIES_PER_TAP
        self.config = replace(UNET, in_channels=UNET.in_channels + similarities)
        self.unet = Unet(self.config)
        nn.init.constant_(self.unet.get_parameter("out.2.bias")[: 2 * LATENT], EMPTY_CELL_LOGIT)

    def reset_kinds(self, kinds: Sequence[str]) -> None:
        """A built-in kind is a learnt stand-in for the probes and the shape tokens of three exemplars."""
        self.kinds = list(kinds)
        shape = (len(kinds), len(self.backbone.taps), len(PROBES) * EXEMPLARS, self.backbone.width)
        self.kind_probes = nn.Parameter(torch.randn(shape) / self.backbone.width**0.5)
        self.kind_shapes = nn.Parameter(torch.zeros(len(kinds), EXEMPLARS, UNET.context_width))

    def keep_kinds(self, kinds: list[str]) -> None:
        rows = [self.kinds.index(kind) for kind in kinds]
        self.kinds = kinds
        self.kind_probes = nn.Parameter(self.kind_probes.data[rows])
        self.kind_shapes = nn.Parameter(self.kind_shapes.data[rows])

    def standardise(self, features: Tensor) -> Tensor:
        scaled = (features - self.feature_mean) / self.feature_std
        return scaled.clamp(-FEATURE_LIMIT, FEATURE_LIMIT)

    def directions(self, features: Tensor) -> list[Tensor]:
        """From (batch, rows, columns, features) to each tap's unit vectors, (batch, patches, width)."""
        taps = features.flatten(1, 2).split(self.backbone.width, -1)
        return [F.normalize(tap, dim=-1, eps=1e-6) for tap in taps]

    def condition(self, features: Tensor, exemplars: Exemplars) -> Tensor:
        """From standardised features to the channels that the UNet reads beside the latent."""
        batch, rows, columns, _ = features.shape
        units = self.directions(features)
        pooled = [
            exemplars.or_learnt(given, self.kind_probes[:, tap])
            for tap, given in enumerate(probes(units, exemplars))
        ]
        maps = similarity(units, pooled).view(batch, rows, columns, -1)
        size = exemplars.sizes.mean(1)[:, None, None].expand(-1, rows, columns, -1)
        return torch.cat([project(self.projection, features), maps, size], -1)

    def denoise(
        self, condition: Tensor, exemplars: Exemplars, latent: Tensor, timesteps: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The logits of the heat map and of each cell's occupancy, and each cell's (BOX, LATENT) box."""

        def pool(cells: Tensor) -> Tensor:
            return exemplars.weights[:, 0] @ cells[exemplars.source]

        share = ALPHA_BAR[timesteps].float().view(-1, 1, 1, 1)
        # Zero at pure noise, so that a single step does not depend on the seed.
        signal = latent * share.sqrt()
        inputs = torch.cat([signal, condition], -1)
        shapes = exemplars.or_learnt(self.shape(exemplars.sizes), self.kind_shapes)
        output = self.unet(inputs, timesteps, shapes, pool).float()
        heat, prior, boxes = output.split([LATENT, LATENT, BOX * LATENT], -1)
        usual = F.pad(exemplars.sizes.mean(1), (0, 2))[:, None, None, :, None]
        # A cell's own evidence is known in closed form; the network adds the prior.
        return heat, prior + 2 * signal / (1 - share), boxes.unflatten(-1, (BOX, LATENT)) + usual


def project(layer: nn.Linear, features: Tensor) -> Tensor:
    """Training drops whole channels, to avoid overfitting to the training classes."""
    if not layer.training:
        return F.linear(features, layer.weight, layer.bias)
    kept = F.dropout(layer.weight.new_ones(len(features), layer.in_features, 1), 0.2)
    cells: Tensor = features.flatten(1, 2) @ (layer.weight.T * kept) + layer.bias
    return cells.view(*features.shape[:3], -1)


def probes(units: list[Tensor], exemplars: Exemplars) -> list[Tensor]:
    """For each tap, the exemplars' mean directions."""
    return [exemplars.weights.flatten(1, 2) @ unit[exemplars.source] for unit in units]


def similarity(units: list[Tensor], probes: list[Tensor]) -> Tensor:
    """For each tap and probe: mean and largest cosine, and the mean divided by self-similarity."""
    maps = []
    for unit, prototypes in zip(units, probes, strict=True):
        length = prototypes.norm(dim=-1).clamp(min=1e-6)[:, None]
        cosine = unit @ prototypes.mT / length
        cosine, relative = (x.unflatten(-1, (len(PROBES), -1)) for x in (cosine, cosine / length))
        maps += [cosine.mean(-1), cosine.amax(-1), relative.mean(-1)]
    return SIMILARITY_GAIN * torch.cat(maps, -1)
