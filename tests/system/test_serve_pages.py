"""The pages of `codi serve`, in a browser."""

import csv
import json
import math
import re
import shutil
import signal
import sqlite3
import time
from contextlib import closing
from datetime import datetime

import pytest
from playwright.sync_api import expect
from rig import CARS, EXAMPLES, PROJECT, Camera, Server, eventually, free_port, write_list

PHONE = {"width": 390, "height": 780, "has_touch": True, "is_mobile": True}
HOUR, DAY = 3600, 86400
ODD = "<i>a&b</i> #2"


@pytest.fixture(autouse=True)
def scene(tmp_path):
    for name in ("lot.toml", "lot.jpg"):
        shutil.copy(EXAMPLES / name, tmp_path)


def fits_its_width(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def test_thirty_cameras_are_a_short_list_with_the_failed_ones_first(spawn, codi, visit, tmp_path):
    text, uri = (tmp_path / "lot.toml").read_text(), Camera(spawn).start().uri
    (tmp_path / "row.toml").write_text(text[: text.rindex("[[zone]]")])
    dead = {f"level {number}": ["absent.webm"] for number in range(28)}
    write_list(tmp_path, "", {"yard": [uri], ODD: [uri, 'scene-file = "row.toml"'], **dead})
    server = Server(spawn, codi, tmp_path)
    page = visit(server.url)
    names = page.locator("article:visible h2")
    expect(page.locator("#totals")).to_contain_text("at least 9 of")
    expect(page.locator("#totals")).to_contain_text("2 of 30")
    expect(names).to_have_text([*dead, "yard", ODD])
    expect(page.locator("article").first).to_contain_text(
        re.compile(r"No count since \d\d:\d\d .*cannot open")
    )

    page.get_by_role("button", name="Camera").click()
    page.get_by_role("button", name="Camera").click()
    expect(names).to_have_text([*reversed(dead), "yard", ODD])
    page.get_by_role("button", name="Free").click()
    page.get_by_role("button", name="Free").click()
    expect(names.last).to_have_text("yard")
    page.get_by_role("button", name="Failed").click()
    expect(names).to_have_count(len(dead))
    page.get_by_role("button", name="All").click()
    page.get_by_role("searchbox").fill(" A&B")
    with page.expect_response(lambda response: "search=" in response.url):
        expect(names).to_have_text([ODD])
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.get_by_role("link", name=ODD).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(ODD)
    expect(page.get_by_role("row", name="north row")).to_contain_text("3 of 10")
    page.wait_for_function("() => document.querySelector('img').naturalWidth > 640")
    page.go_back()
    expect(names).to_have_text([ODD])

    phone = visit(server.url, **PHONE)
    assert fits_its_width(phone) and phone.evaluate("document.body.scrollHeight") < 3.5 * PHONE["height"]
    server.process.kill()
    expect(phone.get_by_role("alert")).to_be_visible()


def test_what_is_refused_or_down_shows_until_it_is_mended(spawn, codi, visit, tmp_path):
    cameras, scene = {"north": [Camera(spawn).start().uri]}, (tmp_path / "lot.toml").read_text()
    write_list(tmp_path, f'mqtt-uri = "mqtt://me:s3cret@127.0.0.1:{free_port()}"', cameras)
    server = Server(spawn, codi, tmp_path)
    eventually(lambda: server.count("north") == CARS)
    (tmp_path / "lot.toml").write_text(scene.replace("capacity", "capaciti"))
    write_list(tmp_path, "treshold = 1", cameras)
    server.process.send_signal(signal.SIGHUP)
    page = visit(server.url)
    expect(page.locator("#problems")).to_contain_text(re.compile("treshold.*north: .*capaciti.*is down"))
    health = server.health()
    assert (health["status"], health["known"]) == ("degraded", 1)
    assert [problem["kind"] for problem in health["problems"]][:3] == ["list", "scene", "output"]
    assert "s3cret" not in json.dumps(health) + page.content()

    (tmp_path / "lot.toml").write_text(scene)
    write_list(tmp_path, "", cameras)
    server.process.send_signal(signal.SIGHUP)
    expect(page.locator("#problems")).to_be_hidden()
    assert server.health()["status"] == "ok"


def test_a_scene_that_is_bad_from_the_start_shows_until_it_is_mended(spawn, codi, tmp_path):
    scene = (tmp_path / "lot.toml").read_text()
    (tmp_path / "lot.toml").write_text(scene.replace("capacity", "capaciti"))
    write_list(tmp_path, "", {"north": ["absent.webm"]})
    server = Server(spawn, codi, tmp_path)
    eventually(lambda: server.health()["status"] == "degraded")
    assert "capaciti" in server.health()["problems"][0]["message"]
    (tmp_path / "lot.toml").write_text(scene)
    eventually(lambda: server.health() == {"status": "ok", "cameras": 1, "known": 0})


def write_a_year(path, camera, now):
    """A lot of 30 that fills by day, as thinning would leave it. It has 8 cars in the last hour, and
    none is known from three to two days ago."""
    tiers = [(365 * DAY, 35 * DAY, HOUR), (35 * DAY, 8 * DAY, 600), (8 * DAY, 3 * DAY, 60)]
    tiers += [(2 * DAY, DAY, 60), (DAY, HOUR, 2), (HOUR, 0, HOUR)]
    counts = [
        (start, start + step, 8 if step == old else round(13 - 11 * math.cos(start % DAY / DAY * math.tau)))
        for old, young, step in tiers
        for start in range(now - old, now - young, step)
    ]
    series = {
        ("", "count"): counts,
        ("", "free"): [(start, stop, 30 - count) for start, stop, count in counts],
        ("", "capacity"): [(now - 365 * DAY, now, 30)],
        ("gate", "in"): [(now - DAY, now - 600, 100), (now - 600, now, 107)],
        ("gate", "out"): [(now - DAY, now, 90)],
    }
    shutil.copy(PROJECT / "tests/stored/history-1.sqlite", path)
    with closing(sqlite3.connect(path)) as database, database:
        for (place, quantity), spans in series.items():
            values = (camera, place, quantity, spans[-1][2])
            row = database.execute("INSERT INTO series VALUES (NULL, ?, ?, '', ?, ?, NULL)", values).lastrowid
            database.executemany(
                f"INSERT INTO spans (series, start, stop, mean) VALUES ({row}, ?, ?, ?)", spans
            )
        database.execute("UPDATE series SET since = NULL")
        database.execute("UPDATE progress SET recorded = ?, thinned = ?", (now, now))


def test_a_year_can_be_looked_back_on(spawn, codi, visit, tmp_path):
    now = int(time.time())
    write_a_year(tmp_path / "year.sqlite", "yard", now)
    write_list(tmp_path, "", {"yard": ["absent.webm"]})
    server = Server(spawn, codi, tmp_path, "--history", "year.sqlite")
    page = visit(server.url + "camera?name=yard", timezone_id="Asia/Kolkata")
    plot, tooltip = page.locator("#plot"), page.locator("#tooltip")

    def hover(share):
        plot.hover(position={"x": share * plot.bounding_box()["width"], "y": 100})

    expect(page.locator("#summary")).to_contain_text("highest")
    hover(0.5)
    expect(tooltip).to_contain_text("Count8Free22Capacity30")
    expect(page.locator("#period")).to_contain_text("UTC+05:30")
    expect(plot.locator("text").filter(has_text=re.compile(r"^\d\d:\d[05]$")).first).to_be_visible()
    count, capacity = (plot.locator(f".{name} path").last.bounding_box() for name in ("count", "capacity"))
    assert count["y"] + count["height"] - capacity["y"] > 100

    page.get_by_role("button", name="Week").click()
    expect(page.locator("#summary")).to_contain_text("lowest 2, highest 24")
    hover(0.65)
    expect(tooltip).to_contain_text("Countunknown")
    period = page.locator("#period").inner_text()
    page.get_by_role("button", name="Earlier").click()
    expect(page.locator("#period")).not_to_have_text(period)
    expect(plot.locator(".gap")).to_have_count(0)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
    ages = [round((now - datetime.fromisoformat(row["time"]).timestamp()) / DAY) for row in rows]
    assert (ages[0], ages[-1]) == (14, 7) and all(row["count"] for row in rows)
    page.get_by_role("button", name="Month").click()
    expect(plot.locator(".gap").first).to_be_visible()

    phone = visit(server.url + "camera?name=yard&line=gate", **PHONE)
    expect(phone.locator("#summary")).to_have_text("7 in and 0 out in this time")
    phone.locator("#plot").tap()
    expect(phone.locator("#tooltip")).to_contain_text("In0Out0")
    assert fits_its_width(phone)
