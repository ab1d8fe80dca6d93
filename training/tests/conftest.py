import json
import os
from pathlib import Path

import cv2
import numpy as np
import pytest

RADIUS = 18


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Two small sets of drawn discs; "bolts" is a name that is held out."""
    root = tmp_path_factory.mktemp("data")
    rng = np.random.default_rng(0)
    for name in ("discs", "bolts"):
        (root / name / "images").mkdir(parents=True)
        images, annotations = [], []
        for index in range(3):
            pixels = rng.normal(90, 5, (360, 420, 3)).astype(np.uint8)
            for x, y in rng.permutation(np.mgrid[40:400:60, 40:340:60].reshape(2, -1).T)[:9].tolist():
                cv2.circle(pixels, (x, y), RADIUS, (40, 160, 240), -1)
                box = [x - RADIUS, y - RADIUS, 2 * RADIUS, 2 * RADIUS]
                annotations.append({"image_id": index, "category_id": 1, "bbox": box})
            cv2.imwrite(str(root / name / "images" / f"{index}.png"), pixels)
            images.append({"id": index, "file_name": f"{index}.png"})
        labels = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": name}]}
        (root / name / "annotations.json").write_text(json.dumps(labels))
    return root


def path_from(variable):
    if variable not in os.environ:
        pytest.skip(f"{variable} is not set")
    return Path(os.environ[variable])


@pytest.fixture(scope="session")
def fixtures():
    return path_from("CODI_SHARED") / "reference/fixtures"


@pytest.fixture(scope="session")
def codi():
    """The built command."""
    return path_from("CODI_COMMAND")
