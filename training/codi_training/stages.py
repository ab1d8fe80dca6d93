"""Writes every stage of a count, for the Rust library's tests to compare themselves with."""

from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import save_file

from codi_training import export
from codi_training.arrays import Array
from codi_training.model.backbone import Backbone
from codi_training.model.counter import draw_canvas, sample
from codi_training.model.peaks import CELL, objects_in
from codi_training.model.small import LATENT, NOMINAL_SIDE, Exemplars, cells_to_map
from codi_training.model.windows import Neighbourhood
from codi_training.spaces.stages import stages as space_stages

WIDTH, HEIGHT = 611, 403
RADIUS = 19
STEP_COUNTS = (1, 4)
# Small, so that a small canvas has many windows.
WINDOWS = Neighbourhood(whole_up_to=0, block=5, window=3)


def _discs(rng: np.random.Generator) -> tuple[Array, Array]:
    """A grainy picture of discs, and boxes of unlike shapes on three of them."""
    pixels = rng.normal(110, 6, (HEIGHT, WIDTH, 3)).astype(np.uint8)
    grid = np.mgrid[50:WIDTH:85, 45:HEIGHT:78].reshape(2, -1).T
    centres = rng.permutation(grid)[:20] + rng.integers(-12, 12, (20, 2))
    for centre in centres:
        cv2.circle(pixels, centre.tolist(), RADIUS, (230, 120, 30), -1, cv2.LINE_AA)
    return pixels, np.tile(centres[:3], 2) + RADIUS * rng.uniform(0.9, 1.2, (3, 4)) * [-1, -1, 1, 1]


def _sized(corners: Array) -> torch.Tensor:
    return torch.from_numpy(np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]))


@torch.no_grad()
def write(weights: Path, output: Path, seed: int) -> None:
    """Exemplars are pinned on one picture, and count both it and another."""
    model = export.load(weights)
    head, rule, threshold = model.head, model.rule, model.threshold
    rng = np.random.default_rng(seed)
    (pinned, boxes), (other, _) = _discs(rng), _discs(rng)
    size = rule.size(WIDTH, HEIGHT, boxes)
    canvases = (torch.cat([draw_canvas(pinned, size), draw_canvas(other, size)]) * 255).round()
    canvas_boxes = boxes * np.tile(np.array(size) / [WIDTH, HEIGHT], 2)

    backbone = Backbone(head.backbone)
    features = head.standardise(backbone(canvases / 255))
    _, rows, columns, _ = features.shape
    exemplars = Exemplars.from_boxes([0, 0], [canvas_boxes], rows, columns)
    condition = head.condition(features, exemplars)
    noise = torch.from_numpy(rng.standard_normal((max(STEP_COUNTS), rows, columns, LATENT))).float()
    pairs = {"canvas": canvases.byte(), "features": features.flatten(1, 2), "condition": condition}
    for steps in STEP_COUNTS:
        pairs[f"scores.{steps}"], pairs[f"boxes.{steps}"] = sample(
            head, condition, exemplars, steps, iter(noise)
        )
    for index, kind in enumerate(head.kinds):
        prompt = Exemplars.of_kinds([index] * 2, rows * columns)
        pairs[f"scores.{kind}"], _ = sample(head, head.condition(features, prompt), prompt, 1, iter(noise))
    if model.finder:
        heat, size = model.finder(features)
        pairs |= {"proposals": cells_to_map(heat).sigmoid(), "sizes": NOMINAL_SIDE * size.exp()}

    objects = objects_in(pairs["scores.1"][1], pairs["boxes.1"][1], threshold)
    for steps in STEP_COUNTS:
        # The library measures boxes in cells.
        pairs[f"boxes.{steps}"][:, :2] += np.log(NOMINAL_SIDE / CELL)
    stages = {
        "picture": torch.from_numpy(pinned),
        "picture.boxes": _sized(boxes),
        "canvas.boxes": _sized(canvas_boxes),
        "noise": noise,
        "other.points": torch.from_numpy(objects).float(),
    }
    stages |= space_stages(pinned)
    backbone.vit.neighbourhood = WINDOWS
    pairs["windowed"] = head.standardise(backbone(canvases / 255)).flatten(1, 2)
    for name, pair in pairs.items():
        stages[f"pinned.{name}"], stages[f"other.{name}"] = pair
    save_file({name: tensor.contiguous().clone() for name, tensor in stages.items()}, output)
