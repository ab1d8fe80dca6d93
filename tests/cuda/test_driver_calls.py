"""What a count asks of the driver, by the simulated one's counters."""

import pytest
from conftest import TINY

FRAME_BYTES = 1280 * 720 * 3 // 2


def steady_state(launch, lot, properties):
    run = launch(
        lot.source(), f"exemplar-image={lot.reference} {properties} inference-interval=70", capability=90
    )
    assert len(run.results) == 2
    # The last pass on the fine canvas, which one on the coarse canvas may follow.
    return max(reversed(run.counters[-2:]), key=lambda count: count["downloaded_bytes"])


def test_a_720p_count_with_default_settings(launch, lot):
    count = steady_state(launch, lot, f"exemplars={lot.exemplars}")
    assert count["calls"] <= 2000 and count["uploaded_bytes"] == FRAME_BYTES
    assert count["f32_flops"] < count["tf32_flops"] / 100


def test_a_graph_is_the_whole_count_even_with_attention_windows(launch, lot):
    count = steady_state(launch, lot, "exemplars=330,120,20,20 cuda-graphs=true")
    assert count["calls"] <= 20 and count["cuGraphLaunch"] == 1 and count["uploaded_bytes"] == FRAME_BYTES
    assert "cuLaunchKernel" not in count
    # Four scores for each patch, on a canvas that is too large to attend to whole.
    assert count["downloaded_bytes"] > 16 * 3600


@pytest.mark.parametrize(
    ("properties", "capability", "products"),
    [
        ("", 75, {"f32"}),
        ("", 87, {"tf32"}),
        ("precision=full", 90, {"f32"}),
        # The VAE would overflow in f16.
        ("precision=half", 90, {"f16", "tf32"}),
        ("precision=half", 75, {"f16", "f32"}),
    ],
)
def test_precision_follows_the_setting_and_the_gpu(launch, corner, properties, capability, products):
    run = launch(corner.source(), f"{corner.properties} {TINY} {properties}", capability=capability)
    assert {key.removesuffix("_flops") for key in run.counters[-1] if key.endswith("_flops")} == products


@pytest.mark.parametrize("properties", ["", "cuda-graphs=true"])
def test_memory_does_not_grow_from_count_to_count(launch, corner, properties):
    source = f"{corner.source()} ! imagefreeze num-buffers=4"
    counts = launch(source, f"{corner.properties} {TINY} reuse=false {properties}", capability=90).counters
    assert len({count["live_bytes"] for count in counts[-3:]}) == 1
    assert counts[-1]["uploaded_bytes"] == 640 * 360 * 3 // 2
