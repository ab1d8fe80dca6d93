"""Finds the background of crops whose labels cover only the marked spaces, or some of a crowd.

A ridge regression on the cached features says which patches may be part of a vehicle, or of a person.
All other patches become known background, so that shrubs and road markings are seen as negatives.
"""

import cv2
import numpy as np
import torch

from codi_training.arrays import Array
from codi_training.data.cache import Cache
from codi_training.data.composites import ORIGIN
from codi_training.data.crops import Labels, covered_patches
from codi_training.data.sets import PERSON, VEHICLE
from codi_training.model.pooling import zoomed

PROBE_CROPS = 700
MAYBE_OBJECT = 0.33
RIDGE = 2000.0


def _examples(labels: Labels, kind: str) -> tuple[Array, Array]:
    """The patches that surely are, and surely are not, part of an object."""
    boxes = labels.boxes.get(kind, np.zeros((0, 4)))
    return covered_patches(zoomed(boxes, 0.55)), ~covered_patches(zoomed(boxes, 1.4)) & labels.known[::2, ::2]


def unmask_backgrounds(cache: Cache) -> None:
    """Widens `known` in place."""
    partial = [crop for crop, labels in enumerate(cache.labels) if not labels.known.all()]
    in_lots = {crop for crop in partial if VEHICLE in cache.labels[crop].boxes}
    for kind, crops in [(VEHICLE, sorted(in_lots)), (PERSON, sorted(set(partial) - in_lots))]:
        if crops:
            _unmask(cache, kind, crops)


def _unmask(cache: Cache, kind: str, partial: list[int]) -> None:
    training = [
        crop
        for crop, labels in enumerate(cache.labels)
        if labels.origin != ORIGIN and (kind in labels.boxes or kind not in labels.shown)
    ]
    inputs = len(cache.statistics[0]) + 1
    gram, moment = RIDGE * torch.eye(inputs), torch.zeros(inputs)
    rng = np.random.default_rng(0)
    for crop in training[:PROBE_CROPS]:
        objects, background = _examples(cache.labels[crop], kind)
        used = objects | (background & (rng.random(background.shape) < 0.15))
        rows = torch.nn.functional.pad(cache.features([crop])[0][torch.from_numpy(used)], (0, 1), value=1)
        gram.addmm_(rows.T, rows)
        moment += rows[objects[used]].sum(0)
    probe = torch.linalg.solve(gram, moment)
    for crop in partial:
        uncertain = (cache.features([crop])[0] @ probe[:-1] + probe[-1] > MAYBE_OBJECT).numpy()
        cells = uncertain.astype(np.uint8).repeat(2, 0).repeat(2, 1)
        labels = cache.labels[crop]
        labels.known = labels.known | (cv2.dilate(cells, np.ones((3, 3), np.uint8)) == 0)
