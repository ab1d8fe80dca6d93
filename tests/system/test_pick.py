import json
import os
import shutil
import subprocess
from urllib.error import HTTPError

import pytest
from picking import BOXES, NORTH, PHONE, SCENE, await_count, drag, on_page, press, save, swipe
from PIL import Image
from playwright.sync_api import expect
from rig import CARS, EXAMPLES, Camera, get


def test_it_starts_without_a_complaint_from_gstreamer(pick, monkeypatch):
    monkeypatch.setenv("G_DEBUG", "fatal-criticals")
    assert pick(EXAMPLES / "lot.jpg").startswith("http://")


def test_a_scene_is_drawn_with_the_mouse_and_runs_as_shown(pick, visit, codi, tmp_path):
    folder = tmp_path / 'it\'s "odd" ! $HOME\\'
    folder.mkdir()
    scene = folder / "lot 1.toml"
    page = visit(pick(shutil.copy(EXAMPLES / "lot.webm", folder), "--scene-file", scene, "--seed", 7))
    drag(page, *BOXES[0])
    page.mouse.move(*on_page(page, 340, 70))
    page.mouse.wheel(0, -400)
    drag(page, *BOXES[1])
    press(page, "Fit")
    await_count(page, CARS)
    expect(page.locator(".point")).to_have_count(CARS)

    press(page, "Zone")
    for corner in [*NORTH, NORTH[0]]:
        page.mouse.click(*on_page(page, *corner))
    page.get_by_label("Capacity").fill("10")
    page.get_by_label("Class name").fill("car")
    expect(page.locator("#summary")).to_have_text("3 of 10 free")
    page.get_by_label("Threshold").evaluate(
        "slider => { slider.min = slider.max = slider.value = 1; slider.oninput() }"
    )
    await_count(page, 0)
    press(page, "Undo")
    page.get_by_label("Threshold").evaluate("slider => { slider.min = 0.05; slider.max = 0.95 }")
    press(page, "Not this")
    drag(page, 300, 160, 50, 40)
    press(page, "Move")
    drag(page, 320, 180, 10, 5)
    drag(page, 360, 205, 5, 5)
    await_count(page, 7)
    assert save(page, scene) == {
        "version": 1,
        "exemplar-image": "lot 1.png",
        "class": [{"name": "car", "exemplars": BOXES, "negative-exemplars": [[310, 165, 55, 45]]}],
        "zone": [{"name": "zone 1", "capacity": 10, "points": NORTH}],
    }
    assert {path.name for path in folder.iterdir()} == {"lot.webm", "lot 1.toml", "lot 1.png"}

    (plugins := tmp_path / "plugins").mkdir()
    (plugins / "libgstcodi.so").symlink_to(codi.parent / "deps/libgstcodi.so")
    command = page.locator("#command").inner_text()
    assert " seed=7 " in command
    command = command.replace(
        "! codioverlay", "inference-interval=99 ! codipublish location=counts ! codioverlay"
    )
    environment = os.environ | {"GST_PLUGIN_PATH": str(plugins)}
    subprocess.run(
        command.replace("autovideo", "fake"), shell=True, check=True, cwd=tmp_path, env=environment
    )
    assert json.loads((tmp_path / "counts").read_text())["free"] == 3


def test_fingers_draw_and_pinch(pick, visit, tmp_path):
    page = visit(pick(EXAMPLES / "lot.jpg"), **PHONE)

    def width():
        return on_page(page, 100, 0)[0] - on_page(page, 0, 0)[0]

    (left, top), (right, _) = on_page(page, 0, 0), on_page(page, 640, 0)
    swipe(page, [(right - 100, top - 10), (right - 130, top + 100)])
    swipe(page, [(left + 50, top + 50), (left + 53, top + 150)])
    expect(page.locator(".box")).to_have_count(0)
    page.get_by_role("button", name="Fit").tap()

    before, (x, y) = width(), on_page(page, 220, 80)
    swipe(page, [(x - 40, y), (x - 50, y)], [(x + 40, y), (x + 50, y)])
    assert width() == pytest.approx(1.25 * before)
    for x, y, across, down in BOXES:
        swipe(page, [on_page(page, x, y), on_page(page, x + across, y + down)])
    page.get_by_role("button", name="Fit").tap()
    page.get_by_role("button", name="Ignore").tap()
    for corner in NORTH:
        page.touchscreen.tap(*on_page(page, *corner))
    page.get_by_role("button", name="Finish").tap()
    await_count(page, CARS - 7)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert save(page, tmp_path / "scene.toml")["class"] == [{"name": "object", "exemplars": BOXES}]


def test_a_doubtful_outline_is_named_on_the_page(pick, visit, tmp_path):
    (tmp_path / "lot.toml").write_text(SCENE)
    shutil.copy(EXAMPLES / "lot.jpg", tmp_path)
    (tmp_path / "spaces.json").write_text('[{"points": [[30, 430], [90, 430], [90, 540], [30, 540]]}]')
    page = visit(pick(EXAMPLES / "lot.jpg", "--scene-file", "lot.toml"))
    expect(page.locator("#warnings")).to_contain_text('"space 1" lies outside')
    await_count(page, 7)


def test_a_scene_opens_again_and_loses_nothing(pick, visit, tmp_path):
    scene = tmp_path / "lot.toml"
    scene.symlink_to("real.toml")
    scene.write_text(SCENE)
    shutil.copy(EXAMPLES / "lot.jpg", tmp_path)
    (tmp_path / "lot.png").write_text("not ours")
    (tmp_path / "spaces.json").write_text('[{"points": [[30, 230], [90, 230], [90, 340], [30, 340]]}]')
    page = visit(pick(EXAMPLES / "lot.webm", "--scene-file", scene))
    expect(page.locator(".box, .space, .area")).to_have_count(4)
    page.get_by_label("Capacity").fill("12")
    save(page, scene)
    assert scene.read_text() == SCENE.replace("= 10", "= 12")
    page.keyboard.press("Control+z")
    save(page, scene)
    assert scene.read_text() == SCENE

    page.get_by_label("Time in the video").press("End")
    expect(page.locator(".box")).to_have_count(0)
    press(page, "Move them to this one")
    expect(page.locator(".box")).to_have_count(2)
    save(page, scene)
    assert scene.read_text() == SCENE.replace("lot.jpg", "lot-2.png")
    assert Image.open(tmp_path / "lot-2.png").size == Image.open(tmp_path / "lot.jpg").size
    assert (tmp_path / "lot.png").read_text() == "not ours"

    scene.write_text(SCENE + "# By another hand\n")
    page.get_by_label("Zone name").fill("gate")
    press(page, "Save")
    expect(page.locator("#notice")).to_contain_text("another program has changed")
    page.get_by_label("Zone name").fill(" ")
    expect(page.locator("#problem")).to_contain_text("A name has 1 to 64 characters")
    assert scene.read_text().endswith("hand\n") and scene.is_symlink()


def test_a_camera_gives_new_frames_and_keeps_its_password(pick, visit, spawn):
    url = pick(Camera(spawn).start().uri)
    page = visit(url)
    press(page, "Take a new frame")
    expect(page.locator("#frame")).to_have_attribute("href", "frames/2")
    expect(page.locator("#command")).to_contain_text("$CAMERA_URI")
    assert "s3cret" not in page.content() + get(url + "start").decode()


def test_only_its_own_page_can_save_and_only_to_the_named_scene(pick, tmp_path):
    url = pick(EXAMPLES / "lot.jpg")
    elsewhere = {"exemplar-image": "../other.png", "file": "other.toml"}
    draft = {"class": [{"name": "car", "exemplars": BOXES} | elsewhere], "zone": [], "ignore": []}
    body = json.dumps({"frame": 1, "draft": draft | elsewhere} | elsewhere).encode()
    as_json = {"Content-Type": "application/json"}
    for address, headers, status in [
        (url.rsplit("/", 2)[0] + "/save", as_json, 404),
        (url + "save", {"Content-Type": "text/plain"}, 415),
        (url + "save", as_json | {"Host": "other.example"}, 403),
    ]:
        with pytest.raises(HTTPError, match=str(status)):
            get(address, body, **headers)
    assert not list(tmp_path.iterdir())
    get(url + "save", body, **as_json)
    with pytest.raises(HTTPError) as from_an_older_tab:
        get(url + "save", body.replace(b"car", b"van"), **as_json)
    assert b"another tab" in from_an_older_tab.value.read()
    assert {path.name for path in tmp_path.iterdir()} == {"scene.toml", "scene.png"}
    assert "other" not in (tmp_path / "scene.toml").read_text()
