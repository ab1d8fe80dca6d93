"""Reads the training split of FSC147, MCAC and COCO-format sets, as they are published."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from codi_training.data.sets import Array

EXEMPLARS = 3
FSC147_LABELS = "annotation_FSC147_384.json"
MCAC_LABELS = "info_with_occ_bbox.json"
MCAC_CROP = 672
# Per cent of an object: past the first it does not count, past the second it is a poor exemplar.
MCAC_HIDDEN, MCAC_CLEAR = 70, 30
COCO_LABELS = ("annotations.json", "train/_annotations.coco.json", "annotations/instances_train*.json")


@dataclass
class Sample:
    """One kind of object in one picture. Boxes are (x1, y1, x2, y2) rows."""

    path: Path
    points: Array
    boxes: Array
    """Of the objects, as far as they are known."""
    candidates: Array
    """The exemplars are drawn from these."""
    crop: int | None = None
    """The side of the square in the picture's middle that the labels refer to."""


def read_set(root: Path) -> list[Sample]:
    coco = [root] if root.is_file() else [path for name in COCO_LABELS for path in sorted(root.glob(name))]
    try:
        if (root / FSC147_LABELS).exists():
            samples = list(_fsc147(root))
        elif scenes := sorted(root.glob(f"train/*/{MCAC_LABELS}")):
            samples = [sample for labels in scenes for sample in _mcac(labels)]
        elif coco:
            samples = list(_coco(coco[0]))
        else:
            raise SystemExit(f"{root} is not an FSC147, MCAC or COCO-format set")
    except KeyError as error:
        raise SystemExit(f"the labels in {root} lack the key {error}") from error
    if not samples:
        raise SystemExit(f"{root} has no fully labelled training image with {EXEMPLARS} objects of a kind")
    if missing := next((sample.path for sample in samples if not sample.path.is_file()), None):
        raise SystemExit(f"the picture {missing} is missing")
    return samples


def _json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise SystemExit(f"cannot read {path}: {error}") from error


def _rows(values: Any, width: int) -> Array:
    return np.array(values, np.float64).reshape(-1, width)


def _corners(annotations: list[dict[str, Any]]) -> Array:
    boxes = _rows([annotation["bbox"] for annotation in annotations], 4)
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def _by(key: str, annotations: list[dict[str, Any]]) -> dict[Any, list[dict[str, Any]]]:
    groups = defaultdict(list)
    for annotation in annotations:
        groups[annotation[key]].append(annotation)
    return groups


def _fsc147(root: Path) -> Iterator[Sample]:
    labels, boxes = _json(root / FSC147_LABELS), {}
    # Not part of FSC147, and needed only to decide on tiling exactly as the paper does.
    if (path := root / "FSC147bbox_annotation/instances_train.json").exists():
        instances = _json(path)
        of_image = _by("image_id", instances["annotations"])
        boxes = {image["file_name"]: of_image[image["id"]] for image in instances["images"]}
    for name in _json(root / "Train_Test_Val_FSC_147.json")["train"]:
        examples = [[*corners[0], *corners[2]] for corners in labels[name]["box_examples_coordinates"]]
        yield Sample(
            root / "images_384_VarV2" / name,
            _rows(labels[name]["points"], 2),
            _corners(boxes.get(name, [])),
            _rows(examples[:EXEMPLARS], 4),
        )


def _mcac(labels: Path) -> Iterator[Sample]:
    for kind in _json(labels)["countables"]:
        hidden = np.array(kind["occlusions_crop672"])
        order = np.argsort(hidden, kind="stable")[: (hidden < MCAC_HIDDEN).sum()]
        if not len(order):
            continue
        boxes = _rows(kind["bboxes_crop672"], 4)[order][:, [2, 0, 3, 1]]
        centres = _rows([centre[:2] for centre in kind["centers_crop672"]], 2)[order]
        points = np.trunc(centres * [MCAC_CROP, -MCAC_CROP] + [0, MCAC_CROP - 1]).clip(0, MCAC_CROP - 1)
        clear = max(int((hidden < MCAC_CLEAR).sum()), EXEMPLARS)
        yield Sample(labels.with_name("img.png"), points, boxes, boxes[:clear], MCAC_CROP)


def _coco(path: Path) -> Iterator[Sample]:
    labels, split = _json(path), path.stem.removeprefix("instances_")
    beside, above = path.parent, path.parent.parent
    folders = [beside / "images", beside, above / split, above / "images" / split, above / "images"]
    of_image = _by("image_id", labels["annotations"])
    # Outside a region, objects are unlabelled: they would be learnt as background.
    for image in (image for image in labels["images"] if "region" not in image):
        paths = [folder / image["file_name"].replace("\\", "/") for folder in folders]
        for kind, annotations in _by("category_id", of_image[image["id"]]).items():
            complete = kind in image.get("count_category_ids", [kind])
            if complete and len(annotations) >= EXEMPLARS and not any(a.get("iscrowd") for a in annotations):
                boxes = _corners(annotations)
                centres = (boxes[:, :2] + boxes[:, 2:]) / 2
                points = [a.get("point", centre) for a, centre in zip(annotations, centres, strict=True)]
                yield Sample(next(filter(Path.is_file, paths), paths[0]), _rows(points, 2), boxes, boxes)
