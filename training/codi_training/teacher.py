"""Boxes round the vehicles and people of parking sets, from a stock detector. They are model-labelled."""

import json
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

from codi_training.arrays import Array
from codi_training.data.sets import Picture
from codi_training.model.vit import IMAGENET_MEAN, IMAGENET_STD

REPOSITORY, REVISION = "facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"
# In its numbering: car, motorcycle, bus and truck; and person.
VEHICLES, PERSON = [3, 4, 6, 8], 1
MIN_SCORE = 0.2
# It sees the rows that have spaces, and this many pixels more.
MARGIN = 48


def label(pictures: list[Picture], path: Path) -> None:
    """Adds a line to `path` for each picture with spaces that it lacks."""
    # An optional dependency.
    from transformers import DetrForObjectDetection

    detector = DetrForObjectDetection.from_pretrained(REPOSITORY, revision=REVISION).eval()
    _fold_norms(detector)
    detector.to(memory_format=torch.channels_last)
    path.parent.mkdir(parents=True, exist_ok=True)
    done = read(path) if path.exists() else {}
    with path.open("a", buffering=1) as file:
        for picture in tqdm([p for p in pictures if p.region and p.name not in done], mininterval=20):
            print(json.dumps({"picture": picture.name, **_detect(detector, picture)}), file=file)


def read(path: Path) -> dict[str, dict[str, Any]]:
    """For each picture: `boxes` of x1, y1, x2, y2, the score as a vehicle and that as a person."""
    return {line["picture"]: line for line in map(json.loads, path.read_text().splitlines())}


@torch.no_grad()
def _detect(detector: Any, picture: Picture) -> dict[str, Any]:
    pixels, heights = picture.pixels(), np.concatenate(picture.region or [])[:, 1]
    top, bottom = np.clip([heights.min() - MARGIN, heights.max() + MARGIN], 0, len(pixels)).astype(int)
    band = (pixels[None, top:bottom] / 255 - IMAGENET_MEAN) / IMAGENET_STD
    output = detector(pixel_values=torch.from_numpy(band).float().permute(0, 3, 1, 2))
    classes: Array = output.logits[0].softmax(-1).numpy()
    scores = np.stack([classes[:, VEHICLES].sum(1), classes[:, PERSON]], 1)
    centres, sizes = np.split(
        output.pred_boxes[0].numpy() * np.tile([pixels.shape[1], bottom - top], 2), 2, 1
    )
    boxes = np.hstack([centres - sizes / 2 + [0, top], centres + sizes / 2 + [0, top], scores])
    return {"boxes": boxes[scores.max(1) > MIN_SCORE].round(3).tolist()}


@torch.no_grad()
def _fold_norms(network: Any) -> None:
    """Folds each frozen batch norm into the convolution before it, which saves a quarter of the time."""
    for parent in list(network.modules()):
        children = list(parent.named_children())
        for (_, conv), (name, norm) in pairwise(children):
            if isinstance(conv, nn.Conv2d) and hasattr(norm, "running_var"):
                gain = norm.weight * (norm.running_var + 1e-5).rsqrt()
                conv.weight *= gain.view(-1, 1, 1, 1)
                conv.bias = nn.Parameter(norm.bias - norm.running_mean * gain)
                setattr(parent, name, nn.Identity())
