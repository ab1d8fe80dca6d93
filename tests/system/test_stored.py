"""What users have stored must open in every release. Add files to tests/stored, and never change one."""

import hashlib
import json
import lzma
import shutil
import subprocess

import pytest
from rig import CARS, EXAMPLES, PROJECT, Server, eventually, write_list
from safetensors.numpy import load_file

STORED = PROJECT / "tests/stored"


def count(codi, *flags):
    return json.loads(subprocess.check_output([codi, "count", "--json", "lot.jpg", *flags], cwd=STORED))


def test_a_scene_file_of_version_1(codi):
    result = count(codi, "--scene-file", "scene-1.toml")
    assert [(entry["name"], entry["count"]) for entry in result["classes"]] == [("car", 7), ("line", 0)]
    zones = [(zone["name"], zone["count"], zone["capacity"]) for zone in result["zones"]]
    assert zones == [("north row", 6, 10), ("space 1", 1, 1), ("space 2", 0, 1)]


def test_a_camera_list_of_version_1(codi, spawn, tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    shutil.copy(STORED / "cameras-1.toml", tmp_path / "cameras.toml")
    shutil.copy(EXAMPLES / "lot.webm", tmp_path)
    server = Server(spawn, codi, tmp_path)
    eventually(lambda: server.count("north") in (7, 8) and server.count("south") == 0)
    assert eventually(lambda: '"source":"south"' in (tmp_path / "counts.jsonl").read_text())


def test_a_history_of_version_1(codi, spawn, tmp_path):
    """Of two short runs, with totals of 31, 9 in and 4 out."""
    shutil.copy(STORED / "history-1.sqlite", tmp_path)
    shutil.copy(STORED / "lot.jpg", tmp_path)
    line = '[[line]]\nname = "gate"\npoints = [[320, 130], [320, 236]]\n'
    (tmp_path / "lot.toml").write_text((EXAMPLES / "lot.toml").read_text() + line)
    write_list(tmp_path, "", {"north": ["lot.jpg"]})
    server = Server(spawn, codi, tmp_path, "--history", "history-1.sqlite")
    rows = server.history("north", to="2025-01-20T10:29:09Z", step="1s")
    assert [row["count"] for row in rows] == [""] * 3 + ["14"] * 3 + [""] * 5 + ["14"] * 2
    assert ",".join(rows[-1].values()) == "2025-01-20T10:29:08Z,north,,14,6,20,14,14,1,31,9,4"
    eventually(lambda: server.count("north") == CARS)
    result = server.cameras()["north"]["result"]
    assert result["total"] == 31
    assert result["lines"] == [
        {"name": "gate", "in": 9, "out": 4, "classes": [{"name": "car", "in": 9, "out": 4}]}
    ]


@pytest.mark.parametrize(
    ("version", "sha256"), [(1, "34f60f0261728870"), (2, "64c83ba48dec08fd"), (3, "1d89cfe544650a1a")]
)
def test_codi_small_weights(codi, version, sha256):
    path = STORED / f"codi-small-{version}.safetensors"
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    assert digest.startswith(sha256), "if it links to the bundled weights, put the released ones there"
    # Without exemplars, so that its finder runs too.
    assert count(codi, "--model", path)["count"] == CARS


def test_the_papers_weights_of_version_1(codi, tmp_path):
    """A tiny model with random weights, which has no count to get right."""
    assert "estimate" in count(codi, "--model", "codi-paper-1.safetensors", "--exemplars", "97,34,40,84")
    stored, again = STORED / "codi-paper-1.safetensors", tmp_path / "again.safetensors"
    subprocess.run([codi, "model", "convert", stored, again], check=True)
    stored, again = load_file(stored), load_file(again)
    assert all(name.startswith("backbone.") for name in stored.keys() - again.keys())
    assert all((stored[name] == tensor).all() for name, tensor in again.items())


def test_urm_weights_of_version_1(codi, tmp_path):
    """Its weights repeat a short pattern, so that a whole ResNet-50 packs small."""
    model = tmp_path / "urm.safetensors"
    model.write_bytes(lzma.decompress((STORED / "urm-1.safetensors.xz").read_bytes()))
    result = count(codi, "--model", model, "--exemplars", "97,34,40,84")
    assert result["estimate"] == pytest.approx(4.4285, rel=1e-3)
