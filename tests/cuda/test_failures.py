"""GPUs that cannot be used, run out of memory or overflow."""

import json
import os
import signal
import subprocess
import time

import numpy as np
import pytest
from conftest import STORED, TINY, simulated_environment
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

UNUSABLE = [
    ({"fault": "no-device"}, "finds no GPU"),
    ({"fault": "old-driver"}, "the driver is older"),
    ({"capability": 61}, "the GPU is older"),
    ({"fault": "wrong-products"}, "wrong answer in a self-test"),
    ({"memory": 100}, "out of memory"),
]


@pytest.mark.parametrize(("gpu", "reason"), UNUSABLE)
def test_cuda_fails_and_auto_falls_back_with_the_reason(launch, corner, gpu, reason):
    properties = f"{corner.properties} {TINY}"
    refused = launch(corner.source(), f"{properties} device=cuda", fails=True, **gpu)
    assert reason in refused.output and "weights" not in refused.output and not refused.results
    fallen_back = launch(corner.source(), properties, **gpu)
    assert reason in fallen_back.output and "on the CPU" in fallen_back.output
    expected = launch(corner.source(), f"{properties} device=cpu")
    assert [result["points"] for result in fallen_back.results] == [
        result["points"] for result in expected.results
    ]


def test_the_command_gives_the_reason_too(corner):
    command = [
        os.environ["CODI_COMMAND"],
        "count",
        "--json",
        corner.reference,
        "--exemplars",
        corner.exemplars,
    ]
    environment = simulated_environment(fault="old-driver")
    process = subprocess.run(command, check=True, env=environment, capture_output=True, text=True)
    assert json.loads(process.stdout)["count"] > 0 and process.stderr.count("the driver is older") == 1


def test_a_gpu_without_memory_pools_counts_but_takes_no_graphs(launch, corner):
    properties = f"{corner.properties} {TINY} device=cuda"
    assert len(launch(corner.source(), properties, fault="no-memory-pools").results) == 3
    refused = launch(corner.source(), f"{properties} cuda-graphs=true", fails=True, fault="no-memory-pools")
    assert "no memory pools" in refused.output


@pytest.mark.parametrize("way", ["", "cuda-graphs=true", "batch-size=2"])
def test_running_out_of_memory_at_any_stage_is_an_error_that_says_so(launch, corner, way):
    properties = f"{corner.properties} {TINY} device=cuda {way}"
    self_test, pinning, first, *_ = (
        count.get("allocations", 0) for count in launch(corner.source(), properties, capability=90).counters
    )
    # While loading, pinning and counting. With graphs, the last is during the capture.
    for number in (self_test + 20, self_test + pinning - 20, self_test + pinning + first - 20):
        run = launch(corner.source(), properties, fails=True, fail_allocation=number)
        assert '"cuda:0" is out of memory' in run.output and not run.results


@pytest.mark.parametrize(
    ("part", "factor", "way"), [("vae.decoder.conv_out", np.inf, ""), ("conditioner.", 1e6, "precision=half")]
)
def test_an_overflow_is_an_error_and_not_a_count(launch, corner, tmp_path, part, factor, way):
    stored, model = STORED / "codi-paper-1.safetensors", tmp_path / "model.safetensors"
    tensors = {
        name: tensor.astype(np.float32) * (factor if name.startswith(part) else 1)
        for name, tensor in load_file(stored).items()
    }
    with safe_open(stored, "np") as file:
        save_file(tensors, model, file.metadata())
    run = launch(corner.source(), f"{corner.properties} model={model} steps=2 device=cuda {way}", fails=True)
    assert "its scores are not numbers" in run.output and not run.results


@pytest.mark.parametrize("fault", ["busy-at-first", "invalid-capture"])
def test_a_passing_fault_spoils_one_input_and_not_the_next(fault):
    clip, model = STORED.parents[1] / "examples/lot.webm", STORED / "codi-paper-1.safetensors"
    flags = [
        f"--model={model}",
        "--steps=2",
        "--exemplars=97,34,40,84",
        "--inference-interval=10",
        "--no-reuse",
    ]
    process = subprocess.run(
        [os.environ["CODI_COMMAND"], "count", clip, clip, *flags, "--json", "--device=cuda", "--cuda-graphs"],
        check=False,
        env=simulated_environment(fault=fault),
        capture_output=True,
        text=True,
    )
    assert process.returncode == 1 and process.stderr.count('cannot use the device "cuda:0"') == 1, (
        process.stderr
    )
    assert [json.loads(line)["frame"] for line in process.stdout.splitlines()][-4:] == [0, 10, 20, 30]


def test_a_stop_during_the_load_leaves_nothing_on_the_gpu(corner, tmp_path):
    log, pipeline = (
        tmp_path / "log",
        f"{corner.source()} ! codicount {corner.properties} device=cuda ! fakesink",
    )
    process = subprocess.Popen(["gst-launch-1.0", *pipeline.split()], env=simulated_environment(log=log))
    # Its first line is the self-test's, which the weights follow.
    while not log.exists() and process.poll() is None:
        time.sleep(0.005)
    time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0
