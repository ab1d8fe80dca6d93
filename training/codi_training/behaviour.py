"""Checks what a count's error does not show: that the exemplars alone decide what is counted."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from codi_training import export
from codi_training.arrays import Array
from codi_training.data.camera import at_dusk, in_infrared, in_rain
from codi_training.data.composites import Compositor
from codi_training.data.crops import SIDE
from codi_training.data.sets import VEHICLE, Picture
from codi_training.data.stage import Stage
from codi_training.model.backbone import Encoder
from codi_training.model.counter import draw_canvas, locate
from codi_training.validate import MIN_OBJECTS, held_out, in_region, quartiles

CONDITIONS = {"dusk": at_dusk, "rain": in_rain, "infrared": in_infrared}
ZOOMS = (1 / 3, 0.5, 1.0, 2.0, 3.0, 5.0)
# A swap passes when each kind's exemplars find at least this share of it, and at most that of the other.
MIN_RECALL, MAX_CONFUSION = 0.5, 0.2


class Trials:
    """Single trials of a model, on the pictures that the caller gives."""

    def __init__(self, model: export.Model, backbone: Encoder) -> None:
        self.model, self.backbone = model, backbone

    def swaps(self, pixels: Array, kinds: list[Array]) -> bool:
        """Whether the exemplars of each of two kinds, given by their boxes, find that kind only."""
        for wanted, other in (kinds, kinds[::-1]):
            [points] = self.points(pixels, quartiles(wanted))
            found = _inside(points, wanted)
            strays = _inside(points[~found.any(1)], other)
            if found.any(0).mean() < MIN_RECALL or strays.any(0).mean() > MAX_CONFUSION:
                return False
        return True

    def finds_nothing(self, picture: Picture, boxes: Array, lacking: Picture) -> bool:
        """Whether exemplars from `boxes` on `picture` give no point in `lacking`."""
        return not len(self.points(picture.pixels(), quartiles(boxes), lacking.pixels())[1])

    def errors_in_conditions(self, picture: Picture, boxes: Array, rng: Generator) -> list[int]:
        """The count's error on the picture with the exemplars, and on it in each of CONDITIONS."""
        changed = [change(picture.pixels(), rng) for change in CONDITIONS.values()]
        found = self.points(picture.pixels(), quartiles(boxes), *changed)
        counts = [sum(in_region(point, picture.region) for point in points) for points in found]
        return [abs(count - len(boxes)) for count in counts]

    @torch.no_grad()
    def points(self, pixels: Array, boxes: Array, *others: Array) -> list[Array]:
        """In `pixels`, and in each of `others` at the same size."""
        head, (height, width, _) = self.model.head, pixels.shape
        size = self.model.rule.size(width, height, boxes)
        canvases: list[Tensor] = [draw_canvas(image, size) for image in (pixels, *others)]
        features = head.standardise(self.backbone(torch.cat(canvases)))
        found = locate(head, features, boxes, np.array(size) / [width, height], 1, self.model.threshold)
        return [points[:, :2] for points in found]


class Checks:
    """Each yields one outcome for each trial, on pictures and cut-outs that were held out."""

    def __init__(self, model: export.Model, pictures: list[Picture], backbone: Encoder) -> None:
        self.model, self.trials = model, Trials(model, backbone)
        self.pictures = [picture for picture in pictures if picture.held_out]
        self.compositor = Compositor(self.pictures, held_out=True)

    def real_swaps(self) -> Iterator[bool]:
        for picture in self.pictures:
            kinds = sorted(picture.boxes.values(), key=len)[-2:]
            if len(kinds) == 2 and len(kinds[0]) >= MIN_OBJECTS:
                yield self.trials.swaps(picture.pixels(), kinds)

    def composite_swaps(self, rng: Generator) -> Iterator[bool]:
        while True:
            crop = self.compositor.compose(rng, self.compositor.kinds(rng, self.model.rule.exemplar_side, 2))
            if min(map(len, kinds := list(crop.labels.boxes.values()))) >= MIN_OBJECTS:
                yield self.trials.swaps(crop.pixels, kinds)

    def absences(self, rng: Generator) -> Iterator[bool]:
        """Whether a picture that lacks the pinned kind gets no point."""
        pinned = list(held_out(self.pictures))
        for index in rng.permutation(len(pinned)):
            picture, boxes = pinned[index]
            lacking = [other for other in self.pictures if not other.shown & picture.boxes.keys()]
            if not lacking:
                continue
            other = lacking[rng.integers(len(lacking))]
            yield self.trials.finds_nothing(picture, boxes, other)

    def conditions(self, rng: Generator) -> Iterator[list[int]]:
        """`Trials.errors_in_conditions` for each picture of vehicles."""
        for picture, boxes in held_out(self.pictures):
            if boxes is picture.boxes.get(VEHICLE):
                yield self.trials.errors_in_conditions(picture, boxes, rng)

    def sizes(self, rng: Generator, exemplars: int) -> Iterator[list[bool]]:
        """Whether an object of each of ZOOMS gets exactly one point."""
        places = [
            (140, 40),
            (40, 290),
            (40, 130),
            (90, 215),
            (245, 235),
            (504, 168),
            (40, 40),
            (210, 45),
            (290, 60),
        ]
        while True:
            kind = replace(self.compositor.kinds(rng, 36, 1)[0], squash=0)
            if np.ptp(np.log(kind.looks[0].shape[:2])) > np.log(1.5):
                continue
            ground = np.full((SIDE, SIDE, 3), rng.uniform(0.3, 0.8), np.float32)
            # The largest has a stage to itself, to the right of the others'.
            left, right = (Stage(ground.copy(), 0.3, np.ones(2)) for _ in range(2))
            for zoom, (x, y) in zip([*ZOOMS, 1, 1, 1], places, strict=True):
                (right if x > SIDE else left).add_object(kind.instance(rng, zoom), np.array([x % SIDE, y]))
            if None not in left.boxes() + right.boxes():
                boxes = np.insert(
                    np.array(left.boxes()), 5, np.array(right.boxes()) + np.tile([SIDE, 0], 2), 0
                )
                pixels = (np.hstack([left.image, right.image]).clip(0, 1) * 255).astype(np.uint8)
                [points] = self.trials.points(pixels, boxes[len(ZOOMS) :][:exemplars].astype(float))
                yield (_inside(points, boxes[: len(ZOOMS)]).sum(0) == 1).tolist()

    def report(self, trials: int, seed: int) -> Iterator[str]:
        rng = np.random.default_rng(seed)
        for name, outcomes in [
            ("swaps in real pictures", self.real_swaps()),
            ("swaps in composites", self.composite_swaps(rng)),
            ("no point where the kind is absent", self.absences(rng)),
            (f"one point at sizes {np.round(ZOOMS, 2)}", self.sizes(rng, 3)),
            ("the same, from one exemplar", self.sizes(rng, 1)),
        ]:
            results = np.array(list(islice(outcomes, trials)))
            yield f"{name}: {results.sum(0)} of {len(results)}"
        if errors := list(islice(self.conditions(rng), trials)):
            means = zip(["as pinned", *CONDITIONS], np.mean(errors, 0), strict=True)
            yield f"MAE on {len(errors)} pictures: " + ", ".join(f"{name} {mean:.2f}" for name, mean in means)


def _inside(points: Array, boxes: Array) -> Array:
    """(points, boxes)."""
    return np.asarray(((points[:, None] >= boxes[:, :2]) & (points[:, None] <= boxes[:, 2:])).all(2))
