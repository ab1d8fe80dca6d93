"""Reads the training split of FSC147, FSCD-LVIS, MCAC and COCO-format sets, as they are published."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from codi_training.arrays import Array
from codi_training.data.exports import find_picture, id_of, is_complete, is_crowd, training_files

EXEMPLARS = 3
FSC147_LABELS = "annotation_FSC147_384.json"
FSC147_KINDS = "ImageClasses_FSC147.txt"
LVIS_LABELS = "annotations/count_train.json"
UNNAMED = "object"
MCAC_LABELS = "info_with_occ_bbox.json"
MCAC_CROP = 672
# Per cent of an object: past the first it does not count, past the second it is a poor exemplar.
MCAC_HIDDEN, MCAC_CLEAR = 70, 30


@dataclass
class Sample:
    """One kind of object in one picture. Boxes are (x1, y1, x2, y2) rows."""

    path: Path
    points: Array
    boxes: Array
    """Of the objects, as far as they are known."""
    candidates: Array
    """The exemplars are drawn from these."""
    kind: str = UNNAMED
    crop: int | None = None
    """The side of the square in the picture's middle that the labels refer to."""


def read_set(root: Path) -> list[Sample]:
    try:
        if (root / FSC147_LABELS).exists():
            samples = list(_fsc147(root))
        elif (root / LVIS_LABELS).exists():
            samples = list(_lvis(root))
        elif scenes := sorted(root.glob(f"train/*/{MCAC_LABELS}")):
            samples = [sample for labels in scenes for sample in _mcac(labels)]
        elif files := training_files(root):
            samples = [sample for file in files for sample in _coco(file)]
        else:
            raise SystemExit(f"{root} is not an FSC147, FSCD-LVIS, MCAC or COCO-format set")
    except KeyError as error:
        raise SystemExit(f"the labels in {root} lack the key {error}") from error
    if not samples:
        raise SystemExit(f"{root} has no fully labelled training image with {EXEMPLARS} objects of a kind")
    if missing := next((sample.path for sample in samples if not sample.path.is_file()), None):
        raise SystemExit(f"the picture {missing} is missing")
    return samples


def read_json(path: Path) -> Any:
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
        groups[id_of(annotation[key])].append(annotation)
    return groups


def _names(labels: dict[str, Any]) -> dict[Any, str]:
    return {id_of(kind["id"]): kind.get("name", UNNAMED) for kind in labels.get("categories", [])}


def _fsc147(root: Path) -> Iterator[Sample]:
    labels, boxes = read_json(root / FSC147_LABELS), {}
    # Not part of FSC147, and needed only to decide on tiling exactly as the paper does.
    if (path := root / "FSC147bbox_annotation/instances_train.json").exists():
        instances = read_json(path)
        of_image = _by("image_id", instances["annotations"])
        boxes = {image["file_name"]: of_image[id_of(image["id"])] for image in instances["images"]}
    lines = path.read_text("utf-8-sig").splitlines() if (path := root / FSC147_KINDS).exists() else []
    kinds = {words[0]: " ".join(words[1:]) for words in map(str.split, lines) if words}
    for name in read_json(root / "Train_Test_Val_FSC_147.json")["train"]:
        examples = [[*corners[0], *corners[2]] for corners in labels[name]["box_examples_coordinates"]]
        yield Sample(
            root / "images_384_VarV2" / name,
            _rows(labels[name]["points"], 2),
            _corners(boxes.get(name, [])),
            _rows(examples[:EXEMPLARS], 4),
            kinds.get(name, UNNAMED),
        )


def _lvis(root: Path) -> Iterator[Sample]:
    counts, instances = read_json(root / LVIS_LABELS), read_json(root / "annotations/instances_train.json")
    if len(counts["images"]) != len(counts["annotations"]):
        raise SystemExit(f"{root / LVIS_LABELS} has not one annotation for each image")
    of_image, names = _by("image_id", instances["annotations"]), _names(instances)
    ids = {image["file_name"]: id_of(image["id"]) for image in instances["images"]}
    for image, labels in zip(counts["images"], counts["annotations"], strict=True):
        kinds = _by("category_id", of_image[ids.get(image["file_name"])])
        kind, objects = max(kinds.items(), key=lambda item: len(item[1]), default=(None, []))
        examples = _corners([{"bbox": box} for box in labels["boxes"][:EXEMPLARS]])
        path, points = root / "images" / image["file_name"], _rows(labels["points"], 2)
        yield Sample(path, points, _corners(objects), examples, names.get(kind, UNNAMED))


def _mcac(labels: Path) -> Iterator[Sample]:
    for kind in read_json(labels)["countables"]:
        hidden = np.array(kind["occlusions_crop672"])
        order = np.argsort(hidden, kind="stable")[: (hidden < MCAC_HIDDEN).sum()]
        if not len(order):
            continue
        boxes = _rows(kind["bboxes_crop672"], 4)[order][:, [2, 0, 3, 1]]
        centres = _rows([centre[:2] for centre in kind["centers_crop672"]], 2)[order]
        points = np.trunc(centres * [MCAC_CROP, -MCAC_CROP] + [0, MCAC_CROP - 1]).clip(0, MCAC_CROP - 1)
        clear = max(int((hidden < MCAC_CLEAR).sum()), EXEMPLARS)
        yield Sample(labels.with_name("img.png"), points, boxes, boxes[:clear], crop=MCAC_CROP)


def _coco(path: Path) -> Iterator[Sample]:
    labels = read_json(path)
    of_image, names = _by("image_id", labels["annotations"]), _names(labels)
    # Outside a region, objects are unlabelled: they would be learnt as background.
    for image in (image for image in labels["images"] if "region" not in image):
        found = find_picture(path, image["file_name"]) or path.parent / image["file_name"]
        for kind, annotations in _by("category_id", of_image[id_of(image["id"])]).items():
            if (
                is_complete(image, kind)
                and len(annotations) >= EXEMPLARS
                and not any(map(is_crowd, annotations))
            ):
                boxes = _corners(annotations)
                centres = (boxes[:, :2] + boxes[:, 2:]) / 2
                points = [a.get("point", centre) for a, centre in zip(annotations, centres, strict=True)]
                yield Sample(found, _rows(points, 2), boxes, boxes, names.get(kind, UNNAMED))
