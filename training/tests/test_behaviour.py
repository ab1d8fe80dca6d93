from itertools import islice

import numpy as np
import pytest
import torch
from conftest import path_from

from codi_training import export
from codi_training.behaviour import Checks
from codi_training.data.sets import read_sets

TRIALS = 6


@pytest.fixture(scope="module")
def checks():
    return Checks(
        export.load(export.BUNDLED), read_sets(path_from("CODI_SHARED") / "data/train"), torch.float32
    )


def test_swapping_the_exemplars_mostly_swaps_the_kind(checks):
    for swaps in (checks.real_swaps(), checks.composite_swaps(np.random.default_rng(0))):
        assert sum(islice(swaps, TRIALS)) >= TRIALS / 2


def test_most_pictures_that_lack_the_kind_get_no_point(checks):
    assert sum(islice(checks.absences(np.random.default_rng(0)), TRIALS)) >= TRIALS - 1


def test_exemplars_hold_in_other_light(checks):
    [[pinned, *others]] = islice(checks.conditions(np.random.default_rng(0)), 1)
    assert max(others) <= pinned + 3
