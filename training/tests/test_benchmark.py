from pathlib import Path

import numpy as np
import torch

from codi_training import export
from codi_training.benchmark.network import PinnedNetwork
from codi_training.model.backbone import Backbone
from codi_training.model.counter import sample
from codi_training.model.small import LATENT, Exemplars

WEIGHTS = Path(__file__).parents[2] / "weights/codi-small.safetensors"


@torch.no_grad()
def test_the_timed_network_is_the_model():
    head = export.load(WEIGHTS).head
    backbone = Backbone(head.backbone)
    canvases = torch.randint(256, (2, 84, 112, 3), generator=torch.Generator().manual_seed(0)).byte()
    boxes = np.array([[10.0, 20, 50, 55], [60, 30, 100, 80]])
    exemplars = Exemplars.from_boxes([0, 0], [boxes], 6, 8)
    condition = head.condition(head.standardise(backbone(canvases / 255)), exemplars)
    expected = sample(head, condition, exemplars, 1, iter([torch.zeros(1, 6, 8, LATENT)]))[0][1]

    scores = PinnedNetwork(backbone, head, canvases[:1], boxes)(canvases[1:])
    torch.testing.assert_close(scores.logit(), expected.logit(), atol=1e-3, rtol=0)
