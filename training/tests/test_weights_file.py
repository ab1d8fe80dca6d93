"""The codi-small format: its versions, and the backbone that a file names."""

import hashlib
import json
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from codi_training import export, hub
from codi_training.__main__ import main
from codi_training.average import average
from codi_training.data import cache
from codi_training.model.backbone import DINOV2_SMALL, Backbone
from codi_training.model.counter import CanvasRule
from codi_training.model.small import Head

STORED = Path(__file__).parents[2] / "tests/stored"


def description_of(path):
    with safe_open(path, "pt") as file:
        return json.loads(file.metadata()["codi"])


def test_a_version_1_file_is_exported_as_the_latest_with_the_same_outputs(tmp_path):
    released, path = STORED / "codi-small-1.safetensors", tmp_path / "model.safetensors"
    export.export(export.load(released), path)
    before, after = description_of(released), description_of(path)
    assert before["version"] == 1 and "backbone" not in before
    changes = {"version": 3, "backbone": asdict(DINOV2_SMALL) | {"taps": [2, 5, 8]}, "kinds": []}
    assert after == before | changes | {
        "unet": before["unet"] | {"out_channels": 24},
        "sha256": after["sha256"],
    }
    old, new = load_file(released), load_file(path)
    assert old.keys() == new.keys()
    for name, tensor in old.items():
        if name.startswith("unet.out.2."):
            tensor = torch.cat([tensor[[*range(8), 8, 8, 8, 8, 9, 9, 9, 9]], 0 * tensor[:8]])
        assert torch.equal(new[name], tensor), name


def test_an_average_takes_its_kinds_only_from_heads_that_have_them():
    new, again, old = map(export.load, [export.BUNDLED, export.BUNDLED, STORED / "codi-small-1.safetensors"])
    head = average([new, old], [3, 1]).head
    expected = 0.75 * again.head.projection.weight + 0.25 * old.head.projection.weight
    torch.testing.assert_close(head.projection.weight, expected)
    torch.testing.assert_close(head.kind_probes, again.head.kind_probes)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"repository": "../up"}, "repository"),
        ({"file": "a/../b"}, "file"),
        ({"sha256": "abc"}, "sha256"),
        ({"taps": (5, 2, 8)}, "taps"),
        ({"taps": (2, 5)}, "taps"),
        ({"heads": 5}, "heads"),
        ({"patch": 16}, "patches of 16"),
        ({"revision": 7}, "string"),
    ],
)
def test_an_invalid_backbone_is_refused(tmp_path, change, cause):
    export.export(
        export.Model(Head(replace(DINOV2_SMALL, **change)), None, CanvasRule(), 0.4), tmp_path / "model"
    )
    with pytest.raises(SystemExit, match=f"is not a weights file.*{cause}"):
        export.load(tmp_path / "model")


def test_training_uses_and_exports_the_backbone_that_the_file_names(data, codi, tmp_path, monkeypatch):
    kept = ("embeddings", "encoder.layer.0.", "encoder.layer.1.", "encoder.layer.2.")
    tensors = {name: t for name, t in load_file(DINOV2_SMALL.path()).items() if name.startswith(kept)}
    save_file(tensors, file := tmp_path / "short.safetensors")
    sha256 = hashlib.sha256(file.read_bytes()).hexdigest()
    spec = replace(
        DINOV2_SMALL, repository="someone/short", revision="v1", file=file.name, sha256=sha256, taps=(0, 1, 2)
    )
    spec = replace(spec, bytes=file.stat().st_size)
    files = {(spec.repository, spec.file, spec.revision): file}
    monkeypatch.setattr(
        hub, "hf_hub_download", lambda repository, name, revision: files[repository, name, revision]
    )
    monkeypatch.setattr(cache, "SHARD_CROPS", 4)
    start, output = tmp_path / "start.safetensors", tmp_path / "output.safetensors"
    export.export(export.Model(Head(spec), None, CanvasRule(), 0.4), start)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["", *map(str, arguments), f"--run={tmp_path / 'run'}"])
        main()

    run("cache", "--data", data, "--shards=1", "--start-from", start)
    run("train", "--steps=1")
    run("export", "--threshold=0.4", output)
    assert export.load(output).head.backbone == spec
    flags = ["--model", output, "--backbone", tmp_path, "--exemplars", "22,22,36,36", "--json"]
    assert "points" in json.loads(
        subprocess.check_output([codi, "count", data / "discs/images/0.png", *flags])
    )
    with pytest.raises(SystemExit, match="another backbone"):
        run("train", "--start-from", export.BUNDLED)
    with pytest.raises(SystemExit, match="damaged"):
        Backbone(replace(spec, sha256="0" * 64))
    with pytest.raises(SystemExit, match="lacks the width, patch or taps"):
        Backbone(replace(spec, taps=(0, 1, 3)))
    assert Backbone(spec, folder=tmp_path)(torch.zeros(1, 28, 42, 3)).shape == (1, 2, 3, spec.features)
