"""Works the page of `codi pick`."""

import re
import shutil

import tomllib
from playwright.sync_api import expect
from rig import EXAMPLES

PHONE = {"width": 390, "height": 800, "has_touch": True, "is_mobile": True}
BOXES = [[97, 34, 40, 84], [329, 34, 40, 84]]
NORTH = [[30, 24], [610, 24], [610, 128], [30, 128]]
SCENE = f"""# By the gate
version = 1
exemplar_image = "lot.jpg"  # at noon
parking-json = "spaces.json"

[[class]]
name = "<b>car</b>"
exemplars = "97,34,40,84; 329,34,40,84"
color = "ff8800"

# Staff only
[[zone]]
name = "north"
capacity = 10
points = {NORTH}
"""


def write_scene(folder, text=SCENE):
    shutil.copy(EXAMPLES / "lot.jpg", folder)
    (folder / "spaces.json").write_text('[{"points": [[30, 230], [90, 230], [90, 340], [30, 340]]}]')
    (folder / "scene.toml").write_text(text)
    return folder / "scene.toml"


def on_page(page, x, y):
    """Where a pixel of the frame is."""
    expect(page.locator("#world")).to_have_attribute("transform", re.compile("scale"))
    script = "([x, y]) => (at => [at.x, at.y])(new DOMPoint(x, y).matrixTransform(world.getScreenCTM()))"
    return page.evaluate(script, [x, y])


def drag(page, x, y, across, down):
    page.mouse.move(*on_page(page, x, y))
    page.mouse.down()
    page.mouse.move(*on_page(page, x + across, y + down), steps=3)
    page.mouse.up()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def await_count(page, count):
    expect(page.locator("body:not(.busy) #total")).to_have_text(str(count))


def save(page, path):
    press(page, "Save")
    expect(page.locator("#save")).to_have_text("Saved")
    return tomllib.loads(path.read_text())


def click(page, *points):
    for point in points:
        page.mouse.click(*on_page(page, *point))


def swipe(page, *fingers):
    """Each finger has a start and an end, on the page."""
    screen = page.context.new_cdp_session(page)
    for kind, stop in [("touchStart", 0), ("touchMove", 1)]:
        points = [{"x": finger[stop][0], "y": finger[stop][1], "id": i} for i, finger in enumerate(fingers)]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def await_draft(page):
    expect(page.locator("#unsaved")).to_have_class(re.compile("kept"))
