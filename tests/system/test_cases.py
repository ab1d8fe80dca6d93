"""Inputs that have gone wrong in other tools: each gives the right number, or none."""

import json
import os
import shlex
import subprocess
from collections import Counter
from pathlib import Path

import pytest

ON_LOT = "--scene-file lot.toml"
BOXES = "97,34,40,84;329,34,40,84"
ONE_OFF = pytest.mark.xfail(reason="the bundled model is one car off")


@pytest.fixture
def count(codi):
    """The results and the messages of `codi count` in a case's folder."""
    if "CODI_SHARED" not in os.environ:
        pytest.skip("CODI_SHARED is not set")

    def run(case, line):
        folder = Path(os.environ["CODI_SHARED"], "cases", case)
        command = [codi, "count", "--json", *shlex.split(line)]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
        return [json.loads(line) for line in done.stdout.splitlines()], done.stderr

    return run


@pytest.mark.parametrize(
    ("case", "line", "recovers"),
    [
        ("green-frames", "green.mp4", True),
        ("smeared-frames", "smear.mp4", True),
        ("cut-jpeg-frames", "cut.mjpg", True),
        ("damaged-keyframe", "lost1.h264 --inference-period 1s", True),
        ("corrupt-stream", "corrupt.ts", False),
    ],
)
def test_a_corrupt_stream_frees_no_space(count, case, line, recovers):
    results, _ = count(case, f"{line} {ON_LOT}")
    assert {(result["count"], result.get("free")) for result in results} <= {(14, 6), (None, None)}
    assert {zone["free"] for result in results for zone in result["zones"]} <= {3, None}
    assert not any("departures" in result for result in results)
    assert results[-1].get("free") == (6 if recovers else None)


@pytest.mark.parametrize(
    ("case", "line", "reason"),
    [
        ("night-glare", f"night.jpg {ON_LOT}", "blind"),
        ("night-fog", "u22-irfog.jpg --scene-file u40.toml", "blind"),
        ("spider-web", f"lot-web.jpg {ON_LOT}", "blind"),
        ("camera-turned", f"lot-shift25.jpg {ON_LOT}", "moved"),
    ],
)
def test_a_picture_that_cannot_be_counted_is_unknown(count, case, line, reason):
    [result], _ = count(case, line)
    assert result["unknown"] == reason
    assert {zone["free"] for zone in result["zones"]} == {None}


@pytest.mark.parametrize(
    ("case", "line", "cars", "free"),
    [
        ("night-lit", f"night.jpg {ON_LOT}", 0, 6),
        ("camera-nudged", "u22-shift2.jpg --scene-file u40.toml", 22, 18),
        pytest.param("oblique-spaces", "GOPR6593.jpg --scene-file GOPR6593.toml", 32, 11, marks=ONE_OFF),
        ("near-and-far", "near4.jpg", 11, None),
        pytest.param("night-infrared", "u22-ir.jpg --scene-file u40.toml", 22, 18, marks=ONE_OFF),
        ("substream-4x3", "u22-640x480.jpg --scene-file u40.toml", 22, 18),
        ("nested-zones", "lot.jpg --scene-file nested.toml", 14, 6),
        ("zone-over-spaces", "lot.jpg --scene-file nested3.toml", 14, 6),
        ("rows-and-spaces", f"evening.jpg {ON_LOT}", 10, 31),
        ("parking-file-extra-entry", "lot.jpg --scene-file extra.toml", 14, 6),
        ("parking-file-space-outside", "lot.jpg --scene-file off.toml", 14, 6),
    ],
)
def test_a_picture_that_can_be_counted_is_right(count, case, line, cars, free):
    [result], _ = count(case, line)
    assert (result["count"], result.get("free")) == (cars, free)


def test_a_crop_gives_the_spaces_that_it_shows(count):
    [result], _ = count("cropped-view", "crop43.png --scene-file spaces.toml")
    spaces = "".join({0: "#", 1: ".", None: "?"}[zone["free"]] for zone in result["zones"])
    assert spaces == "?##.##.#.??.###.#.#?"


def test_a_green_first_frame_gives_no_exemplars(count):
    results, _ = count("green-first-frame", f"greenstart.mp4 --exemplars '{BOXES}'")
    assert [result["count"] for result in results] == [None, 14, 14, 14]


@pytest.mark.parametrize("movement", ["crop=1280:684:0:36,pad=1280:720", "crop=1152:648,scale=1280:720"])
def test_a_full_lot_is_followed_although_its_cars_hide_most_landmarks(count, tmp_path, movement):
    root = Path(os.environ["CODI_SHARED"], "data/eval/pucpr")
    labels = json.loads((root / "annotations.json").read_text())
    cars = Counter(annotation["image_id"] for annotation in labels["annotations"])
    image = max(labels["images"], key=lambda image: cars[image["id"]])
    (tmp_path / "spaces.json").write_text(json.dumps([{"points": space} for space in image["region"]]))
    (tmp_path / "lot.toml").write_text(
        f"version = 1\nexemplar-image = '{root / image['exemplar_image']}'\nparking-json = 'spaces.json'\n"
        f"[[class]]\nname = 'car'\nexemplars = {image['exemplars']}\n"
    )
    still, moved = root / "images" / image["file_name"], tmp_path / "moved.png"
    subprocess.run(["ffmpeg", "-v", "error", "-i", still, "-vf", movement, moved], check=True)
    results, _ = count(".", f"{still} {moved} --scene-file {tmp_path / 'lot.toml'}")
    pairs = zip(*([zone["free"] for zone in result["zones"]] for result in results), strict=True)
    known = [(before, after) for before, after in pairs if after is not None]
    assert len(known) >= 90
    assert abs(sum(before - after for before, after in known)) <= 1


@pytest.mark.parametrize("subject", ["exemplars = '230,129,54,43'", "kind = 'car'"])
def test_a_near_car_is_one_object_and_no_cover(count, tmp_path, subject):
    clips = Path(os.environ["CODI_SHARED"], "data/clips")
    frames = [
        "-vf",
        r"select=eq(n\,40)+eq(n\,144)+eq(n\,206)",
        "-fps_mode",
        "passthrough",
        tmp_path / "%d.png",
    ]
    subprocess.run(["ffmpeg", "-v", "error", "-i", clips / "street.mp4", *frames], check=True)
    (tmp_path / "road.toml").write_text(
        f"version = 1\nexemplar-image = '{clips}/street.jpg'\n[[class]]\nname = 'car'\n{subject}\n"
        "[[zone]]\nname = 'near'\npoints = [[300, 180], [640, 180], [640, 352], [300, 352]]"
    )
    results, _ = count(tmp_path, "1.png 2.png 3.png --scene-file road.toml")
    assert [result["count"] for result in results] == [1, 1, 1]
