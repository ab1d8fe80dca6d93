import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

from codi_training import __main__ as command
from codi_training import export
from codi_training.data import cache
from codi_training.data.frames import KIND, read_frames


@pytest.fixture
def labelled(data, tmp_path):
    """Three frames, of which the last has no boxes, and a way to save their labels again."""
    folder = shutil.copytree(data / "discs", tmp_path / "my camera")
    labels = json.loads((folder / "annotations.json").read_text())
    labels["annotations"] = [row for row in labels["annotations"] if row["image_id"] < 2]
    (folder / "annotations.json").write_text(json.dumps(labels))
    return folder, labels


def boxes(path, category=None):
    return [frame.boxes[KIND].tolist() for frame in read_frames(path, category)]


def test_labels_are_read_as_tools_save_them(labelled):
    folder, labels = labelled
    clean = boxes(folder)
    assert list(map(len, clean)) == [9, 9, 0]
    for row in labels["annotations"]:
        row.update(image_id=str(row["image_id"]), category_id=1.0, bbox=[str(value) for value in row["bbox"]])
    for image in labels["images"]:
        image["file_name"] = "C:\\frames\\" + image["file_name"]
    labels["annotations"].append({"image_id": 0, "category_id": 2, "bbox": [1, 1, 9, 9]})
    text = json.dumps(labels, indent=1).replace("\n", "\r\n")
    (folder / "images/_annotations.coco.json").write_text(text, "utf-8-sig")
    assert boxes(folder / "images", " DISCS, ") == clean
    with pytest.raises(SystemExit, match="labels 2, discs: say with --category"):
        boxes(folder / "images")
    with pytest.raises(SystemExit, match="no box of cars"):
        boxes(folder / "images", "cars")


def test_sixteen_bit_frames_keep_their_greys_and_a_cut_one_is_named(labelled):
    path = labelled[0] / "images/0.png"
    grey = np.array(Image.open(path).convert("L"))
    Image.fromarray(grey.astype(np.uint16) * 257).save(path)
    assert (read_frames(labelled[0], None)[0].pixels() == grey[..., None]).all()
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(SystemExit, match=r"0\.png cannot be read"):
        read_frames(labelled[0], None)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda labels: labels.pop("images"), "lacks 'images'"),
        (lambda labels: labels["annotations"].clear(), "none of its images has a box"),
        (lambda labels: labels["annotations"][0].update(bbox=[900, 0, 9, 9]), "outside 0.png"),
        (lambda labels: labels["annotations"][0].update(bbox=[1, 2, 3]), "four numbers"),
        (lambda labels: labels["annotations"][0].update(bbox=[0.1, 0.2, 0.1, 0.1]), "must be pixels"),
        (lambda labels: labels["annotations"][0].update(iscrowd=1), "crowd"),
        (lambda labels: labels["annotations"][0].update(image_id=7), "image 7"),
        (lambda labels: labels["images"][0].update(width=840, height=720), "labelled at 840x720"),
        (lambda labels: labels["images"][1].update(file_name="gone.png"), "gone.png"),
        (lambda labels: labels["images"][1].update(file_name="night/0.png"), "the same file"),
        (lambda labels: labels["images"][2].update(id=0), "the same id"),
        (lambda labels: labels["images"][1].update(file_name="annotations.json"), "cannot identify image"),
    ],
)
def test_mistakes_in_the_labels_are_named(labelled, change, named):
    folder, labels = labelled
    change(labels)
    (folder / "annotations.json").write_text(json.dumps(labels))
    with pytest.raises(SystemExit, match=named):
        boxes(folder)


def test_the_command_writes_a_model_that_codi_counts_with(labelled, codi, tmp_path, monkeypatch):
    output = tmp_path / "mine.safetensors"
    monkeypatch.setattr(cache, "SHARD_CROPS", 6)
    monkeypatch.setattr(sys, "argv", ["", "fine-tune", str(labelled[0]), str(output), "--steps=2"])
    command.main()
    with pytest.raises(SystemExit, match="exists already"):
        command.main()

    before, after = export.load(export.BUNDLED), export.load(output)
    assert not torch.equal(before.head.projection.weight, after.head.projection.weight)
    torch.testing.assert_close(after.finder.state_dict(), before.finder.state_dict())
    line = [codi, "count", "--json", labelled[0] / "images/0.png", f"--model={output}"]
    points = json.loads(subprocess.run(line, check=True, capture_output=True).stdout)["points"]
    centres = np.reshape(boxes(labelled[0])[0], (-1, 2, 2)).mean(1)
    assert len(points) == len(centres)
    assert all(np.hypot(*(centres - [point["x"], point["y"]]).T).min() < 6 for point in points)
