"""Finds what people would count, with learnt queries in place of exemplars."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from codi_training.model.backbone import DINOV2_SMALL, BackboneSpec
from codi_training.model.diffusion import PURE_NOISE
from codi_training.model.small import EMPTY_CELL_LOGIT, LATENT, PROJECTED, UNET, Head, project
from codi_training.model.unet import Unet, keep

FINDER_UNET = replace(UNET, in_channels=PROJECTED, out_channels=LATENT + 2, queries=3)


class Finder(nn.Module):
    """It reads features as the head has standardised them."""

    def __init__(self, backbone: BackboneSpec = DINOV2_SMALL) -> None:
        super().__init__()
        self.projection = nn.Linear(backbone.features, PROJECTED)
        self.unet = Unet(FINDER_UNET)
        nn.init.constant_(self.unet.get_parameter("out.2.bias")[:LATENT], EMPTY_CELL_LOGIT)

    @staticmethod
    def starting_from(head: Head) -> "Finder":
        """With the head's weights, wherever they have the same use."""
        finder, known = Finder(head.backbone), head.state_dict()
        state = finder.state_dict()
        state |= {name: t for name, t in known.items() if name in state and t.shape == state[name].shape}
        first = "unet.input_blocks.0.0.weight"
        state[first] = known[first][:, LATENT : LATENT + PROJECTED]
        finder.load_state_dict(state)
        return finder

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of the heat map, and each patch's object's size."""
        timesteps = torch.full((len(features),), PURE_NOISE)
        output = self.unet(project(self.projection, features), timesteps, None, keep).float()
        return output[..., :LATENT], output[..., LATENT:]
