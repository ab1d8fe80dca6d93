"""`codi pick` loses no work, and says nothing that is not so."""

import shutil
import subprocess

import pytest
from picking import BOXES, SCENE, await_draft, click, drag, on_page, press, save, write_scene
from PIL import Image
from playwright.sync_api import expect
from rig import EXAMPLES, PROJECT, Camera

LOT = EXAMPLES / "lot.jpg"


def test_a_draft_and_its_frame_survive_the_command(codi, spawn, pick, visit, tmp_path):
    command = spawn(codi, "pick", EXAMPLES / "lot.webm")
    page = visit(command.stdout.readline().strip())
    page.get_by_label("Time in the video").press("End")
    expect(page.locator("#frame")).to_have_attribute("href", "frames/2")
    drag(page, *BOXES[0])
    page.get_by_label("Class name").fill("car")
    await_draft(page)
    command.kill()
    expect(page.get_by_role("dialog")).to_contain_text("Nothing is lost")

    page = visit(pick(EXAMPLES / "lot.webm"))
    expect(page.locator("#restored")).to_be_visible()
    expect(page.locator("#clock")).to_have_text("The scene's picture")
    press(page, "Discard")
    expect(page.locator(".box")).to_have_count(0)
    press(page, "Undo")
    assert save(page, tmp_path / "scene.toml")["class"] == [{"name": "car", "exemplars": BOXES[:1]}]
    page.reload()
    expect(page.locator("#save")).to_have_text("Saved")
    assert {path.name for path in tmp_path.iterdir()} == {"scene.toml", "scene.png"}
    expect(page.locator("#clock")).to_have_text("The scene's picture")
    page.get_by_label("Time in the video").click(position={"x": 5, "y": 17})
    expect(page.locator("#clock")).to_have_text("0:00.0")


def test_a_draft_of_version_1(pick, visit, tmp_path):
    (folder := tmp_path / ".scene.toml.draft").mkdir()
    shutil.copy(PROJECT / "tests/stored/draft-1.json", folder / "draft.json")
    Image.open(LOT).save(folder / "0badcafe.png")
    scene = write_scene(tmp_path)
    saved = save(visit(pick(LOT)), scene)
    assert [(zone["name"], zone["capacity"]) for zone in saved["zone"]] == [("north", 12), ("space 2", 1)]
    assert (saved["exemplar_image"], saved["line"][0]["name"]) == ("lot.jpg", "gate")


def test_a_save_whose_answer_is_lost_is_repeated(pick, visit, tmp_path):
    scene = write_scene(tmp_path)
    page = visit(pick(LOT))
    for made, repeated in [("11", "11"), ("12", "11")]:
        page.route("**/save", lambda route: (route.fetch(), route.abort()), times=1)
        page.get_by_label("Capacity").fill(made)
        press(page, "Save")
        expect(page.locator("#notice")).to_contain_text("Save again")
        assert f"capacity = {made}" in scene.read_text()
        page.get_by_label("Capacity").fill(repeated)
        assert save(page, scene)["zone"][0]["capacity"] == int(repeated)


def test_a_hand_edit_is_seen_and_joined_with_the_draft(pick, visit, tmp_path):
    scene = write_scene(tmp_path)
    page = visit(pick(LOT))
    expect(page.get_by_label("Capacity")).to_have_value("10")
    scene.write_text(SCENE.replace("= 10", "= 11"))
    page.reload()
    expect(page.get_by_label("Capacity")).to_have_value("11")
    expect(page.locator("#save")).to_have_text("Saved")

    page.get_by_label("Zone name").fill("gate")
    scene.write_text(SCENE.replace("= 10", "= twelve"))
    press(page, "Load")
    expect(page.locator("#conflict")).to_contain_text("line 14")
    scene.write_text(edited := SCENE.replace("= 10", "= 12  # repainted"))
    press(page, "Load")
    expect(page.get_by_label("Capacity")).to_have_value("12")
    save(page, scene)
    assert scene.read_text() == edited.replace("north", "gate")


def test_two_tabs_keep_each_others_changes(pick, visit, tmp_path):
    scene = write_scene(tmp_path)
    url = pick(LOT)
    first, second = visit(url), visit(url)
    expect(second.get_by_label("Capacity")).to_have_value("10")
    first.get_by_label("Capacity").fill("12")
    save(first, scene)
    second.get_by_label("Zone name").fill("gate")
    press(second, "Save")
    expect(second.locator("#notice")).to_contain_text("another tab")
    press(second, "Load")
    expect(second.get_by_label("Capacity")).to_have_value("12")
    save(second, scene)
    assert scene.read_text() == SCENE.replace("= 10", "= 12").replace("north", "gate")


def test_the_wheel_keys_and_typing_errors_change_nothing(pick, visit, tmp_path):
    scene = write_scene(tmp_path)
    page = visit(pick(LOT, "--threshold", 0.3))
    capacity = page.get_by_label("Capacity")
    capacity.click()
    page.mouse.wheel(0, -300)
    assert save(page, scene)["class"][0]["threshold"] == 0.3

    click(page, (200, 125))
    expect(page.locator(".area.selected")).to_have_count(1)
    page.get_by_label("Threshold").press("ArrowRight")
    page.keyboard.press("Backspace")
    for typed in ["-4", "1e3", "12,5"]:
        capacity.fill(typed)
        press(page, "Save")
        expect(page.locator("#notice")).to_contain_text("must be a whole number")
    capacity.fill(" 10 ")
    saved = save(page, scene)
    assert (saved["class"][0]["threshold"], saved["zone"][0]["capacity"]) == (0.31, 10)


def test_a_missing_picture_is_told_of_and_written_again(pick, visit, tmp_path):
    scene = write_scene(tmp_path)
    page = visit(pick(EXAMPLES / "lot.webm"))
    expect(page.locator("#save")).to_have_text("Saved")
    for name in ["lot.jpg", "scene.png"]:
        (tmp_path / name).unlink()
        expect(page.locator("#missing")).to_contain_text(name)
        page.reload()
        expect(page.locator("#missing")).to_contain_text(name)
        assert Image.open(tmp_path / save(page, scene)["exemplar_image"]).size == (640, 360)


@pytest.mark.parametrize("name", ["new.png", "new.JPG", "new.json"])
def test_a_scene_is_not_named_like_another_kind_of_file(codi, tmp_path, name):
    run = subprocess.run(
        [codi, "pick", LOT, "--scene-file", name], check=False, cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 1 and "new.toml" in run.stderr
    assert not list(tmp_path.iterdir())


def test_boxes_do_not_move_to_bare_ground_unasked(pick, visit, tmp_path):
    # The second exemplar's car has left. Neither is in a zone, where points are shown.
    scene = write_scene(tmp_path, SCENE.split("# Staff")[0])
    later = Image.open(LOT)
    later.paste(later.crop((325, 132, 373, 172)).resize((48, 96)), (325, 28))
    later.save(tmp_path / "later.png")
    page = visit(pick(tmp_path / "later.png"))
    press(page, "Show this picture")
    press(page, "Move them to this one")
    expect(page.locator("#hint")).to_contain_text("1 of 2 examples would be on no object")
    expect(page.locator(".ghost.error")).to_have_count(1)
    expect(page.locator("#save")).to_have_text("Saved")
    press(page, "Leave those out")
    saved = save(page, scene)
    assert (saved["exemplar_image"], saved["class"][0]["exemplars"]) == ("scene.png", BOXES[:1])


def test_a_scene_opens_while_its_camera_is_down(pick, visit, spawn, tmp_path):
    scene, camera = write_scene(tmp_path), Camera(spawn)
    page = visit(pick(camera.uri))
    on_page(page, 0, 0)
    expect(page.locator("#input-failure")).to_contain_text("connect")
    page.get_by_label("Capacity").fill("12")
    assert save(page, scene)["zone"][0]["capacity"] == 12
    camera.start()
    expect(page.locator("#input-failure")).to_be_hidden()
    press(page, "Take a new frame")
    expect(page.locator("#clock")).to_contain_text("Taken at")
