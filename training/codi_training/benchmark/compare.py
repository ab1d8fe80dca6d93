"""Times the runtimes on one frame, interleaved so that all see the same machine load."""

import csv
import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from codi_training import export
from codi_training.arrays import Array
from codi_training.benchmark import runtimes
from codi_training.benchmark.network import PinnedNetwork
from codi_training.benchmark.runtimes import Runtime
from codi_training.data.sets import read_pixels, read_set
from codi_training.model.backbone import Backbone
from codi_training.model.peaks import peaks
from codi_training.validate import in_region

# Timed counts in each round, after one warm-up.
COUNTS = {"cpu": 3, "cuda": 100}


@dataclass(frozen=True)
class Task:
    command: str
    weights: Path
    backbone: Path | None
    picture: Path
    exemplars: str
    device: str
    threads: int
    labelled: Path | None

    def run_codi(self, precision: str, *arguments: str | Path) -> str:
        flags = [f"--model={self.weights}", f"--device={self.device}", f"--threads={self.threads}"]
        flags += [f"--backbone={self.backbone}"] if self.backbone else []
        command = [self.command, *arguments, *flags, f"--precision={precision}"]
        done = subprocess.run(command, check=False, stdout=subprocess.PIPE, text=True)
        if done.returncode:
            raise SystemExit(f"{self.command} failed")
        return done.stdout

    def time_codi(self, precision: str) -> float:
        flags = [f"--exemplars={self.exemplars}", f"--counts={COUNTS[self.device]}", "--no-reuse", "--json"]
        return float(json.loads(self.run_codi(precision, "bench", self.picture, *flags))["median_ms"])

    def score_codi(self, precision: str, labelled: Path) -> float:
        with tempfile.NamedTemporaryFile("r", suffix=".csv") as file:
            self.run_codi(precision, "eval", labelled, "--csv", file.name)
            rows = csv.DictReader(Path(file.name).read_text().splitlines())
            return statistics.mean(abs(float(row["error"])) for row in rows)


class Pipeline:
    """Pre-processing with OpenCV, and peak finding, around a runtime."""

    def __init__(self, task: Task) -> None:
        model = export.load(task.weights)
        head, rule, self.threshold = model.head, model.rule, model.threshold
        pixels = read_pixels(task.picture)
        boxes = np.array([box.split(",") for box in task.exemplars.split(";") if box.strip()], float)
        boxes[:, 2:] += boxes[:, :2]
        height, width = pixels.shape[:2]
        self.size, self.canvas_size = (width, height), rule.size(width, height, boxes)
        self.scale = np.divide(self.canvas_size, self.size)
        self.frame = self.to_frame(pixels)
        self.canvas = self.draw(self.frame).to(task.device)
        backbone = Backbone(head.backbone, device=task.device, folder=task.backbone)
        self.network = PinnedNetwork(backbone, head, self.canvas, boxes * np.tile(self.scale, 2))

    @staticmethod
    def to_frame(pixels: Array) -> Array:
        return cv2.cvtColor(
            pixels[: len(pixels) // 2 * 2, : pixels.shape[1] // 2 * 2], cv2.COLOR_RGB2YUV_I420
        )

    def draw(self, frame: Array) -> Tensor:
        planes = torch.from_numpy(cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_I420))[None].permute(0, 3, 1, 2)
        canvas = torch.nn.functional.interpolate(
            planes, self.canvas_size[::-1], mode="bilinear", antialias=True
        )
        return canvas.permute(0, 2, 3, 1).contiguous()

    def points(self, runtime: Runtime, frame: Array) -> Array:
        points: Array = peaks(runtime(self.draw(frame)), self.threshold)[:, :2] / self.scale
        return points

    def time(self, runtime: Runtime) -> float:
        times = []
        for _ in range(1 + COUNTS[self.canvas.device.type]):
            start = time.perf_counter()
            self.points(runtime, self.frame)
            times.append(1000 * (time.perf_counter() - start))
        return statistics.median(times[1:])

    def score(self, runtime: Runtime, labelled: Path) -> float:
        errors = []
        for picture in read_set(labelled):
            points = self.points(runtime, self.to_frame(picture.pixels()))
            count = sum(in_region(point, picture.region) for point in points)
            errors.append(abs(count - sum(map(len, picture.boxes.values()))))
        return statistics.mean(errors)


def compare(task: Task, rounds: int) -> None:
    pipeline, on_cpu = Pipeline(task), task.device == "cpu"
    others = {"PyTorch f32": runtimes.pytorch(pipeline.network, torch.device(task.device))}
    if on_cpu:
        with tempfile.TemporaryDirectory() as folder:
            others |= runtimes.onnx_runtimes(pipeline.network, pipeline.canvas, task.threads, Path(folder))
    ours = {f"gst-codi {precision}": precision for precision in ("auto", "half", "full")}
    timers: dict[str, Callable[[], float]] = {
        name: partial(task.time_codi, precision) for name, precision in ours.items()
    }
    timers |= {name: partial(pipeline.time, runtime) for name, runtime in others.items()}
    scorers = {name: partial(task.score_codi, precision) for name, precision in ours.items()}
    scorers |= {name: partial(pipeline.score, runtime) for name, runtime in others.items()}

    turns, rates = [], []
    for _ in range(rounds):
        turns.append({name: timer() for name, timer in timers.items()})
        if on_cpu and task.threads == 1:
            rates.append(runtimes.product_rates())
    times = {name: statistics.median(turn[name] for turn in turns) for name in timers}
    rival = times["ONNX Runtime f32" if on_cpu else "PyTorch f32"]
    sizes = ("{}x{}".format(*size) for size in (pipeline.size, pipeline.canvas_size))
    print(
        "A frame of {} on a canvas of {},".format(*sizes), f"on {task.device} with {task.threads} thread(s)"
    )
    print(f"{'':18} {'ms':>8}  speed" + "    MAE" * bool(task.labelled))
    for name, milliseconds in times.items():
        error = f" {scorers[name](task.labelled):6.2f}" if task.labelled else ""
        print(f"{name:18} {milliseconds:8.1f} {rival / milliseconds:6.2f}{error}", flush=True)
    if rates:
        rate = runtimes.operations(pipeline.network, pipeline.canvas) / times["gst-codi full"] * 1000
        best = np.median(rates, 0).max()
        share = f"{rate / best:.0%} of a bare product's {best / 1e9:.0f}"
        print(f"gst-codi full does {rate / 1e9:.0f} GFLOP/s: {share}")
