"""Finds the label files and the pictures of a COCO-format export, by the same rules as `codi eval`."""

import os
import re
import sys
from pathlib import Path
from typing import Any
from urllib.parse import unquote

# The others are Roboflow's, Label Studio's and FiftyOne's.
FILE_NAMES = ("annotations.json", "_annotations.coco.json", "result.json", "labels.json")
SPLIT_PREFIX = "instances_"
PURPOSES = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}


def training_files(root: Path) -> list[Path]:
    """`root` itself, or its training splits, or else those that are not for validation or test."""
    splits = _splits(root)
    names = [name for name in splits if _purpose(name) == "train"] or [
        name for name in splits if _purpose(name) not in ("val", "test")
    ]
    if splits and not names:
        raise SystemExit(
            f"{root} has no split for training, only {', '.join(splits)}: name a split's file to train on it"
        )
    if others := [name for name in splits if name not in names]:
        print(f"{root}: training on {', '.join(names)}, and not on {', '.join(others)}", file=sys.stderr)
    return [splits[name] for name in names]


def _splits(root: Path) -> dict[str, Path]:
    if file := root if root.is_file() else _file_in(root):
        return {"": file}
    in_folders = {folder.name: file for folder in sorted(root.glob("*")) if (file := _file_in(folder))}
    named = sorted(root.glob(f"annotations/{SPLIT_PREFIX}*.json"))
    return in_folders | {file.stem.removeprefix(SPLIT_PREFIX): file for file in named}


def _file_in(folder: Path) -> Path | None:
    return next((folder / name for name in FILE_NAMES if (folder / name).is_file()), None)


def _purpose(split: str) -> str:
    """Gives "val" for COCO's val2017, Roboflow's valid and CVAT's Validation."""
    word = re.split("[^a-z]", split.strip().lower())[0]
    return PURPOSES.get(word, word)


def find_picture(file: Path, file_name: str) -> Path | None:
    """Tools write the path or address that a picture had where it was labelled: its longest end is taken."""
    beside = file.absolute().parent
    folders = [beside / "images", beside, beside / "data", beside / "../images"]
    if file.stem.startswith(SPLIT_PREFIX):
        split = file.stem.removeprefix(SPLIT_PREFIX)
        folders[:0] = [beside / ".." / split, beside / "../images" / split]
    name = file_name.strip().replace("\\", "/")
    # Label Studio serves local files as /data/local-files/?d=PATH.
    for spelling in (name, unquote(name.replace("?d=", "/").partition("?")[0])):
        parts = spelling.split("/")
        for end in ("/".join(parts[start:]) for start in range(len(parts))):
            if path := next((folder / end for folder in folders if os.path.isfile(folder / end)), None):
                return path.resolve()
    return None


def id_of(value: object) -> str:
    """Tools write one id as 1, 1.0 or "1", even within a file."""
    return str(value).strip().removesuffix(".0")


def is_crowd(annotation: dict[str, Any]) -> bool:
    return id_of(annotation.get("iscrowd")).lower() in ("1", "true")


def is_complete(image: dict[str, Any], category: str) -> bool:
    """Whether each object of the category with this id has a box on `image`."""
    complete = image.get("count_category_ids")
    return complete is None or category in map(id_of, complete)
