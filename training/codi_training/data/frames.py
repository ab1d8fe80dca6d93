"""Reads a user's labelled frames, as labelling tools save them, for one kind of object."""

import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from codi_training.data.exports import find_picture, id_of, is_complete, is_crowd, training_files
from codi_training.data.sets import Picture

KIND = "target"


def read_frames(path: Path, category: str | None) -> list[Picture]:
    """`path` is a COCO file or an export's folder. A frame without boxes shows none of the kind."""
    if not (files := training_files(path)):
        raise SystemExit(f"{path} is neither a COCO file nor the folder of an export in COCO's format")
    splits = {}
    for file in files:
        with _errors_of(file):
            splits[file] = _labels(file)
    with _errors_of(path):
        names = _wanted_names(list(splits.values()), category)
    frames = []
    for file, labels in splits.items():
        with _errors_of(file):
            frames += _frames(file, labels, names)
    with _errors_of(path):
        if not any(frame.shown for frame in frames):
            raise ValueError("none of its images has a box")
        picture, uses = Counter(frame.path for frame in frames).most_common(1)[0]
        if uses > 1:
            raise ValueError(f"{uses} of its images lead to the same file, {picture}")
    return frames


@contextmanager
def _errors_of(path: Path) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise SystemExit(f"{path} is not in COCO's format: an entry lacks {error}") from error
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise SystemExit(f"{path}: {error}") from error


@dataclass
class _Labels:
    images: dict[str, dict[str, Any]]
    """By id."""
    annotations: list[dict[str, Any]]
    names: dict[str, str]
    """Of the categories, by id."""

    def used(self) -> set[str]:
        """The names of the categories that have a box on an image where their labels are complete."""
        pairs = {(id_of(row["image_id"]), id_of(row.get("category_id"))) for row in self.annotations}
        return {self.names[key] for image, key in pairs if is_complete(self.images.get(image, {}), key)}


def _labels(file: Path) -> _Labels:
    if file.suffix.lower() == ".zip":
        raise ValueError("unpack it, and name its folder")
    if not isinstance(labels := json.loads(file.read_bytes()), dict):
        raise TypeError("it is not in COCO's format: an object with images and annotations")
    images = {id_of(image["id"]): image for image in labels["images"]}
    if len(images) < len(labels["images"]):
        raise ValueError("two of its images have the same id")
    names = {key: key for key in (id_of(row.get("category_id")) for row in labels["annotations"])}
    for entry in labels.get("categories", []):
        names[id_of(entry["id"])] = str(entry.get("name", entry["id"])).strip()
    return _Labels(images, labels["annotations"], names)


def _wanted_names(splits: list[_Labels], wanted: str | None) -> set[str]:
    """The categories that `wanted` lists between commas, or the only one in use."""
    used = {name for labels in splits for name in labels.used()}
    listed = ", ".join(sorted(used))
    if not (asked := {name.strip().casefold() for name in (wanted or "").split(",") if name.strip()}):
        if len(used) > 1:
            raise ValueError(f"it labels {listed}: say with --category which to count")
        return used
    if unknown := asked - {name.casefold() for name in used}:
        raise ValueError(f"it has no box of {', '.join(sorted(unknown))}, only of {listed}")
    return {name for name in used if name.casefold() in asked}


def _frames(file: Path, labels: _Labels, names: set[str]) -> list[Picture]:
    wanted, boxes = {key for key, name in labels.names.items() if name in names}, defaultdict(list)
    # Elsewhere the unlabelled objects would be learnt as background.
    complete = {
        key: image
        for key, image in labels.images.items()
        if all(is_complete(image, category) for category in wanted)
    }
    for annotation in labels.annotations:
        if id_of(annotation.get("category_id")) in wanted:
            if (key := id_of(annotation["image_id"])) not in labels.images:
                raise ValueError(f"a box is on image {key}, which it does not list")
            if key in complete:
                boxes[key].append(_corners(annotation, complete[key]["file_name"]))
    if left_out := len(labels.images) - len(complete):
        print(f"{file}: {left_out} images are left out by their count_category_ids", file=sys.stderr)
    return [_frame(file, image, boxes[key]) for key, image in complete.items()]


def _frame(file: Path, image: dict[str, Any], boxes: list[list[float]]) -> Picture:
    if not (path := find_picture(file, image["file_name"])):
        raise ValueError(f"its image {image['file_name']} is neither beside it nor in an images folder")
    frame = Picture(
        path=path,
        set_name=KIND,
        boxes={KIND: np.array(boxes, np.float32).reshape(-1, 4)},
        shown={KIND} if boxes else set(),
        outlines=[],
        region=[np.array(polygon, np.float32).reshape(-1, 2) for polygon in image.get("region") or []]
        or None,
        held_out=False,
    )
    _check(frame, image)
    return frame


def _corners(annotation: dict[str, Any], image: str) -> list[float]:
    box = f"the box {annotation['bbox']} on {image}"
    if len(annotation["bbox"]) != 4:
        raise ValueError(f"{box} is not four numbers: x, y, width and height")
    x, y, width, height = map(float, annotation["bbox"])
    if min(width, height) < 1:
        raise ValueError(f"{box} has no area: its numbers must be pixels")
    if is_crowd(annotation):
        raise ValueError(f"{box} is around a crowd: each object needs a separate box")
    return [x, y, x + width, y + height]


def _check(frame: Picture, image: dict[str, Any]) -> None:
    try:
        size, boxes = frame.pixels().shape[1::-1], frame.boxes[KIND]
    except OSError as error:
        raise ValueError(f"{frame.path.name} cannot be read: {error}") from error
    stated = tuple(
        round(float(image.get(key) or actual)) for key, actual in zip(("width", "height"), size, strict=True)
    )
    if stated != size:
        raise ValueError(
            f"{frame.path.name} is {size[0]}x{size[1]}, with any EXIF rotation applied, "
            f"but was labelled at {stated[0]}x{stated[1]}"
        )
    if not (np.isfinite(boxes).all() and (boxes[:, :2] < size).all() and (boxes[:, 2:] > 0).all()):
        raise ValueError(f"a box lies outside {frame.path.name}, which is {size[0]}x{size[1]}")
