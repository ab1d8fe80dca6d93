"""Reads a user's labelled frames, as labelling tools save them, for one kind of object."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from codi_training.data.sets import Picture

# The others are Roboflow's, CVAT's and Label Studio's.
FILE_NAMES = (
    "annotations.json",
    "_annotations.coco.json",
    "train/_annotations.coco.json",
    "annotations/instances_default.json",
    "result.json",
)
KIND = "target"


def read_frames(path: Path, category: str | None) -> list[Picture]:
    """`path` is a COCO file or its folder. A frame without boxes is taken to show none of the kind."""
    file = next(
        (candidate for candidate in [path, *(path / name for name in FILE_NAMES)] if candidate.is_file()),
        None,
    )
    if not file:
        raise SystemExit(f"{path} is neither a COCO file nor a folder with {' or '.join(FILE_NAMES)}")
    try:
        if not isinstance(labels := json.loads(file.read_bytes()), dict):
            raise TypeError("it is not in COCO's format: an object with images and annotations")
        frames = _frames(file.absolute(), labels, category)
        for frame, image in zip(frames, labels["images"], strict=True):
            _check(frame, image)
    except KeyError as error:
        raise SystemExit(f"{file} is not in COCO's format: an entry lacks {error}") from error
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise SystemExit(f"{file}: {error}") from error
    return frames


def _frames(file: Path, labels: dict[str, Any], category: str | None) -> list[Picture]:
    wanted, boxes = _categories(labels, category), defaultdict(list)
    names = {_id(image["id"]): image["file_name"] for image in labels["images"]}
    if len(names) < len(labels["images"]):
        raise ValueError("two of its images have the same id")
    for annotation in labels["annotations"]:
        if _id(annotation.get("category_id")) in wanted:
            if (image := _id(annotation["image_id"])) not in names:
                raise ValueError(f"a box is on image {image}, which it does not list")
            boxes[image].append(_corners(annotation, names[image]))
    frames = [
        Picture(
            path=_find(file, image["file_name"]),
            set_name=KIND,
            boxes={KIND: np.array(boxes[_id(image["id"])], np.float32).reshape(-1, 4)},
            shown={KIND} if boxes[_id(image["id"])] else set(),
            outlines=[],
            region=[np.array(polygon, np.float32).reshape(-1, 2) for polygon in image.get("region") or []]
            or None,
            held_out=False,
        )
        for image in labels["images"]
    ]
    if not any(frame.shown for frame in frames):
        raise ValueError("none of its images has a box")
    path, uses = Counter(frame.path for frame in frames).most_common(1)[0]
    if uses > 1:
        raise ValueError(f"{uses} of its images lead to the same file, {path}")
    return frames


def _corners(annotation: dict[str, Any], image: str) -> list[float]:
    box = f"the box {annotation['bbox']} on {image}"
    if len(annotation["bbox"]) != 4:
        raise ValueError(f"{box} is not four numbers: x, y, width and height")
    x, y, width, height = map(float, annotation["bbox"])
    if min(width, height) < 1:
        raise ValueError(f"{box} has no area: its numbers must be pixels")
    if _id(annotation.get("iscrowd")).lower() in ("1", "true"):
        raise ValueError(f"{box} is around a crowd: each object needs a separate box")
    return [x, y, x + width, y + height]


def _categories(labels: dict[str, Any], wanted: str | None) -> set[str]:
    """The ids of the categories that `wanted` lists between commas, or of the only one in use."""
    names = {_id(entry["id"]): str(entry["name"]).strip() for entry in labels.get("categories", [])}
    used = {
        key: names.get(key, key) for key in (_id(row.get("category_id")) for row in labels["annotations"])
    }
    listed = ", ".join(sorted(set(used.values())))
    if not (wanted and wanted.strip(" ,")):
        if len(used) > 1:
            raise ValueError(f"it labels {listed}: say with --category which to count")
        return set(used)
    asked = {name.strip().casefold() for name in wanted.split(",") if name.strip()}
    if unknown := asked - {name.casefold() for name in used.values()}:
        raise ValueError(f"it has no box of {', '.join(sorted(unknown))}, only of {listed}")
    return {key for key, name in used.items() if name.casefold() in asked}


def _id(value: object) -> str:
    """Tools write one id as 1, 1.0 or "1", even within a file."""
    return str(value).strip().removesuffix(".0")


def _find(file: Path, file_name: str) -> Path:
    name, folder = Path(file_name.strip().replace("\\", "/")), file.parent
    beside = folder.parent / "images"
    folders = [folder / "images", folder, beside, beside / file.stem.removeprefix("instances_")]
    for path in (folder / part for part in (name, name.name) for folder in folders):
        if path.is_file():
            return path
    raise ValueError(f"its image {file_name} is neither beside it nor in an images folder")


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
