"""Crops and their backbone features on disk, in shards that are each made from their own seed."""

import pickle
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from tqdm import tqdm

from codi_training.arrays import Array
from codi_training.data.crops import Crop, Labels
from codi_training.data.sets import BUILT_IN_KINDS
from codi_training.drafts import draft_of
from codi_training.model.backbone import Backbone, BackboneSpec, Encoder
from codi_training.model.small import Head

SHARD_CROPS = 250
STATISTICS_CROPS = 64
MIN_KIND_CROPS = 50
# Standardised features are stored as bytes, in steps of 1 / FEATURE_STEPS.
FEATURE_STEPS = 20


def fill(
    folder: Path,
    crops_of: Callable[[list[int], int], Iterator[Crop]],
    shards: range,
    seed: int,
    dtype: torch.dtype,
    start: Head | BackboneSpec,
    encoder: Encoder | None = None,
) -> None:
    """Makes the shards that `folder` lacks, standardised as for `start` if it is a head."""
    folder.mkdir(parents=True, exist_ok=True)
    backbone = encoder or Backbone(start.backbone if isinstance(start, Head) else start, dtype)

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

    def built_in_kinds(self) -> list[str]:
        """Those that it has enough crops to teach."""
        counts = Counter(kind for row in self.labels for kind, boxes in row.boxes.items() if len(boxes))
        return [name for name, kind in BUILT_IN_KINDS.items() if counts[kind] >= MIN_KIND_CROPS]

    def steps(self, crop: int) -> Array:
        """A crop's features as they are stored."""
        shard, row = divmod(crop, len(self.shards[0]))
        return np.asarray(self.shards[shard][row])

    def features(self, crops: list[int], dtype: torch.dtype = torch.float32) -> Tensor:
        return torch.from_numpy(np.stack(list(map(self.steps, crops)))).to(dtype).div_(FEATURE_STEPS)
