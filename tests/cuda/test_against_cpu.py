"""Each way to count gives the CPU's answer, on a GPU or else on the simulated driver."""

import lzma
import math
import os
from dataclasses import replace

import pytest
from conftest import STORED, ffmpeg

IS_SIMULATED = os.environ["CODI_CUDA_TARGET"] == "simulated"
# How far a point may be from the CPU's in pixels, and its score: in f32, and with rounded products.
# Rounding can change which of two tied cells is the peak, which moves a point by part of an 11-pixel cell.
EXACT, ROUNDED = (0.5, 0.01), (5.5, 0.03)
# By default the CPU rounds more than any GPU does.
ON_CPU = "device=cpu precision=full"


def assert_same(actual, expected, tolerance):
    assert actual and any(result["count"] for result in expected)
    for result, wanted in zip(actual, expected, strict=True):
        for key in ("source", "frame", "count", "steady", "classes", "zones"):
            assert result.get(key) == wanted.get(key), f"{key} of frame {wanted['frame']}"
        assert_among(wanted["points"], result["points"], tolerance)


def assert_among(points, others, tolerance):
    pixels, score = tolerance
    for point in points:
        assert any(
            math.hypot(point["x"] - other["x"], point["y"] - other["y"]) <= pixels
            and abs(point["score"] - other["score"]) <= score
            for other in others
        ), f"{point} is not among {others}"


@pytest.fixture
def compare(launch):
    """Runs on both devices, with `on_gpu` added on the GPU, and gives the GPU's run."""

    def run(sources, properties, on_gpu="", tolerance=ROUNDED):
        expected = launch(sources, f"{properties} {ON_CPU}")
        actual = launch(sources, f"{properties} device=cuda {on_gpu}")
        assert_same(actual.results, expected.results, tolerance)
        assert bool(actual.counters) == IS_SIMULATED and not expected.counters
        return actual

    return run


def test_the_parking_lot_with_default_settings(compare, lot):
    # No score of these frames is so near the threshold that rounding decides it.
    source = f"filesrc location={lot.video} ! decodebin ! videoconvert"
    results = compare(source, f"{lot.properties} inference-interval=45").results
    assert [result["frame"] for result in results] == [0, 45, 90]


@pytest.mark.parametrize("caps", ["format=I420", "format=NV12,width=601,height=333", "format=BGRx"])
def test_each_format_in_full_precision(compare, corner, caps):
    compare(corner.source(caps), f"{corner.properties} precision=full inference-interval=2", tolerance=EXACT)


@pytest.mark.parametrize("on_gpu", ["precision=half", "cuda-graphs=true", "precision=half cuda-graphs=true"])
def test_half_precision_and_graphs(compare, corner, on_gpu):
    compare(corner.source("format=NV12"), corner.properties, on_gpu)


def test_a_kind_has_a_graph_for_each_of_its_canvases(compare, corner):
    small = corner.source("width=320,height=180")
    compare(small, "kind=car precision=full", "cuda-graphs=true", EXACT)


def test_several_steps_draw_the_same_noise(compare, corner):
    # One score lies on the default threshold.
    compare(corner.source(), f"{corner.properties} steps=3 seed=5 threshold=0.45", "cuda-graphs=true")


@pytest.mark.parametrize("on_gpu", ["", "cuda-graphs=true"])
def test_zones_classes_and_negatives(compare, corner, tmp_path, on_gpu):
    scene = tmp_path / "scene.toml"
    scene.write_text(f"""
        version = 1
        exemplar-image = "{corner.reference}"
        class = [
            {{ name = "car", exemplars = "{corner.exemplars}", negative-exemplars = "560,270,60,60" }},
            {{ name = "none", exemplars = "122,231,103,57", threshold = 1.0 }},
        ]
        zone = [{{ name = "left", capacity = 9, points = [[0, 0], [280, 0], [280, 360], [0, 360]] }}]
    """)
    compare(corner.source(), f"scene-file={scene} inference-interval=2", on_gpu)


def test_no_exemplars(compare, corner):
    compare(corner.source(), "inference-interval=2")


def test_reuse_when_nothing_changes_and_when_one_or_two_places_do(compare, lot, tmp_path):
    def blot(x, y, first_frame):
        return f"drawbox={x}:{y}:90:50:gray:fill:enable='gte(n,{first_frame})'"

    frames = (
        rf"select=eq(n\,90),loop=3:1,setpts=N/TB,{blot(315, 114, 2)},{blot(20, 20, 3)},{blot(1150, 650, 3)}"
    )
    still = replace(lot, video=ffmpeg(lot.video, frames, tmp_path / "still.y4m"))
    run = compare(still.source(), lot.properties)
    if IS_SIMULATED:
        # The near cars add passes on a coarse canvas, with a sixteenth of the work.
        least = max(count.get("tf32_flops", 0) for count in run.counters) / 10
        *_pinning, whole, one_place, two_places = (c for c in run.counters if c.get("tf32_flops", 0) > least)
        assert one_place["tf32_flops"] < whole["tf32_flops"] / 2
        assert two_places["tf32_flops"] == whole["tf32_flops"]
        assert all(count["calls"] <= 2000 for count in (whole, one_place, two_places))


def test_a_batch_of_streams_of_different_shapes(compare, corner):
    shapes = ["width=640,height=360", "width=480,height=360,pixel-aspect-ratio=1/1", "format=NV12"]
    run = compare([corner.source(caps) for caps in shapes], corner.properties, "batch-size=3")
    if IS_SIMULATED:
        # The second download of a batch follows the first, with no launch between them.
        assert any("cuLaunchKernel" not in count for count in run.counters)


@pytest.mark.parametrize("on_gpu", ["", "cuda-graphs=true"])
def test_the_papers_model(compare, corner, paper, on_gpu):
    compare(corner.source(), f"{corner.properties} {paper} precision=full", on_gpu, EXACT)


@pytest.mark.parametrize("on_gpu", ["", "precision=half"])
def test_the_papers_model_with_rounded_products(launch, corner, paper, on_gpu):
    """Random weights leave peaks on the threshold, so each side's are sought a little below it."""

    def points(way, threshold):
        run = launch(
            corner.source(), f"{corner.properties} {paper} inference-interval=9 threshold={threshold} {way}"
        )
        return run.results[0]["points"]

    ways = [ON_CPU, f"device=cuda {on_gpu}"]
    for way, other in (ways, ways[::-1]):
        found = points(way, 0.1)
        assert found
        # A cell of its map is 5 by 3 pixels.
        assert_among(found, points(other, 0.09), (6.0, 0.01))


@pytest.mark.parametrize("on_gpu", ["cuda-graphs=true", "precision=half"])
def test_urm(launch, corner, tmp_path, on_gpu):
    model = tmp_path / "urm.safetensors"
    model.write_bytes(lzma.decompress((STORED / "urm-1.safetensors.xz").read_bytes()))
    properties = f"{corner.properties} model={model} inference-interval=2"
    expected, actual = (
        [result["estimate"] for result in launch(corner.source(), f"{properties} {way}").results]
        for way in (ON_CPU, f"device=cuda {on_gpu}")
    )
    assert min(expected) > 0 and actual == pytest.approx(expected, rel=0.01)
