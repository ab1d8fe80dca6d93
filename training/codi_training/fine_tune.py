"""Adapts the head to one camera, from a few dozen of its labelled frames."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from codi_training import export, loop, train, validate
from codi_training.data import cache
from codi_training.data.batches import Batches
from codi_training.data.camera import degrade
from codi_training.data.crops import Crop, crop_picture, log_uniform
from codi_training.data.frames import KIND
from codi_training.data.sets import Picture

STEPS = 150
RATE = 1e-3
# The frames that the threshold is chosen on.
SCORED_FRAMES, SCORED_EMPTY_FRAMES = 16, 6
DEGRADED_SHARE = 0.4


def crops_of(frames: list[Picture], side: float, seed: list[int], count: int) -> Iterator[Crop]:
    rng = np.random.default_rng(seed)
    labelled = [frame for frame in frames if frame.shown]
    for index in range(count):
        # Every other crop has objects, however many of the frames are empty.
        frame = (pool := frames if index % 2 else labelled)[rng.integers(len(pool))]
        like = frame if frame.shown else labelled[rng.integers(len(labelled))]
        crop_side, stretch = side * log_uniform(rng, 0.7, 1.35), log_uniform(rng, 0.92, 1.08)
        crop = crop_picture(frame, rng, like.boxes[KIND], crop_side, stretch)
        pixels = degrade(crop.pixels, rng, crop_side) if rng.random() < DEGRADED_SHARE else crop.pixels.copy()
        yield Crop(pixels, crop.labels)


def scored_frames(frames: list[Picture]) -> list[Picture]:
    """Some with objects, then some without, on which too low a threshold would find things."""
    full, empty = ([frame for frame in frames if bool(frame.shown) == has] for has in (True, False))
    return [
        frame
        for group, count in ((full, SCORED_FRAMES), (empty, SCORED_EMPTY_FRAMES))
        for frame in group[:: -(-len(group) // count) or 1]
    ]


def fine_tune(
    model: export.Model,
    frames: list[Picture],
    steps: int,
    seed: int,
    dtype: torch.dtype,
    kind: str | None = None,
) -> str:
    """Changes the model's head and threshold, and says how the error on `frames` has changed.

    `kind` is the built-in kind that the frames show. The others would be forgotten, so they are dropped.
    """
    if kind and kind not in model.head.kinds:
        raise SystemExit(
            f"--kind {kind}: the model's built-in kinds are {', '.join(model.head.kinds) or 'none'}"
        )
    model.head.keep_kinds([kind] if kind else [])
    scored = [(frame, frame.boxes[KIND]) for frame in scored_frames(frames)]
    with TemporaryDirectory() as name:
        folder = Path(name)
        predictor = validate.Predictor(model.head, model.rule, 1, folder / "frames", dtype)
        before = validate.Errors(predictor, scored, [model.threshold])

        crops = partial(crops_of, frames, model.rule.exemplar_side)
        cache.fill(folder, crops, range(1), seed, dtype, model.head)
        batches = Batches(cache.Cache(folder), dtype, kinds=[KIND] if kind else [])
        checkpoint = folder / "head.pt"
        train.train_head(model.head, batches, loop.Schedule(steps, RATE, seed), checkpoint)
        loop.trained(model.head, checkpoint)
        # Ties go to the threshold nearest the model's current one.
        thresholds = sorted(validate.THRESHOLDS, key=lambda value: abs(value - model.threshold))
        after = validate.Errors(predictor, scored, thresholds)
        if kind:
            by_kind = validate.Errors(predictor, scored, thresholds, kind)
            model.kind_thresholds = {kind: thresholds[by_kind.relative.argmin()]}
    best = int(after.relative.argmin())
    model.threshold = thresholds[best]
    return (
        f"On {len(scored)} of the frames that it learnt from, the count was off by "
        f"{before.absolute.mean():.2f} and is now off by {after.absolute[:, best].mean():.2f}. "
        "Check it on other frames with `codi eval`."
    )
