import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

from codi_training import __main__ as command
from codi_training import export, validate
from codi_training.data import cache
from codi_training.data.frames import KIND, read_frames
from codi_training.data.samples import read_set
from codi_training.fine_tune import scored_frames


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


# The label file, the pictures' folder, and what the file calls a picture.
EXPORTS = {
    "Label Studio": ("result.json", "images", "..\\..\\studio\\media\\upload\\1\\{}"),
    "Label Studio, local files": ("result.json", "images/my lot", "/data/local-files/?d=my%20lot/{}"),
    "Label Studio, cloud storage": ("result.json", "images", "https://bucket.example/lot/{}?Expires=1"),
    "CVAT, a task": ("annotations/instances_default.json", "images", "{}"),
    "CVAT, a project": ("annotations/instances_Train.json", "images/Train", "{}"),
    "Roboflow": ("train/_annotations.coco.json", "train", "{}"),
    "FiftyOne": ("train/labels.json", "train/data", "{}"),
}


@pytest.mark.parametrize(("file", "pictures", "name"), EXPORTS.values(), ids=EXPORTS)
def test_both_commands_read_an_export(labelled, codi, tmp_path, file, pictures, name):
    (folder, labels), root = labelled, tmp_path / "export"
    shutil.copytree(folder / "images", root / pictures)
    for image in labels["images"]:
        image["file_name"] = name.format(image["file_name"])
    (root / file).parent.mkdir(exist_ok=True)
    (root / file).write_text(json.dumps(labels))
    assert boxes(root) == boxes(root / file) == boxes(folder)
    assert [sample.path.name for sample in read_set(root)] == ["0.png", "1.png"]
    line = [codi, "eval", root, "--threads=1", "--every=2"]
    assert "1 images, MAE 0.00" in subprocess.run(line, check=True, capture_output=True, text=True).stdout


def test_splits_for_validation_are_kept_back_and_the_others_joined(labelled, capsys):
    folder, labels = labelled
    (folder / "annotations.json").unlink()
    (folder / "annotations").mkdir()

    def save(split, image):
        rows = [row for row in labels["annotations"] if row["image_id"] == image]
        part = labels | {"images": [labels["images"][image]], "annotations": rows}
        (folder / f"annotations/instances_{split}.json").write_text(json.dumps(part))

    save("Validation", 1)
    with pytest.raises(SystemExit, match="no split for training, only Validation"):
        boxes(folder)
    save("day", 0)
    save("night", 2)
    assert list(map(len, boxes(folder))) == [9, 0]
    assert "training on day, night, and not on Validation" in capsys.readouterr().err
    save("Train", 0)
    assert list(map(len, boxes(folder))) == [9]


def test_a_frame_whose_labels_are_incomplete_is_not_taught_as_empty(labelled, capsys):
    folder, labels = labelled
    labels["annotations"].append({"image_id": 0, "category_id": 2, "bbox": [1, 1, 9, 9]})
    for image, complete in zip(labels["images"], (["1"], [2], []), strict=True):
        image["count_category_ids"] = complete
    (folder / "annotations.json").write_text(json.dumps(labels))
    assert [frame.path.name for frame in read_frames(folder, None)] == ["0.png"]
    assert "2 images are left out" in capsys.readouterr().err


def test_what_is_found_on_an_empty_frame_is_an_error(labelled, tmp_path):
    # The last frame shows nine discs, though it has no boxes.
    frames, model = read_frames(labelled[0], None)[:0:-1], export.load(export.BUNDLED)
    scored = [(frame, frame.boxes[KIND]) for frame in scored_frames(frames)]
    predictor = validate.Predictor(model.head, model.rule, 1, tmp_path / "features", torch.float32)
    assert validate.Errors(predictor, scored, [model.threshold]).absolute.tolist() == [[0], [9]]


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


def test_a_named_kind_is_trained_and_the_others_are_dropped(labelled, codi, tmp_path, monkeypatch):
    output = tmp_path / "mine.safetensors"
    monkeypatch.setattr(cache, "SHARD_CROPS", 6)
    monkeypatch.setattr(
        sys, "argv", ["", "fine-tune", str(labelled[0]), str(output), "--steps=2", "--kind= Car"]
    )
    command.main()

    before, after = export.load(export.BUNDLED), export.load(output)
    assert after.head.kinds == list(after.kind_thresholds) == ["car"]
    assert not torch.equal(before.head.kind_probes[0], after.head.kind_probes[0])
    line = [codi, "count", labelled[0] / "images/0.png", f"--model={output}", "--kind"]
    subprocess.run([*line, "car"], check=True)
    refused = subprocess.run([*line, "person"], check=False, capture_output=True, text=True)
    assert refused.returncode and "kinds are car" in refused.stderr
