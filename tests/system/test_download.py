"""The backbone's download, from a hub on loopback that can stall and fail."""

import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from rig import CARS, EXAMPLES, PATIENCE, eventually

COUNT = ["count", EXAMPLES / "lot.jpg", "--scene-file", EXAMPLES / "lot.toml"]


class Request(BaseHTTPRequestHandler):
    def begin(self, status, length):
        self.send_response(status)
        self.send_header("Content-Length", length)
        self.send_header("ETag", '"blob"')
        self.send_header("X-Repo-Commit", self.path.split("/")[-2])
        self.end_headers()

    def do_HEAD(self):
        self.begin(200, len(self.server.file))

    def do_GET(self):
        hub, half = self.server, len(self.server.file) // 2
        hub.downloads += 1
        if hub.fault == "page":
            self.begin(403, 7)
            self.wfile.write(b"blocked")
            return
        self.begin(200, len(hub.file))
        self.wfile.write(hub.file[:half])
        if hub.fault != "hang up" and hub.goes_on.wait(PATIENCE):
            self.wfile.write(hub.file[half:])


@pytest.fixture
def hub(codi, tmp_path):
    fetched = subprocess.check_output([codi, "model", "fetch"], text=True)
    hub = ThreadingHTTPServer(("127.0.0.1", 0), Request)
    hub.file = Path(fetched.splitlines()[0].removeprefix("backbone: ")).read_bytes()
    hub.downloads, hub.fault, hub.goes_on = 0, None, threading.Event()
    hub.environment = os.environ | {
        "HF_HUB_CACHE": str(tmp_path / "cache"),
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
    }
    threading.Thread(target=hub.serve_forever, daemon=True).start()
    yield hub
    hub.goes_on.set()
    hub.shutdown()


def run(codi, hub, *arguments):
    return subprocess.run(
        [codi, *arguments], env=hub.environment, check=False, capture_output=True, text=True
    )


def test_downloads_that_meet_or_are_killed_leave_a_whole_cache(codi, hub, spawn):
    def fetch():
        return spawn(codi, "model", "fetch", env=hub.environment, stderr=subprocess.PIPE)

    killed = fetch()
    eventually(lambda: hub.downloads == 1)
    others = [fetch(), fetch()]
    assert all("Waiting" in own.stderr.readline() for own in others)
    killed.kill()
    killed.wait()
    hub.goes_on.set()
    assert [own.wait(PATIENCE) for own in others] == [0, 0] and hub.downloads == 2

    hub.shutdown()
    hub.server_close()
    assert f"lot.jpg: {CARS}," in run(codi, hub, *COUNT).stdout


@pytest.mark.parametrize("fault", ["hang up", "page", "stall"])
def test_a_failed_download_is_made_again(codi, hub, fault):
    hub.fault = fault
    patience, hub.environment = hub.environment, hub.environment | {"HF_HUB_DOWNLOAD_TIMEOUT": "1"}
    assert "downloading" in run(codi, hub, "model", "fetch").stderr
    hub.fault, hub.environment = None, patience
    hub.goes_on.set()
    assert run(codi, hub, "model", "fetch").returncode == 0


def test_the_doctor_and_gst_inspect_download_nothing(codi, hub, tmp_path):
    outcome = run(codi, hub, "doctor")
    assert outcome.returncode == 1 and "codi model fetch" in outcome.stdout
    hub.environment["GST_REGISTRY"] = str(tmp_path / "registry")
    hub.environment["GST_PLUGIN_PATH"] = str(tmp_path)
    (tmp_path / "libgstcodi.so").symlink_to(codi.parent / "deps/libgstcodi.so")
    assert "exemplars" in run("gst-inspect-1.0", hub, "codicount").stdout
    assert hub.downloads == 0 and not (tmp_path / "cache").exists()
