"""Times the backbone in PyTorch and in the Rust library, taking turns, at one thread count."""

import os
import statistics
import subprocess
import time

import torch

from codi_training.model.backbone import PATCH, Backbone

RUST = ["cargo", "bench", "--quiet", "--workspace", "--bench", "backbone"]


def compare(sides: list[int], threads: int, rounds: int) -> None:
    """Prints the median milliseconds of each, for square canvases of so many patches a side."""
    backbone = Backbone()
    environment = os.environ | {"RAYON_NUM_THREADS": str(threads)}
    pipe = subprocess.PIPE
    with subprocess.Popen(RUST, stdin=pipe, stdout=pipe, text=True, env=environment) as rust:

        def time_rust(side: int) -> float:
            print(side * PATCH, file=rust.stdin, flush=True)
            if not (line := rust.stdout and rust.stdout.readline()):
                raise SystemExit(f"`{' '.join(RUST)}` failed")
            return float(line)

        def time_pytorch(side: int) -> float:
            canvas = torch.zeros(1, side * PATCH, side * PATCH, 3)
            start = time.perf_counter()
            backbone(canvas)
            return time.perf_counter() - start

        print("threads  pixels  codi ms  PyTorch ms  codi / PyTorch")
        for side in sides:
            _warm_up, *turns = [(time_rust(side), time_pytorch(side)) for _ in range(rounds + 1)]
            ours, theirs = (1000 * statistics.median(times) for times in zip(*turns, strict=True))
            print(f"{threads:7} {side * PATCH:6}² {ours:8.0f} {theirs:11.0f} {ours / theirs:15.2f}")
