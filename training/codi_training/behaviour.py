"""Checks what a count's error does not show: that the exemplars alone decide what is counted."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
from numpy.random import Generator

from codi_training.arrays import Array, inside, overlaps, sides
from codi_training.data.composites import Compositor
from codi_training.data.crops import SIDE
from codi_training.data.layouts import USUAL_SIDE
from codi_training.data.sets import VEHICLE, Picture
from codi_training.data.stage import Stage
from codi_training.model.counter import CanvasRule
from codi_training.trials import CONDITIONS, Trials
from codi_training.validate import MIN_OBJECTS, held_out

ZOOMS = (1 / 3, 0.5, 1.0, 2.0, 3.0, 5.0)
# A real object is zoomed in a frame of this width and height. It needs so many pixels of its own.
FRAME = np.array([672, 448])
MIN_REAL_SIDE = 48


class Checks:
    """Each yields one outcome for each trial, on pictures and cut-outs that were held out."""

    def __init__(self, trials: Trials, pictures: list[Picture]) -> None:
        self.trials = trials
        self.pictures = [picture for picture in pictures if picture.held_out]
        self.compositor = Compositor(self.pictures, held_out=True)

    def real_swaps(self) -> Iterator[bool]:
        for picture in self.pictures:
            kinds = sorted(picture.boxes.values(), key=len)[-2:]
            if len(kinds) == 2 and len(kinds[0]) >= MIN_OBJECTS:
                yield self.trials.swaps(picture.pixels(), kinds)

    def composite_swaps(self, rng: Generator) -> Iterator[bool]:
        while True:
            crop = self.compositor.compose(rng, self.compositor.kinds(rng, CanvasRule.exemplar_side, 2))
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
                [points] = self.trials.points(pixels, boxes[len(ZOOMS) :][:exemplars], [pixels])
                yield (inside(points, boxes[: len(ZOOMS)]).sum(0) == 1).tolist()

    def real_sizes(self, rng: Generator) -> Iterator[list[bool]]:
        """The same for an object that stands alone in a photograph. Another is the one exemplar."""
        pictures = list(held_out(self.pictures))
        for picture, boxes in (pictures[index] for index in rng.permutation(len(pictures))):
            pixels = picture.pixels()
            is_alone = (overlaps(boxes, boxes) > 0).sum(1) == 1
            is_whole = (boxes[:, :2] > 2).all(1) & (boxes[:, 2:] < np.array(picture.size()) - 2).all(1)
            candidates = boxes[is_alone & is_whole & (sides(boxes) >= MIN_REAL_SIDE)]
            if len(candidates) < 2:
                continue
            exemplar, box = rng.permutation(candidates)[:2]
            reference, warp = _zoomed(pixels, exemplar, USUAL_SIDE)
            frames, warps = zip(*(_zoomed(pixels, box, zoom * USUAL_SIDE) for zoom in ZOOMS), strict=True)
            found = self.trials.points(reference, _moved(exemplar[None], warp), list(frames))
            yield [
                inside(points, _moved(box[None], warp)).sum() == 1
                for points, warp in zip(found, warps, strict=True)
            ]

    def report(self, trials: int, seed: int) -> Iterator[str]:
        rng = np.random.default_rng(seed)
        for name, outcomes in [
            ("swaps in real pictures", self.real_swaps()),
            ("swaps in composites", self.composite_swaps(rng)),
            ("no point where the kind is absent", self.absences(rng)),
            (f"one point at sizes {np.round(ZOOMS, 2)}", self.sizes(rng, 3)),
            ("the same, from one exemplar", self.sizes(rng, 1)),
            ("the same, in photographs", self.real_sizes(rng)),
        ]:
            results = np.array(list(islice(outcomes, trials)))
            yield f"{name}: {results.sum(0)} of {len(results)}"
        if errors := list(islice(self.conditions(rng), trials)):
            means = zip(["as pinned", *CONDITIONS], np.mean(errors, 0), strict=True)
            yield f"MAE on {len(errors)} pictures: " + ", ".join(f"{name} {mean:.2f}" for name, mean in means)


def _zoomed(pixels: Array, box: Array, side: float) -> tuple[Array, Array]:
    """A frame with `box` in its middle and at `side`, and the matrix that takes points there."""
    gain = side / sides(box[None])[0]
    shift = FRAME / 2 - gain * box.reshape(2, 2).mean(0)
    warp = np.column_stack([gain * np.eye(2), shift])
    smooth = cv2.GaussianBlur(pixels, (0, 0), 0.4 / gain) if gain < 1 else pixels
    return cv2.warpAffine(smooth, warp, FRAME.tolist(), borderMode=cv2.BORDER_REFLECT), warp


def _moved(boxes: Array, warp: Array) -> Array:
    moved: Array = boxes * warp[0, 0] + np.tile(warp[:, 2], 2)
    return moved
