"""The backbone's download, from a hub on loopback that can stall and fail."""

import os
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from rig import CARS, EXAMPLES, PATIENCE, eventually

COUNT = ["count", EXAMPLES / "lot.jpg", "--scene-file", EXAMPLES / "lot.toml"]
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
URL_PATH = f"/facebook/dinov2-small/resolve/{REVISION}/model.safetensors"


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
        hub.paths.append(self.path)
        if hub.fault == "page":
            self.begin(403, 7)
            self.wfile.write(b"blocked")
            return
        self.begin(200, len(hub.file))
        self.wfile.write(hub.file[:half])
        if hub.fault != "hang up" and hub.resume.wait(PATIENCE):
            self.wfile.write(hub.file[half:])


@pytest.fixture
def hub(codi, tmp_path):
    fetched = subprocess.check_output([codi, "model", "fetch"], text=True)
    hub = ThreadingHTTPServer(("127.0.0.1", 0), Request)
    hub.file = Path(fetched.splitlines()[0].removeprefix("backbone: ")).read_bytes()
    hub.downloads, hub.paths, hub.fault, hub.resume = 0, [], None, threading.Event()
    hub.environment = os.environ | {
        "HF_HUB_CACHE": str(tmp_path / "cache"),
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
    }
    threading.Thread(target=hub.serve_forever, daemon=True).start()
    yield hub
    hub.resume.set()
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
    assert all("Waiting" in other.stderr.readline() for other in others)
    killed.kill()
    killed.wait()
    hub.resume.set()
    assert [other.wait(PATIENCE) for other in others] == [0, 0] and hub.downloads == 2

    hub.shutdown()
    hub.server_close()
    assert f"lot.jpg: {CARS}," in run(codi, hub, *COUNT).stdout


@pytest.mark.parametrize("fault", ["hang up", "page", "stall"])
def test_a_failed_download_is_made_again(codi, hub, fault):
    hub.fault = fault
    usual, hub.environment = hub.environment, hub.environment | {"HF_HUB_DOWNLOAD_TIMEOUT": "1"}
    assert "downloading" in run(codi, hub, "model", "fetch").stderr
    hub.fault, hub.environment = None, usual
    hub.resume.set()
    assert run(codi, hub, "model", "fetch").returncode == 0


def cached_path(codi, hub):
    outcome = run(codi, hub, "model", "fetch")
    assert outcome.returncode == 0, outcome.stderr
    return Path(outcome.stdout.splitlines()[0].removeprefix("backbone: "))


def python_download(hub, **variables):
    arguments = f"'facebook/dinov2-small', 'model.safetensors', revision='{REVISION}'"
    script = f"import huggingface_hub; print(huggingface_hub.hf_hub_download({arguments}))"
    variables |= {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_XET": "1"}
    printed = subprocess.check_output(
        [sys.executable, "-c", script], env=hub.environment | variables, text=True
    )
    return Path(printed.strip())


def test_python_reads_the_cache_that_codi_fills(codi, hub):
    hub.resume.set()
    assert cached_path(codi, hub) == python_download(hub, HF_HUB_OFFLINE="1")
    assert hub.paths == [URL_PATH]


def test_codi_reads_the_cache_that_python_fills(codi, hub):
    hub.resume.set()
    path = python_download(hub)
    hub.environment["HF_HUB_OFFLINE"] = "1"
    assert cached_path(codi, hub) == path and hub.paths.count(URL_PATH) == 1


def test_a_damaged_cache_says_what_to_delete(codi, hub):
    hub.resume.set()
    (blob := cached_path(codi, hub).resolve()).write_text("damaged")
    message = run(codi, hub, *COUNT).stderr
    assert str(blob) in message and "delete it" in message


def test_the_proxy_is_used_unless_the_hub_is_exempt(codi, hub):
    """The mock serves as the proxy too, which is asked for the whole URL."""
    hub.fault, address = "page", hub.environment["HF_ENDPOINT"]
    for exempt in ("", "localhost,127.0.0.1"):
        hub.environment |= {"HTTP_PROXY": address, "NO_PROXY": exempt}
        assert "403" in run(codi, hub, "model", "fetch").stderr
    assert hub.paths == [address + URL_PATH, URL_PATH]


def test_only_the_systems_certificates_are_trusted(codi, hub, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=hub -addext subjectAltName=IP:127.0.0.1"
    files = ["-addext", "basicConstraints=CA:FALSE", "-keyout", key, "-out", certificate]
    subprocess.run(["openssl", *request.split(), *files], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    hub.socket = context.wrap_socket(hub.socket, server_side=True)
    hub.environment["HF_ENDPOINT"] = f"https://127.0.0.1:{hub.server_port}"
    hub.resume.set()
    assert "certificate" in run(codi, hub, "model", "fetch").stderr and not hub.paths
    hub.environment["SSL_CERT_FILE"] = str(certificate)
    assert cached_path(codi, hub).read_bytes() == hub.file


def use_plugin(codi, hub, folder):
    hub.environment |= {"GST_REGISTRY": str(folder / "registry"), "GST_PLUGIN_PATH": str(folder)}
    (folder / "libgstcodi.so").symlink_to(codi.parent / "deps/libgstcodi.so")


def test_gst_launch_says_that_it_downloads(codi, hub, tmp_path):
    use_plugin(codi, hub, tmp_path)
    hub.resume.set()
    pipeline = "videotestsrc num-buffers=1 ! codicount mode=blocking exemplars=10,10,60,60 ! fakesink"
    outcome = run("gst-launch-1.0", hub, *pipeline.split())
    assert outcome.returncode == 0 and outcome.stderr.count("Downloading model.safetensors") == 1


def test_the_doctor_and_gst_inspect_download_nothing(codi, hub, tmp_path):
    outcome = run(codi, hub, "doctor")
    assert outcome.returncode == 1 and "codi model fetch" in outcome.stdout
    use_plugin(codi, hub, tmp_path)
    assert "exemplars" in run("gst-inspect-1.0", hub, "codicount").stdout
    assert hub.downloads == 0 and not (tmp_path / "cache").exists()
