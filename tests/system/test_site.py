"""`codi serve` with many cameras, few descriptors and many reloads."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from PIL import Image
from rig import CARS, EXAMPLES, PATIENCE, Camera, HttpCamera, Server, eventually, free_port, get, write_list


@pytest.fixture(autouse=True)
def scene(tmp_path):
    for name in ("lot.toml", "lot.jpg"):
        shutil.copy(EXAMPLES / name, tmp_path)


def entries(server, folder):
    return len(list(Path(f"/proc/{server.process.pid}/{folder}").iterdir()))


def test_200_dead_cameras_take_few_threads_and_descriptors(codi, spawn, broker, tmp_path):
    uris = [Camera(spawn).uri, HttpCamera(spawn).uri]
    cameras = {f"camera {number}": [uris[number % 2]] for number in range(200)}
    write_list(tmp_path, f'location = "counts.jsonl"\nmqtt-uri = "{broker.uri}"', cameras)
    server = Server(spawn, codi, tmp_path, max_files=1024)
    eventually(lambda: all("cannot connect" in (it["problem"] or "") for it in server.cameras().values()))
    eventually(lambda: all(broker.last(f"{name}/zone/north row/free") == "null" for name in cameras))
    # One socket each is the broker's.
    eventually(lambda: entries(server, "task") < 40 and entries(server, "fd") < len(cameras) + 50)
    server.process.terminate()
    assert server.process.wait(PATIENCE) == 0
    eventually(lambda: all(broker.last(f"{name}/availability") == "offline" for name in cameras))


def test_cameras_take_turns_when_descriptors_are_short(codi, spawn, tmp_path):
    """The frames are blank, and so cost no count."""
    Image.new("RGB", (64, 36)).save(tmp_path / "blank.jpg")
    uri = HttpCamera(spawn, picture="blank.jpg").start().uri
    cameras = {f"camera {number}": [uri, "scene-file = ''"] for number in range(24)}
    write_list(tmp_path, "", cameras)
    server = Server(spawn, codi, tmp_path, max_files=100)
    eventually(lambda: all((it["result"] or {})["unknown"] == "blind" for it in server.cameras().values()))
    assert server.process.poll() is None and "Too many open files" not in server.log.read_text()
    assert "wait their turn" in server.log.read_text()
    assert [problem["kind"] for problem in server.health()["problems"]] == ["descriptors"]

    write_list(tmp_path, "", {"camera 0": cameras["camera 0"]})
    server.reload()
    eventually(lambda: server.health()["status"] == "ok")


def test_new_outputs_and_a_new_period_restart_no_camera(codi, spawn, broker, tmp_path):
    uri, dead, metrics = HttpCamera(spawn).start().uri, Camera(spawn).uri, free_port()
    write_list(tmp_path, 'location = "a.jsonl"', {"gate": [uri], "dead": [dead]})
    server = Server(spawn, codi, tmp_path)
    eventually(lambda: server.count("gate") == CARS and server.cameras()["dead"]["problem"])
    before = server.cameras()["gate"]["result"]

    publish = f'location = "b.jsonl"\nmqtt-uri = "{broker.uri}"\nmetrics-address = "{metrics}"'
    write_list(tmp_path, publish, {"gate": [uri, "inference-period = '1s'"], "dead": [dead]})
    assert server.reload() == "2 unchanged, 0 stopped, 0 started"
    eventually(lambda: broker.last("gate/count") == str(CARS) and broker.last("dead/count") == "null")
    eventually(lambda: json.loads(broker.last("gate/result"))["frame"] > before["frame"])
    assert 'codi_known{source="dead"} 0' in get(f"http://127.0.0.1:{metrics}/metrics").decode()
    results = [json.loads(line) for line in (tmp_path / "b.jsonl").read_text().splitlines()]
    assert {result["count"] for result in results if result["source"] == "gate"} == {CARS}


def test_memory_is_flat_through_reloads(codi, spawn, tmp_path):
    """Each reload replaces six cameras, once each has had a frame."""
    Image.new("RGB", (1280, 720)).save(tmp_path / "blank.jpg")
    uri, resident = HttpCamera(spawn, picture="blank.jpg").start().uri, []

    def write(edition):
        cameras = {f"{edition}-{number}": [uri + ["video", "snap"][number % 2]] for number in range(6)}
        write_list(tmp_path, f'location = "{edition % 2}.jsonl"', {"stays": ["lot.jpg"], **cameras})

    write(0)
    server = Server(spawn, codi, tmp_path)
    eventually(lambda: server.count("stays") == CARS)
    for edition in range(1, 21):
        eventually(lambda: all(camera["result"] for camera in server.cameras().values()))
        write(edition)
        assert server.reload() == "1 unchanged, 6 stopped, 6 started"
        resident.append(int(Path(f"/proc/{server.process.pid}/statm").read_text().split()[1]))
    assert min(resident[-5:]) < 1.1 * min(resident[2:7])


def test_check_catches_a_max_age_below_the_period(codi, spawn, tmp_path):
    def check(*settings):
        write_list(tmp_path, "", {"gate": [Camera(spawn).uri, *settings]})
        command = [codi, "serve", "--check", tmp_path / "cameras.toml"]
        return subprocess.run(command, check=False, capture_output=True, text=True)

    for settings in (["max-age = '1s'"], ["max-age = '30s'", "inference-period = '1min'"]):
        outcome = check(*settings)
        assert outcome.returncode == 1 and "gate: max-age is" in outcome.stderr
    assert check("max-age = '5s'").returncode == check("max-age = 0").returncode == 0


def test_totals_outlast_a_reconnection_and_an_edit_of_the_scene(codi, spawn, tmp_path):
    shutil.copy(EXAMPLES / "gate.jpg", tmp_path)
    scene = (EXAMPLES / "gate.toml").read_text()
    (tmp_path / "gate.toml").write_text(scene)
    camera = HttpCamera(spawn, "--fps", 5, picture="gate.jpg").start()
    write_list(tmp_path, "", {"gate": [camera.uri, "scene-file = 'gate.toml'"]})
    server = Server(spawn, codi, tmp_path)

    def result():
        return server.cameras()["gate"]["result"] or {}

    total = eventually(lambda: result()["total"])
    camera.process.kill()
    eventually(lambda: result()["unknown"] == "silent")
    assert result()["total"] == total
    camera.start()
    eventually(lambda: result()["count"])
    (tmp_path / "gate.toml").write_text(scene + "[[line]]\nname = 'exit'\npoints = [[10, 10], [90, 10]]\n")
    eventually(lambda: [line["name"] for line in result()["lines"]] == ["gate", "exit"])
    assert (result()["total"], result()["gaps"]) == (total, 1)
