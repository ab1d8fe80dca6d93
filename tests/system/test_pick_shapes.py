"""Rows, spaces and lines in `codi pick`."""

import json
import subprocess

import numpy as np
import pytest
import tomllib
from picking import BOXES, PHONE, SCENE, await_count, click, drag, on_page, press, save, write_scene
from PIL import Image
from playwright.sync_api import expect
from rig import CARS, EXAMPLES

# From the ground, which is the sample's bays twice over, to a camera that sees them at an angle.
TO_CAMERA = np.array([[0.98, 0.22, 0], [0.06, 1.0, 60], [0.00016, -0.0003, 1]])
BAY, ROWS = 58, [(24, 128), (238, 342)]


def seen(x, y):
    x, y, depth = TO_CAMERA @ [x, y, 1]
    return [x / depth, y / depth]


def bays(first, count, row):
    left, right, (top, bottom) = 30 + BAY * first, 30 + BAY * (first + count), ROWS[row]
    return [seen(left, top), seen(right, top), seen(right, bottom), seen(left, bottom)]


@pytest.fixture
def angled_lot(tmp_path):
    """A picture of two rows of twenty spaces, with a scene that has exemplars and no zones."""
    lot, ground = Image.open(EXAMPLES / "lot.jpg"), Image.new("RGB", (1220, 360))
    ground.paste(lot, (0, 0))
    ground.paste(lot.crop((30, 0, 640, 360)), (610, 0))
    inverse = np.linalg.inv(TO_CAMERA)
    coefficients = (inverse / inverse[2, 2]).flatten()[:8].tolist()
    picture = ground.transform(
        (1200, 520), Image.PERSPECTIVE, coefficients, Image.BICUBIC, fillcolor="#345030"
    )
    picture.save(tmp_path / "lot.png")
    boxes = []
    for x, y, width, height in [*BOXES, [1083, 248, 40, 84]]:
        low, high = np.round([seen(x, y), seen(x + width, y + height)])
        boxes.append([*low.tolist(), *(high - low).tolist()])
    text = f'version = 1\nexemplar-image = "lot.png"\n[[class]]\nname = "car"\nexemplars = {boxes}\n'
    (tmp_path / "scene.toml").write_text(text)
    return tmp_path / "lot.png"


def covered_spaces(page):
    script = """() => [...document.querySelectorAll(".label")].filter((label) => {
        const { x, y, width, height } = label.getBoundingClientRect();
        const centre = new DOMPoint(x + width / 2, y + height / 2);
        const at = centre.matrixTransform(world.getScreenCTM().inverse());
        return [...document.querySelectorAll(".space")].some((space) => space.isPointInFill(at));
    }).length"""
    return page.evaluate(script)


def test_forty_angled_spaces_take_ten_clicks_and_two_keys(pick, visit, codi, angled_lot, tmp_path):
    page = visit(pick(angled_lot), 1600, 900)
    page.evaluate(
        "window.used = {pointerdown: 0, keydown: 0};"
        "for (const type in used) addEventListener(type, () => used[type]++, true)"
    )
    on_page(page, 0, 0)
    press(page, "Row")
    click(page, *bays(0, 20, 0))
    page.keyboard.type("20")
    # In any order.
    click(page, *(bays(0, 20, 1)[corner] for corner in [0, 3, 1, 2]))
    zones = save(page, tmp_path / "scene.toml")["zone"]
    assert page.evaluate("used") == {"pointerdown": 10, "keydown": 2}
    assert [(zone["name"], zone["capacity"]) for zone in zones] == [(f"space {n}", 1) for n in range(1, 41)]
    truth = [bays(bay, 1, row) for row in range(2) for bay in range(20)]
    assert np.abs(np.array([zone["points"] for zone in zones]) - truth).max() < 2

    expect(page.locator("#summary")).to_have_text("12 of 40 free")
    expect(page.locator(".space.free")).to_have_count(12)
    expect(page.locator(".space.taken")).to_have_count(28)
    expect(page.locator(".label")).to_have_text([str(number) for number in range(1, 41)])
    assert covered_spaces(page) == 0
    result = subprocess.check_output(
        [codi, "count", angled_lot, "--json", "--scene-file", tmp_path / "scene.toml"]
    )
    assert json.loads(result)["free"] == 12


def test_a_saved_row_is_reshaped_duplicated_and_renumbered(pick, visit, tmp_path):
    scene = write_scene(tmp_path, SCENE.split("# Staff")[0])
    page = visit(pick(EXAMPLES / "lot.jpg"))
    expect(page.locator(".space.imported:is(.free, .taken)")).to_have_count(1)
    page.keyboard.press("r")
    drag(page, 30, 24, 300, 104)
    page.keyboard.type("3\n")
    save(page, scene)
    page.reload()

    click(page, (60, 125))
    click(page, (280, 125))
    page.get_by_label("Zone name").fill("manager")
    click(page, (60, 125))
    page.keyboard.press("d")
    expect(page.locator(".space")).to_have_count(7)
    click(page, (60, 125))
    # On its way to 10, the row has only one space.
    page.get_by_label("Number of spaces").click()
    page.keyboard.type("10\n")
    drag(page, 330, 24, 280, 0)
    drag(page, 330, 128, 280, 0)
    press(page, "Renumber")
    press(page, "Zone")
    drag(page, 10, 10, 620, 340)
    lot, *spaces = save(page, scene)["zone"]
    assert lot["name"] == "zone 1", "spaces are parts only of an earlier zone"
    names = ["space 2", "space 3", "manager", *(f"space {number}" for number in range(4, 14))]
    assert [space["name"] for space in spaces] == names
    assert spaces[9]["points"] == [[552, 24], [610, 24], [610, 128], [552, 128]]
    assert spaces[10]["points"] == [[30, 128], [130, 128], [130, 232], [30, 232]]


def test_the_middle_handles_follow_a_lens(pick, visit, tmp_path):
    def distorted(x, y):
        offset = np.array([x - 320, y - 180])
        return [320, 180] + offset * (1 - 1e-6 * offset @ offset)

    truth = np.array([[distorted(x, y) for x in range(30, 379, BAY)] for y in ROWS[0]])
    scene = write_scene(tmp_path, SCENE.split("# Staff")[0])
    page = visit(pick(EXAMPLES / "lot.jpg"))
    on_page(page, 0, 0)
    press(page, "Row")
    click(page, *truth[0, [0, -1]], *truth[1, [-1, 0]])
    page.keyboard.type("6\n")

    def dividers():
        page.keyboard.press("Control+s")
        expect(page.locator("#save")).to_have_text("Saved")
        zones = tomllib.loads(scene.read_text())["zone"]
        return np.array([[zone["points"][end] for zone in zones] for end in [0, 3]])

    before = dividers()
    for handle, target in zip(before[:, 3].tolist(), truth[:, 3], strict=True):
        drag(page, *handle, *(target - handle))
    errors = np.abs(dividers() - truth[:, :-1])
    assert errors[:, 3].max() <= 1
    # The dividers follow a parabola, which leaves the higher orders of the distortion.
    earlier = np.abs(before - truth[:, :-1])
    assert errors.max() < earlier.max() and errors[:, 1:3].max() < earlier[:, 1:3].max()


@pytest.mark.parametrize("device", [{}, PHONE], ids=["mouse", "finger"])
def test_no_corner_of_a_small_shape_is_taken_for_its_end(pick, visit, tmp_path, device):
    scene = write_scene(tmp_path, SCENE.split("# Staff")[0])
    page = visit(pick(EXAMPLES / "lot.jpg"), **device)
    on_page(page, 0, 0)
    press(page, "Zone")
    corners = [[300, 160], [308, 160], [312, 166], [308, 172], [300, 168]]
    for corner in [*corners, corners[0]]:
        (page.touchscreen.tap if device else page.mouse.click)(*on_page(page, *corner))
    (zone,) = save(page, scene)["zone"]
    assert np.abs(np.array(zone["points"]) - corners).max() <= 1


def test_a_line_is_drawn_and_turned_round(pick, visit, tmp_path):
    scene = write_scene(tmp_path)
    page = visit(pick(EXAMPLES / "lot.jpg"))

    def inwards():
        return np.sign(
            np.diff([page.locator(f".label.{way}").first.bounding_box()["y"] for way in ["out", "in"]])
        )

    on_page(page, 0, 0)
    press(page, "Line")
    drag(page, 100, 180, 300, 0)
    assert inwards() == 1
    press(page, "Turn round")
    assert inwards() == -1
    page.get_by_label("Line name").fill("gate")
    click(page, (500, 140), (520, 180), (500, 220), (500, 220))
    assert save(page, scene)["line"] == [
        {"name": "gate", "points": [[400, 180], [100, 180]]},
        {"name": "line 1", "points": [[500, 140], [520, 180], [500, 220]]},
    ]
    page.reload()
    expect(page.get_by_label("Line name")).to_have_count(2)
    assert inwards() == -1


def test_a_message_points_at_its_shape(pick, visit, tmp_path):
    write_scene(tmp_path)
    page = visit(pick(EXAMPLES / "lot.jpg"))
    on_page(page, 0, 0)
    press(page, "Zone")
    drag(page, 200, 240, 200, 100)
    for name in ["North", " "]:
        page.get_by_label("Zone name").last.fill(name)
        expect(page.locator("body:not(.busy) #problem")).to_contain_text("name")
        expect(page.locator("polygon.error")).to_have_attribute("points", "200,240,400,240,400,340,200,340")
        expect(page.locator(".row.error .name")).to_have_value(name)
    page.get_by_label("Zone name").last.fill("south")

    press(page, "Example")
    drag(page, 160, 140, 40, 30)
    expect(page.locator("polygon.warning")).to_have_attribute("points", "160,140,200,140,200,170,160,170")
    press(page, "Show")
    expect(page.locator(".box.selected.warning")).to_have_count(1)


def test_a_built_in_kind_needs_no_box(pick, visit, codi, tmp_path):
    page = visit(pick(EXAMPLES / "lot.jpg"))
    press(page, "Car")
    expect(page.locator("#summary")).to_have_text("in this frame")
    result = subprocess.check_output([codi, "count", EXAMPLES / "lot.jpg", "--json", "--kind", "car"])
    assert json.loads(result)["count"] > CARS / 2
    await_count(page, json.loads(result)["count"])
    assert save(page, tmp_path / "scene.toml")["class"] == [{"name": "car", "kind": "car"}]
    page.reload()
    expect(page.get_by_role("button", name="Car", exact=True)).to_have_attribute("aria-pressed", "true")
    press(page, "Example")
    drag(page, *BOXES[0])
    assert save(page, tmp_path / "scene.toml")["class"] == [{"name": "car", "exemplars": BOXES[:1]}]
