"""Tests of the CUDA build. scripts/test-cuda sets their environment: without it they fail."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

STORED = Path(__file__).parents[1] / "stored"
# A tiny model of the paper's, for tests in which the count does not matter.
TINY = f"model={STORED}/codi-paper-1.safetensors steps=2"
CROP = "crop=640:360:280:20"


def simulated_environment(**settings):
    """Loads the simulated driver, also where there is a GPU."""
    settings = {f"CODI_SIM_{name.upper()}": str(value) for name, value in settings.items()}
    libraries = f"{os.environ['CODI_SIMULATED_DRIVER']}:{os.environ['LD_LIBRARY_PATH']}"
    return os.environ | {"LD_LIBRARY_PATH": libraries} | settings


@dataclass
class Run:
    status: int
    output: str
    results: list
    counters: list
    """The simulated driver's, one for each download. Empty on a GPU."""


@pytest.fixture
def launch(tmp_path):
    """Runs gst-launch with a codicount for each of `sources`. Settings ask for the simulated driver."""

    def run(sources, properties, fails=False, **settings):
        results, log = tmp_path / "results.jsonl", tmp_path / "counters.jsonl"
        for path in (results, log):
            path.unlink(missing_ok=True)
        branches = (
            f"{source} ! codicount source-id={index} {properties} ! codipublish location={results} ! fakesink"
            for index, source in enumerate([sources] if isinstance(sources, str) else sources)
        )
        environment = simulated_environment(**settings) if settings else os.environ
        process = subprocess.run(
            ["gst-launch-1.0", *" ".join(branches).split()],
            check=False,
            env=environment | {"CODI_SIM_LOG": str(log)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )
        assert "simulated CUDA driver" not in process.stdout, process.stdout
        assert fails is None or (process.returncode != 0) == fails, process.stdout
        results, counters = (
            [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
            for path in (results, log)
        )
        results.sort(key=lambda result: (result["source"], result["frame"]))
        return Run(process.returncode, process.stdout, results, counters)

    return run


@pytest.fixture(scope="session")
def shared():
    return Path(os.environ["CODI_SHARED"])


@dataclass
class Lot:
    """Frames of the ufpr05 camera, and the picture that its exemplars are on."""

    video: Path
    reference: Path
    exemplars: str

    def source(self, caps="format=I420"):
        return f"filesrc location={self.video} ! decodebin ! videoconvert ! videoscale ! video/x-raw,{caps}"

    @property
    def properties(self):
        return f"exemplars={self.exemplars} exemplar-image={self.reference}"


def ffmpeg(source, filters, target):
    command = ["ffmpeg", "-v", "error", "-i", source, "-filter_complex", filters, "-fps_mode", "passthrough"]
    subprocess.run([*command, target], check=True)
    return target


@pytest.fixture(scope="session")
def lot(shared):
    exemplars = "315,114,88,46;402,251,103,57;726,53,53,57"
    return Lot(shared / "data/clips/ufpr05-day.mp4", shared / "data/eval/ufpr05/reference.jpg", exemplars)


@pytest.fixture(scope="session")
def corner(lot, tmp_path_factory):
    """A quarter of three of the lot's frames, which is quicker to simulate."""
    folder = tmp_path_factory.mktemp("corner")
    video = ffmpeg(lot.video, rf"select=eq(n\,40)+eq(n\,60)+eq(n\,80),{CROP}", folder / "corner.y4m")
    reference = ffmpeg(lot.reference, CROP, folder / "reference.png")
    return Lot(video, reference, "35,94,88,46;122,231,103,57;446,33,53,57")


@pytest.fixture(scope="session")
def paper(shared):
    """The properties for the paper's model, reduced."""
    fixtures = shared / "reference/fixtures"
    return f"model={fixtures}/fewshot/model000150.pt vae={fixtures}/vae steps=3"
