"""Draws the training crops: windows on real pictures, mosaics of them, and composites."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from codi_training.arrays import Array, sides
from codi_training.data.camera import degrade
from codi_training.data.composites import Compositor
from codi_training.data.crops import SIDE, TURNED_LOTS, Crop, Labels, log_uniform, object_side, varied_crop
from codi_training.data.layouts import MAX_SIDE, MIN_SIDE
from codi_training.data.sets import COCO_SET, PERSON, VEHICLE, Picture, rectangles
from codi_training.model.peaks import CELL

COMPOSITE_SHARE = 0.35
# A mosaic's parts have their own scales, so that sizes vary as they do under a low camera.
MOSAIC_SHARE, MOSAIC_ZOOMS = 0.15, (0.4, 5.5)
# A picture that would have to be enlarged by more than this to fill a crop goes into a mosaic.
MAX_FILLING_ZOOM = 1.3
# Few sets have many objects, so their colours are changed to stand in for other kinds.
DISGUISED_SHARE = 0.25
# Any other pool weighs DEFAULT_WEIGHT.
POOL_WEIGHTS = {
    "acpds": 22.0,
    TURNED_LOTS: 7.0,
    "aerial-cars": 6.0,
    COCO_SET: 13.0,
    f"{COCO_SET} {PERSON}": 15.0,
    f"{COCO_SET} {VEHICLE}": 4.0,
    "bumblebees": 0.7,
    "facade-windows": 3.0,
    "motorbikes-cctv": 0.7,
    "mushrooms": 2.5,
    "nanoparticles": 2.2,
    "plant-pots": 0.7,
    "rebar": 2.5,
    "shelf-bottles": 0.7,
    "street-cctv": 2.5,
    "traffic-oblique": 2.5,
}
DEFAULT_WEIGHT = 1.5

Subject = tuple[Picture, str]
"""A picture, and the kind to crop it around."""


class CropSource:
    def __init__(self, pictures: list[Picture], composite_share: float = COMPOSITE_SHARE) -> None:
        self.composite_share = composite_share
        pictures = [picture for picture in pictures if not picture.held_out]
        self.compositor = Compositor(pictures)
        crowds = [
            replace(p, boxes={PERSON: p.crowd}, region=rectangles(p.crowd)) for p in pictures if len(p.crowd)
        ]
        turned = [replace(p, set_name=TURNED_LOTS) for p in pictures if p.set_name == "acpds"]
        self.pools: dict[str, list[Subject]] = defaultdict(list)
        for picture in pictures + crowds + turned:
            for kind, boxes in picture.boxes.items():
                is_apart = picture.set_name == COCO_SET and kind in (PERSON, VEHICLE)
                name = f"{picture.set_name} {kind}" if is_apart else picture.set_name
                # A picture with more objects has more different crops.
                self.pools[name] += [(picture, kind)] * round(min(len(boxes), 16) ** 0.7)
        weights = np.array([POOL_WEIGHTS.get(name, DEFAULT_WEIGHT) for name in self.pools])
        self.shares = weights / weights.sum()

    def crops(self, seed: list[int], count: int) -> Iterator[Crop]:
        rng = np.random.default_rng(seed)
        for _ in range(count // 2):
            pair = self.compositor.pair(rng) if rng.random() < self.composite_share else self._real(rng, 2)
            for crop in pair:
                yield _degraded(crop, rng)

    def single(self, rng: Generator) -> Crop:
        is_composite = rng.random() < self.composite_share
        return _degraded(self.compositor.single(rng) if is_composite else self._real(rng, 1)[0], rng)

    def _real(self, rng: Generator, count: int) -> list[Crop]:
        pool = self.pools[rng.choice(list(self.pools), p=self.shares)]
        return [_real_crop(pool, rng) for _ in range(count)]


def _real_crop(pool: list[Subject], rng: Generator) -> Crop:
    (picture, kind), side = pool[rng.integers(len(pool))], object_side(rng)
    is_too_small = (
        MAX_FILLING_ZOOM * side / np.median(sides(picture.boxes[kind])) * min(picture.size()) < SIDE
    )
    if is_too_small or rng.random() < MOSAIC_SHARE:
        crop = _mosaic([other for other, its_kind in pool if its_kind == kind], kind, side, rng)
    else:
        crop = varied_crop(picture, kind, rng, side)
    if not crop.labels.boxes.keys() & {VEHICLE, PERSON} and rng.random() < DISGUISED_SHARE:
        crop.pixels = (255 - crop.pixels if rng.random() < 0.2 else crop.pixels)[..., rng.permutation(3)]
    return crop


def _mosaic(pictures: list[Picture], kind: str, side: float, rng: Generator) -> Crop:
    """One large part and two small ones. It is labelled for the kinds that all of them are."""
    x, y = CELL * rng.integers([25, 18], [34, 31])
    windows: Array = np.array([[0, 0, x, SIDE], [x, 0, SIDE, y], [x, y, SIDE, SIDE]])
    if rng.random() < 0.5:
        windows[:, ::2] = SIDE - windows[:, ::2][:, ::-1]
    if rng.random() < 0.5:
        windows = windows[:, [1, 0, 3, 2]]
    zooms = [log_uniform(rng, *MOSAIC_ZOOMS) if side < 55 else 1, *np.exp(rng.normal(0, 0.25, 2))]
    parts = [
        varied_crop(
            pictures[rng.integers(len(pictures))], kind, rng, np.clip(side * zoom, MIN_SIDE, MAX_SIDE), window
        )
        for zoom, window in zip(zooms, windows, strict=True)
    ]
    labels = [part.labels for part in parts]
    kinds = sorted(set.intersection(*(set(part.boxes) for part in labels)))
    merged = Labels(
        labels[0].origin,
        {name: np.concatenate([part.boxes[name] for part in labels]) for name in kinds},
        set.union(*(part.shown for part in labels)),
        np.logical_or.reduce([part.known for part in labels]),
    )
    return Crop(np.maximum.reduce([part.pixels for part in parts]), merged)


def _degraded(crop: Crop, rng: Generator) -> Crop:
    return Crop(degrade(crop.pixels, rng, crop.labels.typical_side()), crop.labels)
