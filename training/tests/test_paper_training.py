"""Tiny runs of the paper's recipe, from a set on disk to a count by the Rust library."""

import argparse
import json
import socket
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from codi_training.data.samples import read_set
from codi_training.model.backbone import DINOV2_SMALL
from codi_training.paper import frozen
from codi_training.paper.__main__ import main
from codi_training.paper.examples import augmented
from codi_training.paper.train import Recipe

TINY = "--image-size 64 --widths 32 32 --condition-width 12 --head-width 16 --context-width 24"
RECIPE = "--epochs 40 --batch 4 --rate 2e-3 --workers 0"
EXEMPLAR = ["--exemplars", "20,20,80,80"]


@pytest.fixture(scope="module")
def nvidia_file(fixtures, tmp_path_factory):
    """The reduced RADIO, laid out as NVIDIA's download is."""
    conditioner = torch.load(fixtures / "fewshot/model000150.pt", "cpu", weights_only=True)["conditioner"]
    tensors = {
        name.removeprefix("embedders.0.backbone.").replace("model.", "base_model.", 1): tensor.half()
        for name, tensor in conditioner.items()
    }
    path = tmp_path_factory.mktemp("radio") / frozen.RADIO_FILE
    torch.save({"args": argparse.Namespace(model="vit"), "state_dict": tensors}, path)
    return path


@pytest.fixture(scope="module")
def arguments(data, fixtures, nvidia_file):
    parts = ["--backbone", str(nvidia_file), "--vae", str(fixtures / "vae")]
    return ["train", str(data / "discs"), *parts, *TINY.split(), *RECIPE.split()]


@pytest.fixture(scope="module")
def run(arguments, tmp_path_factory):
    """Trained in two processes, and exported."""
    folder = tmp_path_factory.mktemp("paper")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    # After "--", torchrun does not take --run for its own --run-path.
    subprocess.run([*torchrun, "-m", "--", "codi_training.paper", *arguments, "--run", folder], check=True)
    main(["export", "--run", str(folder), str(folder / "model.safetensors")])
    return folder


def losses(folder):
    return np.loadtxt(folder / "losses.csv", delimiter=",", ndmin=2)[:, 1]


def count(codi, data, model, *flags):
    command = [codi, "count", "--json", "--steps", "3", "--model", model, *flags, data / "discs/images/0.png"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def test_two_processes_lower_the_loss(run):
    assert len(losses(run)) == 30
    assert losses(run)[-8:].mean() < 0.7 * losses(run)[:8].mean()


def test_one_resumed_process_takes_the_same_steps_as_two(run, arguments, tmp_path):
    for step in ("2", "5"):
        main([*arguments, "--run", str(tmp_path), "--stop-at", step, "--micro-batch", "3"])
    np.testing.assert_allclose(losses(tmp_path), losses(run)[:5], rtol=1e-3)
    with pytest.raises(SystemExit, match="another seed"):
        main([*arguments, "--run", str(tmp_path), "--seed", "1"])


def test_rust_counts_with_the_raw_and_the_averaged_weights(run, codi, data):
    main(["export", "--run", str(run), "--ema", str(run / "ema.safetensors")])
    raw, average = (count(codi, data, run / f"{name}.safetensors", *EXEMPLAR) for name in ("model", "ema"))
    assert raw["points"] and average["points"] and raw["points"] != average["points"]


def test_reference_less_adaptation_trains_only_the_queries(run, arguments, codi, data, tmp_path):
    start = ["--reference-less", "--start-from", str(run / "model.safetensors")]
    main([*arguments, *start, "--run", str(tmp_path), "--stop-at", "2"])
    main(["export", "--run", str(tmp_path), str(tmp_path / "model.safetensors")])
    before, after = (load_file(folder / "model.safetensors") for folder in (run, tmp_path))
    assert all(torch.equal(after[name], before[name]) for name in after.keys() & before.keys())
    assert len(after.keys() - before.keys()) == 36
    assert count(codi, data, tmp_path / "model.safetensors")["points"]


def test_dinov2_as_the_backbone(arguments, codi, data, tmp_path):
    two_blocks = {
        name: tensor
        for name, tensor in load_file(DINOV2_SMALL.path()).items()
        if name.startswith(("embeddings.", "encoder.layer.0.", "encoder.layer.1."))
    }
    save_file(two_blocks, tmp_path / "model.safetensors")
    main([*arguments, "--backbone", str(tmp_path), "--run", str(tmp_path), "--stop-at", "2"])
    main(["export", "--run", str(tmp_path), str(tmp_path / "mine.safetensors")])
    info = subprocess.check_output([codi, "model", "info", tmp_path / "mine.safetensors"], text=True)
    assert "DINOv2" in info and "research" not in info
    assert count(codi, data, tmp_path / "mine.safetensors", *EXEMPLAR)["points"]


def test_rust_takes_the_backbone_from_nvidias_file_when_a_checkpoint_lacks_it(
    fixtures, nvidia_file, codi, data, tmp_path
):
    whole = fixtures / "fewshot/model000150.pt"
    file = torch.load(whole, "cpu", weights_only=True)
    file["conditioner"] = {name: t for name, t in file["conditioner"].items() if ".backbone." not in name}
    torch.save(file, bare := tmp_path / "bare.pt")
    (tmp_path / "config.yaml").write_bytes(whole.with_name("config.yaml").read_bytes())
    flags = [*EXEMPLAR, "--vae", fixtures / "vae"]
    assert frozen.RADIO_FILE in subprocess.check_output([codi, "model", "info", bare], text=True)
    with_embedded, with_nvidias = (
        count(codi, data, whole, *flags),
        count(codi, data, bare, *flags, "--backbone", nvidia_file),
    )
    # NVIDIA's file rounds the pixel statistics to f16.
    assert with_nvidias["points"][0] == pytest.approx(with_embedded["points"][0], abs=0.01)


def test_labels_follow_the_picture_through_tiling_and_flips(data):
    sample = read_set(data / "discs")[0]
    # Large enough to be tiled.
    sample.boxes = sample.boxes + np.array([-20, -20, 20, 20])
    counts = set()
    for seed in range(12):
        canvas = augmented(sample, 256, np.random.default_rng(seed))
        centres = (canvas.boxes[:, :2] + canvas.boxes[:, 2:]) / 2
        columns, rows = np.vstack([canvas.points, centres]).astype(int).T
        assert (canvas.pixels[0, rows, columns] > 0.8).all()
        counts.add(len(canvas.points))
    assert min(counts) == 9 < max(counts)


def test_fsc147_is_read_from_its_training_split(tmp_path):
    (tmp_path / "images_384_VarV2").mkdir()
    (tmp_path / "images_384_VarV2/7.jpg").touch()
    corners = [[[x, 2], [x, 9], [x + 5, 9], [x + 5, 2]] for x in range(4)]
    labels = {"7.jpg": {"points": [[3, 4]], "box_examples_coordinates": corners}}
    (tmp_path / "annotation_FSC147_384.json").write_text(json.dumps(labels), "utf-8-sig")
    (tmp_path / "Train_Test_Val_FSC_147.json").write_text(json.dumps({"train": ["7.jpg"], "val": ["8.jpg"]}))
    (sample,) = read_set(tmp_path)
    assert sample.points.tolist() == [[3, 4]]
    assert sample.candidates.tolist() == [[0, 2, 5, 9], [1, 2, 6, 9], [2, 2, 7, 9]]


def test_the_rate_warms_up_for_five_epochs_and_ends_at_zero():
    recipe = Recipe(200, 16, 4, 1e-4, constant_rate=False, workers=0)
    assert [recipe.rate_at(epoch) for epoch in (0, 5, 200)] == pytest.approx([1e-6, 1e-4, 0])
