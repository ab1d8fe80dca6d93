"""Batches in which some pictures are counted with the exemplars of others."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from codi_training.arrays import Array, sides
from codi_training.data.cache import Cache
from codi_training.data.composites import ORIGIN
from codi_training.data.crops import CELLS, NO_BOXES, SIDE
from codi_training.data.sets import VEHICLE
from codi_training.data.targets import Targets
from codi_training.data.vacate import MIN_BACKGROUND, background_of, vacate
from codi_training.model.diffusion import PURE_NOISE
from codi_training.model.pooling import zoomed
from codi_training.model.small import Exemplars

# The rows of a batch. Anchors are counted with exemplars from the same crop.
ANCHORS = 9
BORROWED_EXEMPLARS = 3
VACATED = 2
LACKING_THE_KIND = 2
BATCH = ANCHORS + BORROWED_EXEMPLARS + VACATED + LACKING_THE_KIND
EXEMPLARS = 3
PURE_NOISE_SHARE = 0.85
NUMEROUS = 0.4


@dataclass
class Batch:
    features: Tensor
    exemplars: Exemplars
    timesteps: Tensor
    targets: Targets


class Batches:
    def __init__(self, cache: Cache, dtype: torch.dtype, real_weight: int = 1) -> None:
        """A crop of a real picture is drawn `real_weight` times as often as a composite."""
        self.cache, self.dtype = cache, dtype
        self.labels = cache.labels
        self.anchors = [i for i, row in enumerate(self.labels) if any(map(len, row.boxes.values()))]
        self.anchors += [i for i in self.anchors if self.labels[i].origin != ORIGIN] * (real_weight - 1)
        self.real = [i for i, row in enumerate(self.labels) if row.origin != ORIGIN]
        # Excludes composites whose background has unlabelled vehicles.
        self.every = [
            i for i, row in enumerate(self.labels) if row.origin != ORIGIN or VEHICLE not in row.shown
        ]
        self.labelled_for: dict[str, list[int]] = defaultdict(list)
        for crop, labels in enumerate(self.labels):
            for kind in labels.boxes:
                self.labelled_for[kind].append(crop)

    def draw(self, rng: Generator) -> Batch:
        crops = [_pick(rng, self.anchors) for _ in range(ANCHORS)]
        kinds = [self._kind(rng, crop) for crop in crops]
        objects = [self.labels[crop].boxes[kind] for crop, kind in zip(crops, kinds, strict=True)]
        boxes = [_exemplars(rng, rows) for rows in objects]
        source = [*range(ANCHORS), *range(BATCH - ANCHORS)]
        backgrounds = {}
        for slot in source[ANCHORS:]:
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

        features = self.cache.features(crops, self.dtype)
        known = [self.labels[crop].known for crop in crops]
        for row, background in backgrounds.items():
            features[row], objects[row] = vacate(rng, features[row], objects[row], background)
            known[row] = np.ones_like(known[row])

        # Below the middle of the schedule the latent nearly reveals the target.
        noisy = (PURE_NOISE * rng.beta(2.0, 1.6, ANCHORS)).astype(int)
        timesteps = np.where(rng.random(ANCHORS) < PURE_NOISE_SHARE, PURE_NOISE, noisy)
        return Batch(
            features,
            Exemplars.from_boxes(source, boxes, CELLS // 2, CELLS // 2),
            torch.from_numpy(timesteps[source]),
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
            if row < VACATED and background.mean() >= MIN_BACKGROUND:
                features[row], objects[row] = vacate(rng, features[row], objects[row], background)
                known[row] = np.ones_like(labels.known)
        return features, Targets.of(objects, known)

    def _kind(self, rng: Generator, crop: int) -> str:
        boxes = self.labels[crop].boxes
        weights = np.sqrt([len(rows) for rows in boxes.values()])
        return list(boxes)[rng.choice(len(boxes), p=weights / weights.sum())]

    def _same_kind(self, rng: Generator, anchor: int, kind: str, side: float) -> int:
        """Another crop labelled for `kind`, with objects of about the exemplars' size."""
        others = [crop for crop in self.labelled_for[kind] if crop != anchor] or [anchor]

        def mismatch(crop: int) -> float:
            boxes = self.labels[crop].boxes[kind]
            return float(abs(np.log(np.median(sides(boxes)) / side))) if len(boxes) else 0.15

        return min((_pick(rng, others) for _ in range(4)), key=mismatch)

    def _lacking(self, rng: Generator, anchor: int, kind: str) -> int:
        """A crop without `kind`; the anchor itself if none is found."""
        labels = self.labels[anchor]
        # A composite's kinds have unique names; `shown` lists the sources of their cut-outs.
        absent = labels.shown if labels.origin == ORIGIN else {kind}
        for _ in range(20):
            real = kind == VEHICLE or rng.random() < 0.6
            crop = _pick(rng, self.real) if real and self.real else int(rng.integers(len(self.labels)))
            if not absent & self.labels[crop].shown:
                return crop
        return anchor


def _pick(rng: Generator, crops: list[int]) -> int:
    return crops[rng.integers(len(crops))]


def _exemplars(rng: Generator, boxes: Array) -> Array:
    """One to three boxes as a user would draw them, repeated up to EXEMPLARS."""
    whole = ((boxes > 0) & (boxes < SIDE)).all(1) | (rng.random() < 0.15)
    whole &= sides(boxes) > 0.5 * np.median(sides(boxes))
    count = rng.choice([1, 2, 3], p=[0.2, 0.1, 0.7])
    chosen = rng.permutation(boxes[whole] if whole.any() else boxes)[:count]
    chosen = zoomed(chosen, rng.uniform(0.88, 1.15) if rng.random() < 0.8 else rng.uniform(0.75, 1.35))
    chosen += np.tile(chosen[:, 2:] - chosen[:, :2], 2) * rng.uniform(-0.07, 0.07, chosen.shape)
    return np.resize(chosen.clip(0, SIDE), (EXEMPLARS, 4))
