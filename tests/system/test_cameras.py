"""The cameras that people have, as real servers on loopback, through every command that opens one."""

import functools
import json
import os
import shutil
import signal
import subprocess
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect
from rig import CARS, EXAMPLES, PATIENCE, PROJECT, Camera, HttpCamera, Server, eventually, write_list

LOT = Image.open(EXAMPLES / "lot.jpg")
SCENE = ["--scene-file", "lot.toml", "--threads", "1"]


@pytest.fixture(autouse=True)
def scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    for name in ("lot.toml", "lot.jpg"):
        shutil.copy(EXAMPLES / name, tmp_path)


@pytest.fixture
def run(codi):
    def run_command(*arguments, fails_with=None):
        command = [codi, *map(str, arguments)]
        outcome = subprocess.run(command, check=False, capture_output=True, text=True, timeout=PATIENCE)
        assert bool(outcome.returncode) == bool(fails_with), outcome.stderr
        assert (fails_with or "") in outcome.stderr and "GStreamer-" not in outcome.stderr, outcome.stderr
        assert "s3" not in outcome.stdout + outcome.stderr and "cret" not in outcome.stdout + outcome.stderr
        return outcome.stdout

    return run_command


@pytest.fixture
def shows_the_lot(run):
    def check(*arguments):
        run("snapshot", *arguments, "seen.png")
        assert np.abs(np.array(Image.open("seen.png"), int) - np.array(LOT)).mean() < 6

    return check


def certificate(name, *options):
    """Self-signed. NAME.pem has it, and NAME-server.pem also has its key."""
    make = f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}"
    subprocess.run([*make.split(), "-keyout", "key", "-out", f"{name}.pem", *options], check=True)
    with open("key") as key, open(f"{name}.pem") as public, open(f"{name}-server.pem", "w") as both:
        both.write(public.read() + key.read())
    return f"{name}-server.pem"


def save_turned(name):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    LOT.rotate(90, expand=True).save(name, exif=exif, quality=95)
    return name


@pytest.mark.parametrize("style", ["plain", "no-length", "no-dashes", "wrong-type", "bare"])
def test_motion_jpeg_in_any_framing(shows_the_lot, spawn, style):
    camera = HttpCamera(spawn, "--style", style, "--fps", 10).start()
    shows_the_lot(camera.uri + "video.cgi", "--frame", 2)


def test_the_answer_decides_what_an_address_is_and_not_its_name(shows_the_lot, spawn):
    shows_the_lot(HttpCamera(spawn).start().uri + "faststream.jpg")
    for style in ("plain", "no-length"):
        turned = HttpCamera(spawn, "--style", style, picture=save_turned("turned.jpg")).start()
        shows_the_lot(turned.uri + "snapshot.cgi?channel=1")


def test_a_video_file_over_http_is_still_a_file(run, tmp_path):
    shutil.copy(EXAMPLES / "lot.webm", tmp_path)
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "lot.jpg").read_bytes()[:30_000])
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        site = f"http://127.0.0.1:{server.server_port}"
        lines = run("count", f"{site}/lot.webm", *SCENE, "--json", "--inference-interval", 39)
        assert [json.loads(line)["frame"] for line in lines.splitlines()] == [0, 39]
        run("snapshot", f"{site}/cut.jpg", "seen.png", fails_with="cut short")
        run("snapshot", site, "seen.png", fails_with="a web page")
        server.shutdown()
    run("snapshot", f"{site}/lot.jpg", "seen.png", fails_with="cannot connect")


def test_count_takes_motion_jpeg_as_live(codi, spawn):
    camera = HttpCamera(spawn).start()
    count = spawn(codi, "count", camera.uri + "video", *SCENE, "--json")
    results = map(json.loads, count.stdout)
    assert next(results)["unknown"] == "starting"
    assert next(result["count"] for result in results if result["count"] is not None) == CARS
    count.send_signal(signal.SIGINT)
    assert count.wait(PATIENCE) == 130


def test_pick_opens_motion_jpeg_and_gives_its_pipeline(codi, spawn, visit):
    pick = spawn(codi, "pick", HttpCamera(spawn).start().uri + "video", *SCENE)
    url = next(word for word in pick.stdout.readline().split() if word.startswith("http://"))
    expect(visit(url).locator("body")).to_contain_text("multipartdemux")


@pytest.mark.parametrize(
    ("password", "typed"),
    [
        ("s3@cret", "s3@cret"),
        ("s3@cret", "s3%40cret"),
        ("s3%cret", "s3%cret"),
        ("s3%41cret", "s3%2541cret"),
        ("s3/cr#e?t: cret", "s3/cr#e?t: cret"),
    ],
)
def test_a_password_as_it_is_typed(shows_the_lot, spawn, password, typed):
    for camera in (Camera(spawn, "--password", password), HttpCamera(spawn, "--password", password)):
        scheme, location = camera.start().uri.replace("admin:s3cret@", "").split("//")
        shows_the_lot(f" {scheme}//admin:{typed}@{location}")


def test_a_password_that_only_looks_escaped(run, shows_the_lot, spawn):
    shows_the_lot(Camera(spawn, "--password", "s3%41cret").start().uri.replace("s3cret", "s3%41cret"))
    http = HttpCamera(spawn, "--password", "s3%41cret").start()
    run("snapshot", http.uri.replace("//", "//admin:s3%41cret@"), "a.png", fails_with="write it as %25")


def test_a_wrong_password_or_path_is_named(run, shows_the_lot, spawn):
    rtsp, http = Camera(spawn, "--password", "s3cret"), HttpCamera(spawn, "--password", "s3cret", "--digest")
    snapshot = http.start().uri.replace("//", "//admin:s3cret@") + "snap.jpg"
    shows_the_lot(snapshot)
    for uri in (rtsp.start().uri, snapshot):
        run("snapshot", uri.replace("s3cret", "s3@cret"), "a.png", fails_with="the user or the password")
    run("snapshot", rtsp.uri + "2", "a.png", fails_with="no stream at that path")


def test_a_certificate_is_trusted_only_when_it_is_given(run, shows_the_lot, spawn):
    certificate("other")
    rtsps = Camera(spawn, "--certificate", certificate("ipcam")).start().uri.replace("rtsp", "rtsps")
    named = certificate("named", "-addext", "subjectAltName=IP:127.0.0.1")
    https = HttpCamera(spawn, "--certificate", named).start().uri.replace("http", "https") + "snap.jpg"
    for uri, ca_file in [(rtsps, "ipcam.pem"), (https, "named.pem")]:
        shows_the_lot(uri, "--tls-ca-file", ca_file)
        run("snapshot", uri, "a.png", fails_with="tls-ca-file")
        run("snapshot", uri, "a.png", "--tls-ca-file", "other.pem", fails_with="not trusted")
    run("snapshot", rtsps, "a.png", "--tls-ca-file", "lot.toml", fails_with="no certificate")


@pytest.mark.parametrize(
    "address",
    [
        "rtsp:/admin:s3cret@127.0.0.1:{port}/main",
        "rtsp//admin:s3cret@127.0.0.1:{port}/main",
        "rtsp:\\\\admin:s3cret@127.0.0.1:{port}\\main",
        " rtsp://admin:s3cret@127.0.0.1:{port}/main",
        "'rtsp://admin:s3cret@127.0.0.1:{port}/main'",
        "admin:s3cret@127.0.0.1:{port}/main",
        "rtps://admin:s3cret@127.0.0.1:{port}/main",
        "rtsp://admin:12/s3cret@127.0.0.1:{port}/main",
        "rtsp://127.0.0.1:{port}/main;token=s3cret",
        "rtsp://127.0.0.1:{port}/user=admin_password=s3cret_channel=1",
        "rtsp://127.0.0.1:{port}/u=admin&p=s3cret",
        "admin;s3cret@127.0.0.1:{port}/main",
        "127.0.0.1:{port}/snap.jpg?pwd=s3cret",
    ],
)
def test_a_mistyped_address_keeps_its_secret(run, spawn, tmp_path, address):
    address = address.format(port=Camera(spawn).port)
    run("snapshot", address, "a.png", fails_with="127.0.0.1")
    run("pick", address, fails_with="127.0.0.1")
    run("snapshot", "lot.jpg", address, "a.png", fails_with="unexpected argument")
    run("snapshot", "lot.jpg", "a.png", address, fails_with="unexpected argument")
    run("serve", address, fails_with="camera list")


def test_an_at_sign_in_a_parameter_does_not_begin_the_host(run, spawn):
    address = f"localhost:{Camera(spawn).port}/live"
    run("snapshot", f"rtsp://{address}?password=a@s3cret", "a.png", fails_with=address)


def test_channels_of_one_recorder_have_their_own_names(run, spawn):
    recorder = HttpCamera(spawn).start().uri
    channels = [f"{recorder}snap.jpg?channel={number}" for number in (1, 2)]
    lines = run("count", *(f"{uri}&token=s3cret" for uri in channels), *SCENE, "--json", "-o", "copies/")
    assert [json.loads(line)["source"] for line in lines.splitlines()] == channels
    assert sorted(os.listdir("copies")) == ["snap-channel=1.jpg", "snap-channel=2.jpg"]


def test_the_manuals_pipeline_takes_the_video_when_sound_comes_first(spawn):
    manual = (PROJECT / "docs/live.md").read_text()
    line = manual[manual.index("rtspsrc location") :].split("videoconvert")[0].replace("\\\n", "")
    line = line.replace("rtsp://camera/stream", Camera(spawn, "--audio-first").start().uri + " latency=0")
    for _ in range(5):
        command = f"gst-launch-1.0 -v {line} videoconvert ! fakesink silent=false num-buffers=3"
        # Not by its status: rtspsrc may fail to send PAUSE as the pipeline closes.
        done = subprocess.run(command.split(), check=False, capture_output=True, text=True, timeout=PATIENCE)
        assert "Got EOS" in done.stdout and done.stdout.count("last-message = chain") == 3, done.stderr


def test_serve_counts_every_kind_of_camera(codi, spawn, tmp_path):
    http = HttpCamera(spawn, picture=shutil.copy("lot.jpg", "view.jpg")).start()
    rtsps = Camera(spawn, "--certificate", certificate("ipcam"), "--audio-first", "--password", "s3@cret")
    secure = rtsps.start().uri.replace("rtsp", "rtsps").replace("s3cret", "s3@cret")
    cameras = {
        "mjpeg": [http.uri + "video"],
        "snapshot": [http.uri + "snapshot.cgi", "inference-interval = 1000"],
        "file": ["view.jpg"],
        "udp": [Camera(spawn, "--only", "udp").start().uri],
        "rtsps": [secure, "tls-ca-file = 'ipcam.pem'"],
        "untrusted": [secure],
    }
    write_list(tmp_path, "", cameras)
    server = Server(spawn, codi, tmp_path)
    eventually(lambda: all(server.count(name) == CARS for name in list(cameras)[:-1]))
    assert "tls-ca-file" in eventually(lambda: server.cameras()["untrusted"]["problem"])
    # The test's camera answers 503 while it closes the stream that was refused over TCP.
    about_udp = [line for line in server.log.read_text().splitlines() if "udp" in line]
    assert all(line.endswith(("status 503", "counting again")) for line in about_udp)

    fewer = LOT.copy()
    fewer.paste(LOT.crop((204, 24, 262, 128)), (146, 24))
    fewer.save("next.jpg", quality=95)
    os.replace("next.jpg", "view.jpg")
    eventually(lambda: all(server.count(name) == CARS - 1 for name in ("mjpeg", "snapshot", "file")))
    http.process.kill()
    eventually(lambda: all(server.cameras()[name]["problem"] for name in ("mjpeg", "snapshot")))
    assert server.count("mjpeg") is None and server.count("snapshot") is None
    assert "cret" not in server.log.read_text() and "GStreamer-" not in server.log.read_text()


def test_a_picture_file_that_is_no_longer_written_becomes_unknown(codi, spawn, tmp_path):
    write_list(tmp_path, "", {"file": [save_turned("view.jpg"), "inference-period = '200ms'"]})
    server = Server(spawn, codi, tmp_path)
    eventually(lambda: server.count("file") == CARS)
    # The gap between two pictures says how long one stands.
    for _ in range(2):
        frame = server.cameras()["file"]["result"]["frame"]
        save_turned("view.jpg")
        eventually(lambda frame=frame: server.cameras()["file"]["result"]["frame"] > frame + 1)
    assert "not been rewritten" in eventually(lambda: server.cameras()["file"]["problem"])
    assert server.count("file") is None
    save_turned("view.jpg")
    eventually(lambda: server.count("file") == CARS)
