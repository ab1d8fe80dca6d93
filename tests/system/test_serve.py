import io
import json
import re
import shutil
import signal
import subprocess
from collections import Counter
from datetime import datetime, timezone

import pytest
from PIL import Image
from playwright.sync_api import expect
from rig import CARS, EXAMPLES, PATIENCE, Camera, Server, eventually, free_port, get, write_list

ODD = "<i>south</i> #2"
ODD_TOPIC = "<i>south<%2Fi> %232"


@pytest.fixture(autouse=True)
def scene(tmp_path):
    for name in ("lot.toml", "lot.jpg"):
        shutil.copy(EXAMPLES / name, tmp_path)


@pytest.fixture
def serve(spawn, codi, tmp_path):
    return lambda *flags: Server(spawn, codi, tmp_path, *flags)


def test_a_site_outlasts_its_bad_cameras(serve, spawn, broker, visit, tmp_path):
    north, south, metrics = Camera(spawn).start(), Camera(spawn).start(), free_port()
    publish = f'location = "counts.jsonl"\nmqtt-uri = "{broker.uri}"\nmetrics-address = "{metrics}"'
    cameras = {
        "north": [north.uri],
        ODD: [south.uri],
        "absent": [Camera(spawn).uri + "?token=s3cret"],
        "garbled": ["rtsp://admin:s3cret s3cret@"],
        "no file": ["absent.webm"],
        "no scene": [north.uri, 'scene-file = "absent.toml"'],
    }
    write_list(tmp_path, publish, cameras)
    server = serve()
    eventually(lambda: broker.last("north/steady") == broker.last(f"{ODD_TOPIC}/steady") == str(CARS))
    eventually(lambda: all(broker.last(f"{name}/count") == "null" for name in list(cameras)[2:]))
    assert "absent.toml" in server.cameras()["no scene"]["problem"]
    health = server.health()
    [problem] = health.pop("problems")
    assert health == {"status": "degraded", "cameras": 6, "known": 2}
    assert (problem["kind"], problem["cameras"]) == ("scene", ["no scene"])
    assert Image.open(io.BytesIO(get(server.url + "snapshots/north.jpg"))).size == (640, 360)

    def last_step():
        return server.history(ODD, step="10s")[-1]["count"]

    eventually(lambda: last_step() == str(CARS))
    south.process.kill()
    eventually(lambda: broker.last(f"{ODD_TOPIC}/zone/north row/free") == "null")
    assert f'codi_known{{source="{ODD}"}} 0' in get(f"http://127.0.0.1:{metrics}/metrics").decode()
    page = visit(server.url)
    card = page.locator("article", has=page.get_by_role("heading", name=ODD))
    expect(card.locator(".count strong")).to_have_text("?")
    # The plot has a gap only where a whole step is unknown, so wait until one has ended.
    eventually(lambda: [row["count"] for row in server.history(ODD, step="10s")[-2:]] == ["", ""])
    south.start()
    expect(card.locator(".count strong")).to_have_text(str(CARS))
    eventually(lambda: card.locator("img").evaluate("image => image.naturalWidth"))
    card.get_by_role("link").click()
    expect(page.locator("svg .count path[stroke]").last).to_have_attribute("d", re.compile("^M.* M"))

    shown = [page.content(), get(server.url + "cameras"), get(f"http://127.0.0.1:{metrics}/metrics")]
    assert (
        broker.history("north/count")[-1:] == [str(CARS)]
        and broker.history("north/count").count(str(CARS)) == 1
    )
    server.process.terminate()
    assert server.process.wait(PATIENCE) == 0
    eventually(
        lambda: broker.last("north/availability") == "offline" and broker.last("north/count") == "null"
    )
    results = [json.loads(line) for line in (tmp_path / "counts.jsonl").read_text().splitlines()]
    assert {result["count"] for result in results} == {None, CARS}
    time = datetime.strptime(results[-1]["time"], "%Y-%m-%dT%H:%M:%S.%f%z")
    assert 0 <= (datetime.now(timezone.utc) - time).total_seconds() < PATIENCE
    assert "s3cret" not in str([shown, results, broker.messages, server.log.read_text()])


def test_a_reload_touches_only_what_has_changed(serve, spawn, broker, tmp_path):
    uri, publish = Camera(spawn).start().uri, f'location = "counts.jsonl"\nmqtt-uri = "{broker.uri}"'
    write_list(tmp_path, publish, {"stays": [uri], "goes": [Camera(spawn).uri]})
    server = serve()
    eventually(lambda: server.count("stays") == CARS and broker.last("goes/availability") == "online")

    write_list(tmp_path, publish, {"stays": [uri, "treshold = 0.5"]})
    server.process.send_signal(signal.SIGHUP)
    eventually(lambda: 'line 11: "treshold" is none of the keys' in server.log.read_text())
    assert list(server.cameras()) == ["stays", "goes"]

    write_list(tmp_path, publish, {"comes": [str(EXAMPLES / "lot.webm")], "stays": [uri]})
    server.process.send_signal(signal.SIGHUP)
    clip_frames = 40
    eventually(lambda: json.loads(broker.last("comes/result"))["frame"] > clip_frames)
    assert not any("silent" in result for result in broker.history("comes/result"))
    assert list(server.cameras()) == ["comes", "stays"]
    assert broker.history("goes/availability") == ["online", "offline"]
    assert broker.history("stays/availability") == ["online"]

    server.process.kill()
    eventually(lambda: broker.last("stays/availability") == "offline")
    assert all(json.loads(line)["source"] for line in (tmp_path / "counts.jsonl").read_text().splitlines())


def test_a_camera_keeps_its_publisher_and_its_tracks_through_failures(serve, spawn, broker, tmp_path):
    camera = Camera(spawn).start()
    write_list(tmp_path, f'mqtt-uri = "{broker.uri}"', {"gate": [camera.uri, 'scene-file = "later.toml"']})
    server = serve()

    def ids():
        return {point["id"] for point in json.loads(broker.last("gate/result"))["points"]}

    eventually(lambda: broker.last("gate/count") == "null" and server.cameras()["gate"]["problem"])
    shutil.copy(tmp_path / "lot.toml", tmp_path / "later.toml")
    before = eventually(ids)
    assert len(before) == CARS

    camera.process.kill()
    eventually(lambda: json.loads(broker.last("gate/result"))["unknown"] == "silent")
    camera.start()
    assert eventually(ids) == before
    assert broker.history("gate/availability") == ["online"]
    assert "CRITICAL" not in server.log.read_text() and "WARNING" not in server.log.read_text()


def test_a_scene_is_warned_of_once_and_its_parking_file_is_followed(serve, codi, tmp_path):
    def save_spaces(*tops):
        spaces = [{"points": [[88, top], [146, top], [146, top + 104], [88, top + 104]]} for top in tops]
        (tmp_path / "spaces.json").write_text(json.dumps(spaces))

    save_spaces(24, 400)
    text = (tmp_path / "lot.toml").read_text().split("[[zone]]")[0]
    (tmp_path / "lot.toml").write_text(f'parking-json = "spaces.json"\n{text}')
    write_list(tmp_path, "", {"north": [str(EXAMPLES / "lot.webm")]})
    warning = 'north: warning: "space 2" lies outside'
    check = subprocess.run(
        [codi, "serve", "--check", tmp_path / "cameras.toml"], check=True, capture_output=True, text=True
    )
    assert check.stderr.count(warning) == 1

    server = serve()
    eventually(lambda: (server.cameras()["north"]["result"] or {})["capacity"] == 1 and server.count("north"))
    save_spaces(24, 238)
    eventually(lambda: server.cameras()["north"]["result"]["capacity"] == 2)
    assert server.log.read_text().count(warning) == 1


def test_three_shards_cover_every_camera_once(serve, spawn, broker, tmp_path):
    uri, names = Camera(spawn).start().uri, [f"camera {number}" for number in range(7)]
    write_list(tmp_path, f'mqtt-uri = "{broker.uri}"', {name: [uri] for name in names})
    shards = [serve("--shard", f"{index}/3") for index in range(3)]
    eventually(lambda: all(broker.last(f"{name}/count") == str(CARS) for name in names))
    assert all(broker.history(f"{name}/availability") == ["online"] for name in names)
    assert all(shard.cameras() for shard in shards)
    assert Counter(name for shard in shards for name in shard.cameras()) == Counter(names)


CAMERA = '[[camera]]\nname = "a"\nuri = "rtsp://me:s3cret@127.0.0.1/"\n'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CAMERA, "must begin with version = 1"),
        ("version = 2\nnew = 1", "only version = 1"),
        ("version = 1", "no [[camera]]"),
        ("version = 1\n" + CAMERA + CAMERA.replace('"a"', '" A"'), 'line 6: the name "A" is used twice'),
        (f"version = 1\n{CAMERA}inference-period = 5", "line 5: inference-period is a time in quotes"),
        (f"version = 1\n{CAMERA}threshold = 7", "a number from -1 to 1"),
        (f"version = 1\n{CAMERA}precision = 'low'", "one of"),
        (f"version = 1\n{CAMERA}scene-file = 'absent.toml'", "absent.toml"),
        (f"version = 1\n{CAMERA.replace('rtsp', 'rtps')}", '"rtps" URIs'),
        (f"version = 1\n{CAMERA[:-2]}", "line 4"),
        (f"version = 1\n{CAMERA.replace('rtsp://', '')}", "scheme"),
        (f"version = 1\n[publish]\nmqtt-uri = 'http://me:s3cret@127.0.0.1'\n{CAMERA}", "mqtt-uri"),
        ("version = 1\ncamera = ['rtsp://me:s3cret@127.0.0.1/']", "[[camera]]"),
    ],
)
def test_a_bad_list_is_refused_with_its_cause(codi, tmp_path, text, cause):
    (tmp_path / "cameras.toml").write_text(text)
    outcome = subprocess.run(
        [codi, "serve", "--check", tmp_path / "cameras.toml"], check=False, capture_output=True, text=True
    )
    assert outcome.returncode == 1 and cause in outcome.stderr and "s3cret" not in outcome.stderr


def test_a_list_from_windows_is_read(codi, tmp_path):
    text = (
        f"version = 1\n\n{CAMERA}Scene_File = '.\\lot.toml'\ninference_period = ' 1.5 S'\nsampler = 'DDIM'\n"
    )
    (tmp_path / "cameras.toml").write_text(text, "utf-8-sig", newline="\r\n")
    assert subprocess.check_output([codi, "serve", "--check", tmp_path / "cameras.toml"]) == b"a\n"
