"""All of URM that is trained, and its weights file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from codi_training.arrays import Array
from codi_training.data.samples import EXEMPLARS
from codi_training.export import write_weights
from codi_training.model.pooling import box_weights
from codi_training.urm.layers import Cross, DensityHead, Placed, Stack, enlarged, grid_code
from codi_training.urm.resnet import WIDTHS, Resnet

FORMAT, VERSION = "urm", 1
CELL = 8
BINS = 3
ADAPTATION_DEPTH, MATCHING_DEPTH = 3, 4
QUICK_BRANCH_GAIN = 0.1
# Of an exemplar, in pixels.
USUAL_SIDE = 16


@dataclass(frozen=True)
class Config:
    image_size: int = 512
    width: int = 256
    zero_shot: bool = False
    vision_width: int = 512
    language_width: int = 512
    dropout: float = 0.1
    head_width: int = 128


@dataclass
class Output:
    densities: list[Tensor]
    """The auxiliary heads', if they were asked for, and then the main one."""
    vision: Tensor
    language: Tensor

    @property
    def views(self) -> tuple[Tensor, Tensor]:
        return self.vision, self.language


class Extractor(nn.Module):
    """The exemplars as 27 tokens, or learnt ones, adapted to the picture."""

    shape_or_objectness: nn.Module | Tensor

    def __init__(self, width: int, zero_shot: bool) -> None:
        super().__init__()
        if zero_shot:
            self.shape_or_objectness = nn.Parameter(torch.randn(EXEMPLARS, BINS**2, width))
        else:
            self.shape_or_objectness = nn.Sequential(
                nn.Linear(2, 64),
                nn.ReLU(),
                nn.Linear(64, width),
                nn.ReLU(),
                nn.Linear(width, BINS**2 * width),
            )
        layers = [Cross(width, 0, adapts=True, looks=not zero_shot) for _ in range(ADAPTATION_DEPTH)]
        self.iterative_adaptation = Stack(layers, width)

    def forward(self, image: Placed, boxes: Tensor) -> Tensor:
        batch, cells, width = image[0].shape
        if isinstance(start := self.shape_or_objectness, Tensor):
            tokens, appearance = start.expand(batch, -1, -1, -1), None
        else:
            side = round(cells**0.5)
            weights = [box_weights(_bins(corners / CELL), side, side) for corners in boxes.cpu().numpy()]
            tokens, appearance = (
                start(boxes[..., 2:] - boxes[..., :2]),
                torch.stack(weights).to(image[0]) @ image[0],
            )
        places = grid_code(BINS, width).repeat(EXEMPLARS, 1).to(image[0])
        result: Tensor = self.iterative_adaptation(
            (tokens.reshape(batch, -1, width), places), image, appearance
        )
        return result


def _bins(boxes: Array) -> Array:
    """Each box as BINS x BINS boxes, row by row."""
    steps = np.mgrid[:BINS, :BINS][::-1].reshape(2, -1).T
    sizes = (boxes[:, None, 2:] - boxes[:, None, :2]) / BINS
    corners = boxes[:, None, :2] + steps * sizes
    return np.concatenate([corners, corners + sizes], 2).reshape(-1, 4)


class Urm(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config, width = config, config.width

        def tokens(count: int) -> nn.Parameter:
            return nn.Parameter(torch.randn(count, 1, width))

        def matching() -> nn.ModuleList:
            return nn.ModuleList(Cross(width, config.dropout) for _ in range(MATCHING_DEPTH))

        self.input_proj = nn.Conv2d(sum(WIDTHS), width, 1)
        self.ope = Extractor(width, config.zero_shot)
        self.prompt_encoder = Stack([Cross(width, config.dropout)], width)
        self.prompt_encoder.register_parameter("prompt_pos_emb", tokens(EXEMPLARS * BINS**2))
        self.vision_prompts, self.language_prompts, self.tri_prompts_pos_emb = tokens(1), tokens(3), tokens(4)
        self.vision_prompt_proj, self.language_prompt_proj = nn.Linear(width, width), nn.Linear(width, width)
        for layer in (self.vision_prompt_proj, self.language_prompt_proj):
            nn.init.normal_(layer.weight, std=(2 / width) ** 0.5)
        self.UniversalPromptAttn = nn.ModuleDict(
            {"img2prompts_layers": matching(), "prompt2img_layers": matching()}
        )
        self.regression_head = DensityHead(width, config.head_width)
        self.aux_heads = nn.ModuleList(
            DensityHead(width, config.head_width) for _ in range(MATCHING_DEPTH - 1)
        )
        self.vision_repre_projs = nn.Sequential(nn.Linear(width, config.vision_width))
        self.language_repre_projs = nn.Sequential(nn.Linear(width, config.language_width))

    def forward(self, maps: list[Tensor], boxes: Tensor, auxiliary: bool = False) -> Output:
        """From the ResNet's maps, and (batch, 3, 4) corners in canvas pixels."""
        side, weights = self.config.image_size // CELL, self.input_proj.weight.split(WIDTHS, 1)
        # Projected before they are enlarged, which is equivalent and cheaper.
        parts = [enlarged(F.conv2d(level, weight), side) for level, weight in zip(maps, weights, strict=True)]
        cells = torch.stack(parts).sum(0).flatten(2).mT + self.input_proj.get_parameter("bias")
        places = grid_code(side, self.config.width).to(cells)
        prompts = self.ope((cells, places), boxes), self.prompt_encoder.get_parameter("prompt_pos_emb")[:, 0]
        cells = self.prompt_encoder((cells, places), prompts)

        starts = [
            self.vision_prompt_proj(self.vision_prompts),
            self.language_prompt_proj(self.language_prompts),
        ]
        universal = F.dropout(
            torch.cat(starts)[:, 0].expand(len(cells), -1, -1), self.config.dropout, self.training
        )
        gather, spread = (stage.children() for stage in self.UniversalPromptAttn.values())
        for layer in gather:
            universal = layer((universal, self.tri_prompts_pos_emb[:, 0]), (cells, places))
        densities = []
        for layer, head in zip(spread, [*self.aux_heads, self.regression_head], strict=True):
            cells = layer((cells, places), (universal, self.tri_prompts_pos_emb[:, 0]))
            if auxiliary or head is self.regression_head:
                densities.append(head(cells))
        vision, language = (
            self.vision_repre_projs(universal[:, 0]),
            self.language_repre_projs(universal[:, 1:]),
        )
        return Output(densities, F.normalize(vision), F.normalize(language.mean(1)))

    @torch.no_grad()
    def start_quickly(self) -> None:
        """An initialisation under which the density depends on the picture from the first step."""
        for name, parameter in self.named_parameters():
            if name.endswith(("linear2.weight", "out_proj.weight")):
                parameter.mul_(QUICK_BRANCH_GAIN)
            elif name == "ope.shape_or_objectness.0.weight":
                parameter.div_(USUAL_SIDE)
        for conv in self.regression_head.convs[:-1]:
            nn.init.kaiming_normal_(conv.weight).div_(2)

    @torch.no_grad()
    def absorb(self, mean: Tensor, deviation: Tensor) -> None:
        """Folds the standardisation into the weights, so that the model takes raw ResNet maps."""
        self.input_proj.weight.div_(deviation[:, None, None])
        self.input_proj.get_parameter("bias").sub_(self.input_proj.weight[..., 0, 0] @ mean)

    def with_backbone(self, resnet: Resnet) -> dict[str, Tensor]:
        """Every tensor of a checkpoint."""
        return self.state_dict() | {
            f"backbone.backbone.{name}": tensor for name, tensor in resnet.tensors.items()
        }

    def export(self, resnet: Resnet, path: Path) -> None:
        description = {"format": FORMAT, "version": VERSION, "image_size": self.config.image_size}
        write_weights(self.with_backbone(resnet), description, path)
