"""Reads COCO-format training sets and splits them for validation."""

import json
import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from codi_training.arrays import Array

VEHICLE, PERSON = "vehicle", "person"
# The names that users give, and the kinds that they stand for.
BUILT_IN_KINDS = {"car": VEHICLE, "person": PERSON}
HOT_PIXELS = 1e-5
HELD_OUT_SETS = frozenset({"bolts", "grape-berries", "wheat-heads"})
HELD_OUT_SCENES = 0.07
NEIGHBOURING_FILES = 6
# Its labels are incomplete, so it only gives cut-outs and backgrounds.
CUT_OUT_SET = "coco-masks"
# Kinds that a set shows without labelling them: it cannot serve as a picture that lacks them.
STREET = {"window", "balcony-fence", "traffic light", "motorcycle", "bench", PERSON}
UNLABELLED_KINDS = {
    "acpds": STREET,
    "aerial-cars": {"window", PERSON},
    "bumblebees": {"insect"},
    "cartons": {PERSON},
    "climbing-holds": {PERSON},
    "coco-masks": {"window", "balcony-fence", PERSON},
    "coco-multi": {"window", "balcony-fence", "tomato", "carton"},
    "facade-windows": {VEHICLE, PERSON, "potted plant", "traffic light"},
    "motorbikes-cctv": STREET,
    "rebar": {VEHICLE, PERSON},
    "screws-washers": {"bottle"},
    "sticky-trap-insects": {"bumblebee"},
    "street-cctv": STREET,
    "traffic-cones": {VEHICLE, PERSON},
    "traffic-oblique": STREET,
}
SYNONYMS = dict.fromkeys(["car", "car or van", "truck", "bus"], VEHICLE) | {
    "bottle or can": "bottle",
    "motorbike": "motorcycle",
    "plant pot": "potted plant",
}
# This set boxes every vehicle and person, unless a picture has so many that the rest may be a crowd.
COCO_SET, MIN_CROWD = "coco-multi", 12


@dataclass
class Picture:
    path: Path
    set_name: str
    boxes: dict[str, Array]
    """(x1, y1, x2, y2) rows for each kind whose labels are complete."""
    shown: set[str]
    """Every kind that may be visible."""
    outlines: list[tuple[str, Array]]
    region: list[Array] | None
    """Polygons outside which objects are unlabelled."""
    held_out: bool
    crowd: Array = field(default_factory=lambda: np.zeros((0, 4), np.float32))
    """People among whom others may be unlabelled."""

    @property
    def name(self) -> str:
        return f"{self.set_name}/{self.path.name}"

    def size(self) -> tuple[int, int]:
        with Image.open(self.path) as image:
            is_turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
            return (image.height, image.width) if is_turned else image.size

    def pixels(self) -> Array:
        return read_pixels(self.path)


def rectangles(boxes: Array) -> list[Array]:
    """Boxes as polygons."""
    return list(boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 4, 2))


def read_pixels(path: Path) -> Array:
    """Upright RGB bytes."""
    with Image.open(path) as image:
        upright = ImageOps.exif_transpose(image)
    if upright.mode.startswith("I"):
        # As the library reads them: by the bits in use, and transparency on grey.
        levels = np.array(upright)
        bits = next((depth for depth in (8, 10, 12, 14) if (levels >> depth > 0).mean() <= HOT_PIXELS), 16)
        upright = Image.fromarray((levels >> bits - 8).clip(0, 255).astype(np.uint8))
    elif upright.has_transparency_data:
        upright = Image.alpha_composite(Image.new("RGBA", upright.size, "grey"), upright.convert("RGBA"))
    return np.array(upright.convert("RGB"))


def read_sets(root: Path, without: frozenset[str] = frozenset()) -> list[Picture]:
    """Every picture of the sets that are folders of `root`, less those named in `without`."""
    folders = {path.parent.name: path.parent for path in sorted(root.glob("*/annotations.json"))}
    if not folders:
        raise SystemExit(f"{root} has no folder with an annotations.json")
    if unknown := without - folders.keys():
        raise SystemExit(f"{root} has no set named {', '.join(sorted(unknown))}")
    return [p for name, folder in folders.items() if name not in without for p in read_set(folder)]


def read_set(folder: Path) -> list[Picture]:
    labels = json.loads((folder / "annotations.json").read_bytes())
    kinds = {entry["id"]: _kind(folder.name, entry["name"]) for entry in labels["categories"]}
    annotations = defaultdict(list)
    for annotation in labels["annotations"]:
        annotations[annotation["image_id"]].append(annotation)
    images = sorted(labels["images"], key=lambda image: image["file_name"])
    if {image.get("scene") for image in images} == {images[0].get("scene", "")}:
        # One scene name for a whole set says nothing; neighbouring files are the near duplicates.
        for index, image in enumerate(images):
            image["scene"] = index // NEIGHBOURING_FILES
    return [_picture(folder, image, annotations[image["id"]], kinds) for image in images]


def _kind(set_name: str, category: str) -> str:
    return "chess piece" if set_name == "chess-pieces" else SYNONYMS.get(category, category)


def _picture(
    folder: Path, image: dict[str, Any], annotations: list[dict[str, Any]], kinds: dict[int, str]
) -> Picture:
    boxes = defaultdict(list)
    outlines = []
    for annotation in annotations:
        kind = kinds[annotation["category_id"]]
        x, y, width, height = annotation["bbox"]
        boxes[kind].append([x, y, x + width, y + height])
        if len(polygons := annotation.get("segmentation", [])) == 1:
            outlines.append((kind, np.array(polygons[0], np.float32).reshape(-1, 2)))
    countable = {kinds[index] for index in image.get("count_category_ids", kinds)}
    if folder.name == COCO_SET:
        countable |= {kind for kind in (VEHICLE, PERSON) if len(boxes.get(kind, [])) < MIN_CROWD}
    scene = image.get("scene", image.get("video", image["file_name"]))
    draw = zlib.crc32(f"{folder.name}/{scene}".encode()) / 2**32
    return Picture(
        path=folder / "images" / image["file_name"],
        set_name=folder.name,
        boxes={
            kind: np.array(rows, np.float32)
            for kind, rows in boxes.items()
            if kind in countable and folder.name != CUT_OUT_SET
        },
        shown=set(boxes) | UNLABELLED_KINDS.get(folder.name, set()),
        outlines=outlines,
        crowd=np.array(boxes.get(PERSON, []) if PERSON not in countable else [], np.float32).reshape(-1, 4),
        region=[np.array(p, np.float32) for p in image["region"]] if "region" in image else None,
        held_out=folder.name in HELD_OUT_SETS or draw < HELD_OUT_SCENES,
    )
