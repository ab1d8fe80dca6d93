"""Input past the limits of docs/limits.md, where reading it all would be slow. Each must be refused."""

import functools
import subprocess
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image
from rig import EXAMPLES, PATIENCE

LOT = EXAMPLES / "lot.jpg"
HUGE = 1 << 36
CAMERA = "[[camera]]\nname = '{}'\nuri = 'a.webm'\n"
CLASS = "version = 1\n[[class]]\nname = 'car'\n"


@pytest.fixture
def refuses(codi, tmp_path):
    def run(limit, *arguments):
        outcome = subprocess.run(
            [codi, *arguments], cwd=tmp_path, check=False, capture_output=True, text=True, timeout=PATIENCE
        )
        assert outcome.returncode in (1, 2) and limit in outcome.stderr and not outcome.stdout

    return run


def sparse(path, length=HUGE, start=b""):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(length)


@pytest.mark.parametrize(
    ("limit", "arguments"),
    [
        ("1 MiB", ["count", LOT, "--scene-file"]),
        ("1 MiB", ["serve"]),
        ("1 GiB", ["eval"]),
        ("256 MiB", ["count", LOT, "--model"]),
    ],
)
def test_a_file_of_64_gib(refuses, tmp_path, limit, arguments):
    sparse(tmp_path / "huge")
    refuses(limit, *arguments, "huge")


@pytest.mark.parametrize(
    ("limit", "arguments"),
    [
        ("more than 16", ["count", LOT, "--exemplars", "1,1,9,9;" * 10_000]),
        ("1000", ["count", LOT, "--steps", "1001"]),
        ("1024", ["serve", "cameras.toml", "--shard", "0/1025"]),
        ("256", ["bench", LOT, "--streams", "257"]),
    ],
)
def test_a_flag(refuses, limit, arguments):
    refuses(limit, *arguments)


def test_too_many_cameras(refuses, tmp_path):
    (tmp_path / "cameras.toml").write_text("version = 1\n" + "".join(map(CAMERA.format, range(20_000))))
    refuses("4096", "serve", "cameras.toml")


def test_too_many_spaces(refuses, tmp_path):
    (tmp_path / "a.json").write_text("[" + ",".join(['{"points":[[0,0],[9,0],[9,9]]}'] * 30_000) + "]")
    (tmp_path / "scene.toml").write_text(f"parking-json = 'a.json'\n{CLASS}")
    refuses("2000", "count", LOT, "--scene-file", "scene.toml")


def test_a_small_file_of_a_huge_picture(refuses, tmp_path):
    Image.new("1", (12_000, 12_000)).save(tmp_path / "huge.png")
    refuses("8192", "snapshot", "huge.png", "copy.png")


def test_a_huge_header_and_a_huge_pickle(refuses, tmp_path):
    sparse(tmp_path / "a.safetensors", 1 << 27, (1 << 26).to_bytes(8, "little") + b"{")
    refuses("8 MiB", "model", "info", "a.safetensors")
    with zipfile.ZipFile(tmp_path / "a.pt", "w") as file:
        file.writestr("a/data.pkl", bytes(1 << 24))
    refuses("8 MiB", "model", "info", "a.pt")


def test_an_endless_picture_from_a_uri(refuses, tmp_path):
    sparse(tmp_path / "huge.jpg")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        refuses("256 MiB", "snapshot", f"http://127.0.0.1:{server.server_port}/huge.jpg", "copy.png")
        server.shutdown()
