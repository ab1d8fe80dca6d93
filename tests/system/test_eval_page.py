"""The report of `codi eval --html`, in a browser."""

import json
import shutil
import subprocess
from pathlib import Path

from playwright.sync_api import expect

LOT = Path(__file__).parents[2] / "examples/lot.jpg"
CARS = [[39 + 58 * place, 34, 40, 84] for place in (0, 1, 2, 4, 5, 7, 9)]
NORTH_ROW = [[30, 24], [610, 24], [610, 128], [30, 128]]


def test_pictures_are_enlarged_stepped_through_and_sorted(codi, visit, tmp_path):
    shutil.copy(LOT, tmp_path / "right.jpg")
    shutil.copy(LOT, tmp_path / "astray.jpg")
    boxes = {"right.jpg": CARS, "astray.jpg": [*CARS[:-1], [213, 34, 40, 84]]}
    labels = {
        "images": [
            {"id": name, "file_name": name, "exemplars": CARS[:3], "region": [NORTH_ROW]} for name in boxes
        ],
        "annotations": [{"image_id": name, "bbox": box} for name in boxes for box in boxes[name]],
    }
    (tmp_path / "annotations.json").write_text(json.dumps(labels))
    subprocess.run([codi, "eval", tmp_path, "--threads=1", "--html", tmp_path / "page.html"], check=True)

    page = visit((tmp_path / "page.html").as_uri())
    expect(page.locator(".images td:first-child")).to_have_text(["astray.jpg", "right.jpg"])
    page.get_by_role("button", name="Image", exact=True).click()
    page.get_by_role("button", name="right.jpg", exact=True).click()
    expect(page.locator(".stage .stray")).to_have_count(0)
    page.keyboard.press("ArrowRight")
    expect(page.locator(".stage figcaption")).to_have_text("astray.jpg: counted 7, true 7; 1 missed, 1 false")

    picture = page.locator(".stage svg")
    width = picture.bounding_box()["width"]
    assert width > 1000
    expect(page.locator(".stage .missed")).to_be_visible()
    page.locator("dialog").get_by_label("missed object").uncheck()
    expect(page.locator(".stage .missed")).to_be_hidden()
    picture.click(position={"x": width - 150, "y": 150})
    assert picture.bounding_box()["width"] > 2 * width
