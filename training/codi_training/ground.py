"""Fits the ground probe: a linear map from backbone features to 1 on bare paving and 0 on objects."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from tqdm import tqdm

from codi_training.arrays import Array, sides
from codi_training.data.camera import degrade
from codi_training.data.sets import Picture
from codi_training.export import write_weights
from codi_training.model.backbone import PATCH, Backbone
from codi_training.model.pooling import box_weights, zoomed
from codi_training.model.small import Head

CROP_PATCHES = 20
OBJECT_SIDES = (28.0, 56.0)
CROPS_PER_SET = 6
CROPS_WITH_SPACES = 200
MAX_BOXES_PER_CROP = 12
# The middle of a box, as the library pools it.
ZOOM = 0.7
# A space counts as bare ground if the boxes of cars cover at most this share of its own.
MAX_COVER = 0.3
RIDGE = 2.0


def objects(picture: Picture) -> Array:
    return np.concatenate([np.zeros((0, 4), np.float32), *picture.boxes.values()])


def empty_spaces(picture: Picture) -> Array:
    spaces = np.array([[*polygon.min(0), *polygon.max(0)] for polygon in picture.region or []]).reshape(-1, 4)
    cars = objects(picture)
    overlaps = np.minimum(spaces[:, None, 2:], cars[:, 2:]) - np.maximum(spaces[:, None, :2], cars[:, :2])
    empty: Array = spaces[overlaps.clip(0).prod(2).sum(1) <= MAX_COVER * sides(spaces) ** 2]
    return empty


def centres(pictures: list[Picture], rng: Generator) -> Iterator[tuple[Picture, Array]]:
    """Pictures, each with the box to crop around: objects of every set, and empty spaces."""
    by_set = defaultdict(list)
    for picture in pictures:
        if len(objects(picture)):
            by_set[picture.set_name].append(picture)
    for members in by_set.values():
        # A larger set has more kinds, or more conditions.
        for index in rng.integers(len(members), size=CROPS_PER_SET + len(members) // 12):
            yield members[index], rng.choice(objects(members[index]))
    if not (lots := [picture for picture in pictures if len(empty_spaces(picture))]):
        raise SystemExit("no set has an empty parking space: a `region` polygon with no box on it")
    for index in np.resize(rng.permutation(len(lots)), min(CROPS_WITH_SPACES, 2 * len(lots))):
        yield lots[index], rng.choice(empty_spaces(lots[index]))


def pooled(picture: Picture, centre: Array, backbone: Backbone, head: Head, rng: Generator) -> list[Tensor]:
    """The mean features of the objects and of the empty spaces in a crop around `centre`."""
    side, object_side = CROP_PATCHES * PATCH, rng.uniform(*OBJECT_SIDES)
    pixels = picture.pixels()
    scale = object_side / max(float(sides(centre[None])[0]), 8.0)
    length = min(round(side / scale), *pixels.shape[:2])
    corner = (centre[:2] + centre[2:] - length) / 2 + rng.uniform(-0.25, 0.25, 2) * length
    x, y = corner.clip(0, np.array(pixels.shape[1::-1]) - length).astype(int)
    method = cv2.INTER_AREA if length > side else cv2.INTER_LINEAR
    crop = cv2.resize(pixels[y : y + length, x : x + length], (side, side), interpolation=method)
    if rng.random() < 0.5:
        crop = degrade(crop, rng, object_side)
    features = head.standardise(backbone(torch.from_numpy(crop)[None] / 255))[0].flatten(0, 1)

    def means(boxes: Array) -> Tensor:
        boxes = zoomed((boxes - [x, y, x, y]) * CROP_PATCHES / length, ZOOM)
        boxes = boxes[(boxes >= 0).all(1) & (boxes <= CROP_PATCHES).all(1) & (sides(boxes) >= 1)]
        if not len(boxes):
            return features[:0]
        weights = box_weights(rng.permutation(boxes)[:MAX_BOXES_PER_CROP], CROP_PATCHES, CROP_PATCHES)
        return weights @ features / weights.sum(1, keepdim=True)

    return [means(objects(picture)), means(empty_spaces(picture))]


def regress(on_objects: Tensor, on_ground: Tensor) -> tuple[Tensor, Tensor]:
    """Fisher's discriminant with a ridge, scaled so that the two means are 0 and 1."""
    covariance = (on_objects.T.cov() + on_ground.T.cov()) / 2
    difference = on_ground.mean(0) - on_objects.mean(0)
    weight = torch.linalg.solve(covariance + RIDGE * torch.eye(len(covariance)), difference)
    weight /= weight @ difference
    return weight, -weight @ on_objects.mean(0)


@torch.no_grad()
def fit(pictures: list[Picture], head: Head, output: Path, seed: int, dtype: torch.dtype) -> str:
    """Writes the probe for features that no head has standardised, and describes its held-out values."""
    rng, backbone = np.random.default_rng(seed), Backbone(head.backbone, dtype)
    splits: dict[bool, list[list[Tensor]]] = {False: [], True: []}
    for picture, centre in tqdm(list(centres(pictures, rng)), "cropping", mininterval=20):
        splits[picture.held_out].append(pooled(picture, centre, backbone, head, rng))
    weight, bias = regress(*map(torch.cat, zip(*splits[False], strict=True)))
    raw = weight / head.feature_std
    tensors = {"weight": raw[None], "bias": (bias - raw @ head.feature_mean)[None]}
    write_weights(tensors, {"format": "codi-ground", "version": 1, "backbone": asdict(head.backbone)}, output)
    held_out = [torch.cat(part) @ weight + bias > 0.5 for part in zip(*splits[True], strict=True)]
    names = ("objects", "empty spaces")
    shares = (
        f"{int(ground.sum())} of {len(ground)} {name}" for ground, name in zip(held_out, names, strict=False)
    )
    return f"held out, and taken for ground: {', '.join(shares)}"
