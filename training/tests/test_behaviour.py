"""The exemplars decide what the bundled model counts.

These are regression tests, on named held-out pictures that the model gets right. The `check` command
measures how often it does.
"""

from functools import cache

import cv2
import numpy as np
import pytest
from conftest import path_from

from codi_training import export
from codi_training.behaviour import Checks
from codi_training.data import sprites
from codi_training.data.crops import SIDE
from codi_training.data.kinds import Kind
from codi_training.data.sets import VEHICLE, read_set
from codi_training.data.stage import Stage
from codi_training.trials import Trials

CONFUSED = pytest.mark.xfail(reason="one kind's exemplars find a quarter to a third of the other")


@cache
def named(name):
    """The picture SET/FILE. Only that set's labels are read."""
    set_name, file = name.split("/")
    [picture] = [
        p for p in read_set(path_from("CODI_SHARED") / "data/train" / set_name) if p.path.name == file
    ]
    assert picture.held_out
    return picture


@pytest.fixture(scope="module")
def trials(codi):
    return Trials(codi, export.BUNDLED, threads=1)


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("screws-washers/0008.webp", ["screw", "washer"]),
        ("screws-washers/0036.webp", ["screw", "washer"]),
        pytest.param("facade-windows/0017.webp", ["window", "balcony-fence"], marks=CONFUSED),
        ("coco-multi/0115.webp", ["cup", "pizza"]),
    ],
)
def test_swapping_the_exemplars_swaps_the_kind_in_a_photograph(trials, name, kinds):
    assert trials.swaps(named(name).pixels(), [named(name).boxes[kind] for kind in kinds])


@pytest.mark.parametrize(
    ("background", "stamps"),
    [
        ("wheat-heads/0001.webp", ["7spoke256", "double_decker_bus"]),
        ("facade-windows/0033.webp", ["wheel_tractor", "tugboat"]),
        pytest.param("coins/0024.webp", ["chineseJunk", "firetruck"], marks=CONFUSED),
    ],
)
def test_swapping_the_exemplars_swaps_the_kind_in_a_composite(trials, background, stamps):
    """Sixteen cut-outs of two kinds, mixed on a grid."""
    family, rng = sprites.stamps(held_out=True), np.random.default_rng(0)
    spreads = {"side_spread": 0.05, "angle_spread": 20, "hue_spread": 0}
    kinds = [
        Kind(name, name, [family[f"stamp {name}"][0]()], 40, angle=0, squash=0, **spreads) for name in stamps
    ]
    pixels = cv2.resize(named(background).pixels(), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    stage, order = Stage(pixels.astype(np.float32) / 255, 0.3, np.ones(2)), rng.permutation(16) % 2
    for kind, cell in zip(order, np.ndindex(4, 4), strict=True):
        stage.add_object(kinds[kind].instance(rng, 1), (np.array(cell) + 0.5) * SIDE / 4)
    boxes = np.array(stage.boxes(), np.float32)
    assert trials.swaps(
        (stage.image.clip(0, 1) * 255).astype(np.uint8), [boxes[order == 0], boxes[order == 1]]
    )


@pytest.mark.parametrize(
    ("name", "kind", "lacking"),
    [
        ("acpds/GOPR0024.webp", VEHICLE, "wheat-heads/0001.webp"),
        ("acpds/GOPR0025.webp", VEHICLE, "screws-washers/0047.webp"),
        ("bolts/0001.webp", "bolt", "facade-windows/0033.webp"),
        ("coins/0024.webp", "coin", "acpds/GOPR0024.webp"),
        ("facade-windows/0116.webp", "window", "tomatoes-conveyor/0008.webp"),
        ("wheat-heads/0002.webp", "wheat head", "traffic-oblique/0034.webp"),
    ],
)
def test_a_picture_that_lacks_the_kind_gets_no_point(trials, name, kind, lacking):
    assert kind not in named(lacking).shown
    assert trials.finds_nothing(named(name), named(name).boxes[kind], named(lacking))


def test_exemplars_hold_in_other_light(trials):
    picture = named("acpds/GOPR0024.webp")
    pinned, *others = trials.errors_in_conditions(picture, picture.boxes[VEHICLE], np.random.default_rng(0))
    assert max(others) <= pinned + 3


def test_the_check_command_reports_every_kind_of_trial(trials):
    names = ["screws-washers/0008.webp", "acpds/GOPR0025.webp"]
    report = list(Checks(trials, list(map(named, names))).report(trials=1, seed=0))
    assert len(report) == 7 and report[0] == "swaps in real pictures: 1 of 1"
    assert all(line.endswith(" of 1") for line in report[:5]) and report[6].startswith("MAE on 1 pictures")
