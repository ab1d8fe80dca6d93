"""Crops and their backbone features on disk, in shards that are each made from their own seed."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from safetensors.torch import load_file, save_file
from torch import Tensor
from tqdm import tqdm

from codi_training.data.camera import degrade
from codi_training.data.composites import Compositor
from codi_training.data.crops import Crop, Labels, varied_crop
from codi_training.data.sets import Picture
from codi_training.drafts import draft_of
from codi_training.model.backbone import Backbone, BackboneSpec
from codi_training.model.small import Head

SHARD_CROPS = 250
COMPOSITE_SHARE = 0.4
STATISTICS_CROPS = 64
# Standardised features are stored as bytes, in steps of 1 / FEATURE_STEPS.
FEATURE_STEPS = 20
# Any other set weighs DEFAULT_WEIGHT.
SET_WEIGHTS = {
    "acpds": 26.0,
    "aerial-cars": 5.0,
    "coco-multi": 15.0,
    "facade-windows": 3.0,
    "mushrooms": 2.5,
    "rebar": 2.5,
    "shelf-bottles": 0.7,
    "traffic-oblique": 3.5,
}
DEFAULT_WEIGHT = 1.5


class CropSource:
    def __init__(self, pictures: list[Picture], composite_share: float = COMPOSITE_SHARE) -> None:
        self.composite_share = composite_share
        pictures = [picture for picture in pictures if not picture.held_out]
        self.compositor = Compositor(pictures)
        self.sets: dict[str, list[Picture]] = defaultdict(list)
        for picture in pictures:
            if picture.boxes:
                self.sets[picture.set_name].append(picture)
        weights = np.array([SET_WEIGHTS.get(name, DEFAULT_WEIGHT) for name in self.sets])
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
        pictures = self.sets[rng.choice(list(self.sets), p=self.shares)]
        return [varied_crop(pictures[i], rng) for i in rng.integers(len(pictures), size=count)]


def _degraded(crop: Crop, rng: Generator) -> Crop:
    return Crop(degrade(crop.pixels, rng, crop.labels.typical_side()), crop.labels)


def fill(
    folder: Path,
    crops_of: Callable[[list[int], int], Iterator[Crop]],
    shards: range,
    seed: int,
    dtype: torch.dtype,
    start: Head | BackboneSpec,
) -> None:
    """Makes the shards that `folder` lacks, standardised as for `start` if it is a head."""
    folder.mkdir(parents=True, exist_ok=True)
    backbone = Backbone(start.backbone if isinstance(start, Head) else start, dtype)

    def encode(crop: Crop) -> Tensor:
        return backbone(torch.from_numpy(crop.pixels)[None] / 255)[0]

    if not (path := folder / "statistics.safetensors").exists():
        if isinstance(start, Head):
            std, mean = start.feature_std, start.feature_mean
        else:
            sample = torch.stack([encode(crop) for crop in crops_of([seed], STATISTICS_CROPS)])
            std, mean = torch.std_mean(sample, (0, 1, 2))
        save_file({"mean": mean, "std": std}, path)
    mean, std = statistics(folder)

    for shard in shards:
        if (path := folder / f"{shard:04}.labels").exists():
            continue
        features, labels = [], []
        crops = crops_of([seed, 1 + shard], SHARD_CROPS)
        for crop in tqdm(crops, f"shard {shard + 1}/{shards.stop}", SHARD_CROPS, mininterval=5):
            steps = (encode(crop) - mean) * (FEATURE_STEPS / std)
            features.append(steps.round_().clamp_(-127, 127).to(torch.int8).numpy())
            labels.append(crop.labels)
        np.save(path.with_suffix(".npy"), np.stack(features))
        # The labels are written last and atomically: they mark the shard as complete.
        with draft_of(path) as draft:
            draft.write_bytes(pickle.dumps(labels))


def statistics(folder: Path) -> tuple[Tensor, Tensor]:
    """The mean and deviation of each feature channel."""
    tensors = load_file(folder / "statistics.safetensors")
    return tensors["mean"], tensors["std"]


class Cache:
    """The complete shards of a folder, mapped from disk."""

    def __init__(self, folder: Path) -> None:
        paths = sorted(folder.glob("*.labels"))
        if not paths:
            raise SystemExit(f"{folder} has no crops: run the `cache` command first")
        self.statistics = statistics(folder)
        self.labels: list[Labels] = [row for p in paths for row in pickle.loads(p.read_bytes())]
        self.shards = [np.load(path.with_suffix(".npy"), mmap_mode="r") for path in paths]

    def features(self, crops: list[int], dtype: torch.dtype = torch.float32) -> Tensor:
        size = len(self.shards[0])
        steps = np.stack([self.shards[crop // size][crop % size] for crop in crops])
        return torch.from_numpy(steps).to(dtype).div_(FEATURE_STEPS)
