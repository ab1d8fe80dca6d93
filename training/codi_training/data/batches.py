"""Batches in which some pictures are counted with the exemplars of others."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from codi_training.arrays import Array, sides
from codi_training.data.cache import Cache
from codi_training.data.composites import ORIGIN
from codi_training.data.crops import CELLS, NO_BOXES, SEEN_FROM_ABOVE, SIDE, Labels, log_uniform
from codi_training.data.layouts import USUAL_SIDE
from codi_training.data.sets import COCO_SET, PERSON, VEHICLE
from codi_training.data.targets import Targets, grounded
from codi_training.data.vacate import MIN_BACKGROUND, background_of, vacate
from codi_training.model.backbone import PATCH
from codi_training.model.diffusion import PURE_NOISE
from codi_training.model.pooling import zoomed
from codi_training.model.small import EXEMPLARS, Exemplars

# The rows of a batch. Anchors are counted with exemplars from the same crop.
BATCH = 16
BORROWED_EXEMPLARS = 3
VACATED = 1
LACKING_THE_KIND = 2
FOLLOWERS = BORROWED_EXEMPLARS + VACATED + LACKING_THE_KIND
# For each built-in kind. This share of them lack it.
PROMPTED, PROMPTED_LACKING_SHARE = 2, 0.22
# Of those, the share from everyday photographs, where most false points are.
CLUTTERED_SHARE = 0.65
# Of borrowed exemplars, those that may be of any size.
ANY_SIZE_SHARE = 0.35
# A crop that lacks the kind is the most similar of so many.
LOOKALIKE_TRIES = 4
PURE_NOISE_SHARE = 0.85
NUMEROUS = 0.4
# A crop with objects of the usual size and of so many times that is drawn so many times more.
LARGE_ZOOM, MIXED_SIZE_REPEATS = 2.5, 1
# A canvas is scaled to its exemplars, so most are chosen within this factor of the usual side.
USUAL_SHARE, USUAL_SPREAD = 0.65, 1.5


@dataclass
class Batch:
    features: Tensor
    exemplars: Exemplars
    timesteps: Tensor
    targets: Targets


class Batches:
    def __init__(
        self, cache: Cache, dtype: torch.dtype, real_weight: int = 1, kinds: Sequence[str] = ()
    ) -> None:
        """A crop of a real picture is drawn `real_weight` times as often as a composite.

        `kinds` has, for each built-in kind of the head, its name in the labels.
        """
        self.cache, self.dtype = cache, dtype
        self.labels = cache.labels
        self.anchors = [i for i, row in enumerate(self.labels) if any(map(len, row.boxes.values()))]
        self.anchors += [i for i in self.anchors if self.labels[i].origin != ORIGIN] * (real_weight - 1)
        # Only a crop of several kinds teaches telling them apart.
        self.anchors += [i for i in self.anchors if sum(map(np.any, self.labels[i].boxes.values())) > 1]
        self.anchors += [
            i for i in set(self.anchors) if _is_near_and_far(self.labels[i])
        ] * MIXED_SIZE_REPEATS
        self.real = [i for i, row in enumerate(self.labels) if row.origin != ORIGIN]
        self.cluttered = [i for i in self.real if self.labels[i].origin == COCO_SET]
        # Excludes composites whose background has unlabelled vehicles.
        self.every = [
            i for i, row in enumerate(self.labels) if row.origin != ORIGIN or VEHICLE not in row.shown
        ]
        self.labelled_for: dict[str, list[int]] = defaultdict(list)
        for crop, labels in enumerate(self.labels):
            for kind in labels.boxes:
                self.labelled_for[kind].append(crop)
        self.kinds = kinds
        self.showing = {
            kind: [crop for crop in self.labelled_for[kind] if len(self.labels[crop].boxes[kind])]
            for kind in self.kinds
        }
        self.appearances: dict[tuple[int, str], Tensor] = {}

    def draw(self, rng: Generator) -> Batch:
        prompts = [*range(len(self.kinds))] * PROMPTED
        anchors = BATCH - FOLLOWERS - len(prompts)
        crops = [_pick(rng, self.anchors) for _ in range(anchors)]
        kinds = [self._kind(rng, crop) for crop in crops]
        objects = [self.labels[crop].boxes[kind] for crop, kind in zip(crops, kinds, strict=True)]
        boxes = [exemplars_of(rng, rows, kind) for rows, kind in zip(objects, kinds, strict=True)]
        source = [*range(anchors), *range(FOLLOWERS)]
        backgrounds = {}
        for slot in source[anchors:]:
            anchor, kind = crops[slot], kinds[slot]
            background = background_of(objects[slot], self.labels[anchor].known)
            if slot < BORROWED_EXEMPLARS:
                crops.append(self._same_kind(rng, anchor, kind, sides(boxes[slot]).mean()))
            elif slot < BORROWED_EXEMPLARS + VACATED and background.mean() >= MIN_BACKGROUND:
                backgrounds[len(crops)] = background
                crops.append(anchor)
            else:
                crops.append(self._lacking(rng, anchor, kind))
            objects.append(self.labels[crops[-1]].boxes.get(kind, NO_BOXES))
        for kind in (self.kinds[prompt] for prompt in prompts):
            crops.append(self._prompted(rng, kind))
            objects.append(self.labels[crops[-1]].boxes.get(kind, NO_BOXES))

        features = self.cache.features(crops, self.dtype)
        known = [self.labels[crop].known for crop in crops]
        for row, background in backgrounds.items():
            features[row], objects[row] = vacate(rng, features[row], objects[row], background)
            known[row] = np.ones_like(known[row])
        for row, kind in enumerate([kinds[slot] for slot in source] + [self.kinds[p] for p in prompts]):
            if kind == VEHICLE and self.labels[crops[row]].origin not in SEEN_FROM_ABOVE:
                objects[row] = grounded(objects[row])

        # Below the middle of the schedule the latent nearly reveals the target.
        noisy = (PURE_NOISE * rng.beta(2.0, 1.6, BATCH)).astype(int)
        timesteps = np.where(rng.random(BATCH) < PURE_NOISE_SHARE, PURE_NOISE, noisy)
        timesteps[: len(source)] = timesteps[source]
        exemplars = Exemplars.from_boxes(source, boxes, CELLS // 2, CELLS // 2)
        return Batch(
            features,
            exemplars.followed_by_kinds(prompts) if prompts else exemplars,
            torch.from_numpy(timesteps),
            Targets.of(objects, known),
        )

    def draw_unprompted(self, rng: Generator) -> tuple[Tensor, Targets]:
        """Features, and the objects of every kind that is about as numerous as any."""
        crops = [
            _pick(rng, self.real if rng.random() < 0.3 and self.real else self.every) for _ in range(BATCH)
        ]
        features, objects, known = self.cache.features(crops, self.dtype), [], []
        for row, labels in enumerate(self.labels[crop] for crop in crops):
            largest = max(map(len, labels.boxes.values()))
            objects.append(np.concatenate([b for b in labels.boxes.values() if len(b) >= NUMEROUS * largest]))
            known.append(labels.known)
            background = background_of(np.concatenate([*labels.boxes.values()]), labels.known)
            if row < 2 * VACATED and background.mean() >= MIN_BACKGROUND:
                features[row], objects[row] = vacate(rng, features[row], objects[row], background)
                known[row] = np.ones_like(labels.known)
        return features, Targets.of(objects, known)

    def _kind(self, rng: Generator, crop: int) -> str:
        boxes = self.labels[crop].boxes
        weights = np.sqrt([len(rows) for rows in boxes.values()])
        return list(boxes)[rng.choice(len(boxes), p=weights / weights.sum())]

    def _same_kind(self, rng: Generator, anchor: int, kind: str, side: float) -> int:
        """Another crop labelled for `kind`, mostly with objects of about the exemplars' size."""
        others = [crop for crop in self.labelled_for[kind] if crop != anchor] or [anchor]

        def mismatch(crop: int) -> float:
            boxes = self.labels[crop].boxes[kind]
            return float(abs(np.log(np.median(sides(boxes)) / side))) if len(boxes) else 0.15

        return min(
            (_pick(rng, others) for _ in range(1 if rng.random() < ANY_SIZE_SHARE else 4)), key=mismatch
        )

    def _prompted(self, rng: Generator, kind: str) -> int:
        if self.real and rng.random() < PROMPTED_LACKING_SHARE:
            pool = self.cluttered if self.cluttered and rng.random() < CLUTTERED_SHARE else self.real
            for crop in (_pick(rng, pool) for _ in range(20)):
                if self._lacks(crop, {kind}):
                    return crop
        return _pick(rng, self.showing[kind])

    def _lacking(self, rng: Generator, anchor: int, kind: str) -> int:
        """A crop without `kind`; the anchor itself if none is found."""
        labels = self.labels[anchor]
        # A composite's kinds have unique names; `shown` lists the sources of their cut-outs.
        absent = labels.shown if labels.origin == ORIGIN else {kind}
        crops = (
            _pick(
                rng,
                self.real
                if self.real and (kind in (VEHICLE, PERSON) or rng.random() < 0.6)
                else self.anchors,
            )
            for _ in range(30)
        )
        lacking = islice((crop for crop in crops if self._lacks(crop, absent)), LOOKALIKE_TRIES)

        def likeness(crop: int) -> float:
            kinds = [name for name, boxes in self.labels[crop].boxes.items() if len(boxes)]
            return max(
                (float(self._appearance(crop, k) @ self._appearance(anchor, kind)) for k in kinds), default=0
            )

        return max(lacking, key=likeness, default=anchor)

    def _lacks(self, crop: int, kinds: set[str]) -> bool:
        labels = self.labels[crop]
        return all(not len(labels.boxes[k]) if k in labels.boxes else k not in labels.shown for k in kinds)

    def _appearance(self, crop: int, kind: str) -> Tensor:
        """The direction of the mean features at the centres of a crop's objects."""
        if (crop, kind) not in self.appearances:
            centres = self.labels[crop].boxes[kind][:16].reshape(-1, 2, 2).mean(1) // PATCH
            columns, rows = centres.astype(int).clip(0, CELLS // 2 - 1).T
            mean = torch.from_numpy(self.cache.steps(crop)[rows, columns].mean(0, dtype=np.float32))
            self.appearances[crop, kind] = mean / mean.norm()
        return self.appearances[crop, kind]


def _is_near_and_far(labels: Labels) -> bool:
    return any(
        _is_usual(boxes).any() and (sides(boxes) > LARGE_ZOOM * USUAL_SIDE).any()
        for boxes in labels.boxes.values()
    )


def _is_usual(boxes: Array) -> Array:
    return np.asarray(abs(np.log(sides(boxes) / USUAL_SIDE)) < np.log(USUAL_SPREAD))


def _pick(rng: Generator, crops: list[int]) -> int:
    return crops[rng.integers(len(crops))]


def exemplars_of(rng: Generator, boxes: Array, kind: str) -> Array:
    """One to three boxes as a user would draw them, repeated up to EXEMPLARS."""
    whole = ((boxes > 0) & (boxes < SIDE)).all(1) | (rng.random() < 0.15)
    whole &= sides(boxes) > (0.5 if rng.random() < 0.7 else 0.2) * np.median(sides(boxes))
    usual = whole & _is_usual(boxes)
    if usual.any() and rng.random() < USUAL_SHARE:
        whole = usual
    count = rng.choice([1, 2, 3], p=[0.25, 0.1, 0.65])
    chosen = rng.permutation(boxes[whole] if whole.any() else boxes)[:count]
    # Most are careful and a few far off. Round a car, many draw its space.
    careless = (0.8, 1.5) if kind == VEHICLE else (0.75, 1.35)
    zooms = [(0.9, 1.14), careless, (0.45, 2.1)][
        rng.choice(3, p=[0.62, 0.31, 0.07] if kind == VEHICLE else [0.79, 0.14, 0.07])
    ]
    chosen = zoomed(chosen, log_uniform(rng, *zooms))
    chosen += np.tile(chosen[:, 2:] - chosen[:, :2], 2) * rng.uniform(-0.07, 0.07, chosen.shape)
    return np.resize(chosen.clip(0, SIDE), (EXEMPLARS, 4))
