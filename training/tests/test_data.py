import os
from pathlib import Path

import numpy as np
import pytest
import torch

from codi_training.data.crops import CELLS, SIDE, covered_patches
from codi_training.data.refine import refined
from codi_training.data.sets import HELD_OUT_SETS, PERSON, VEHICLE, Picture, read_sets, rectangles
from codi_training.data.source import CropSource
from codi_training.data.stage import Stage
from codi_training.data.targets import targets
from codi_training.data.vacate import background_of, vacate
from codi_training.model.peaks import CELL
from codi_training.model.small import NOMINAL_SIDE


def test_sets_can_be_left_out_by_name(data):
    assert {picture.set_name for picture in read_sets(data, frozenset({"bolts"}))} == {"discs"}
    with pytest.raises(SystemExit, match="no set named dics"):
        read_sets(data, frozenset({"dics"}))


def test_boxes_follow_their_objects_into_a_crop(data):
    """Mosaics too. A disc has strong colour, and the ground none."""
    source, checked = CropSource(read_sets(data), composite_share=0), 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("codi_training.data.source.degrade", lambda pixels, *_: pixels)
        for crop in source.crops([1], 40):
            assert crop.pixels.shape == (SIDE, SIDE, 3) and crop.labels.known.all()
            for box in crop.labels.boxes["discs"]:
                x, y = box.reshape(2, 2).mean(0).astype(int)
                assert np.ptp(crop.pixels[y, x]) > 150
                checked += 1
    assert checked > 100


def test_a_space_takes_the_box_of_its_car_and_a_sure_car_needs_no_space(tmp_path):
    spaces = np.array([[0, 100, 100, 160], [100, 100, 200, 160]], np.float32)
    lot = Picture(tmp_path, "lot", {VEHICLE: spaces}, {VEHICLE}, [], rectangles(spaces), held_out=False)
    parked, driving = [10, 80, 90, 150], [300, 0, 380, 50]
    found = [[*parked, 0.9, 0], [12, 82, 92, 150, 0.8, 0], [*driving, 0.99, 0], [500, 0, 580, 50, 0.6, 0]]
    boxes = refined(lot, {"boxes": found}).boxes
    first, undetected, last = boxes[VEHICLE].round().tolist()
    assert (first, last, len(boxes[PERSON])) == (parked, driving, 0)
    assert undetected == [108, 86, 192, 149]
    assert PERSON not in refined(lot, {"boxes": [[0, 0, 9, 30, 0, 0.5]]}).boxes


def test_crops_are_seeded_and_leave_out_what_is_held_out(data):
    source = CropSource(read_sets(data))
    first, again, other = (list(source.crops([seed], 12)) for seed in (1, 1, 2))
    assert all(np.array_equal(a.pixels, b.pixels) for a, b in zip(first, again, strict=True))
    assert not np.array_equal(first[0].pixels, other[0].pixels)
    assert {crop.labels.origin for crop in first + other} == {"discs", "composite"}


def test_targets_peak_at_centres_and_ignore_unlabelled_ground():
    known = np.ones((CELLS, CELLS), bool)
    known[:, 30:] = False
    boxes = np.array([[2.0, 8.0, 9.0, 13.0]]) * CELL
    heat, occupied, weight, height, width, down, across, owner, _ = targets(boxes, known)
    assert owner[10, 5] == 1 and owner[0, 20] == 0
    assert np.argwhere(occupied).tolist() == np.argwhere(heat == 1).tolist() == [[10, 5]]
    assert np.allclose(NOMINAL_SIDE * np.exp([height[10, 5], width[10, 5]]), [5 * CELL, 7 * CELL])
    assert np.allclose([down[11, 3], across[11, 3]], [-1 / 5, 2 / 7])
    assert weight[:, :30].all() and not weight[:, 30:].any()


def test_only_what_shows_of_an_object_is_labelled():
    stage, square = (
        Stage(np.zeros((SIDE, SIDE, 3), np.float32), 0.5, np.ones(2)),
        np.ones((20, 20, 4), np.float32),
    )
    for centre in [(50, 50), (52, 50), (100, 50), (110, 50), (-2, 50), (2, 150), (900, 900)]:
        stage.add_object(square, np.array(centre))
    half_hidden, cut = [90, 40, 100, 60], [0, 140, 12, 160]
    assert stage.boxes() == [None, [42, 40, 62, 60], half_hidden, [100, 40, 120, 60], None, cut, None]


def test_a_vacated_crop_shows_only_the_objects_that_stay():
    boxes = np.array([[x, 40.0, x + 30, 70] for x in (20, 100, 180, 260)])
    known = np.ones((CELLS, CELLS), bool)
    known[40:] = False
    shown = covered_patches(boxes) | ~known[::2, ::2]
    features, counts = torch.from_numpy(shown)[..., None].float(), set()
    for seed in range(20):
        vacated, staying = vacate(np.random.default_rng(seed), features, boxes, background_of(boxes, known))
        assert np.array_equal(vacated[..., 0], covered_patches(staying))
        counts.add(len(staying))
    assert 0 in counts and len(counts) > 1


@pytest.mark.skipif("CODI_SHARED" not in os.environ, reason="CODI_SHARED is not set")
def test_the_real_sets_split_into_training_and_validation():
    pictures = read_sets(Path(os.environ["CODI_SHARED"]) / "data/train")
    assert not HELD_OUT_SETS & {picture.set_name for picture in pictures if not picture.held_out}
    assert HELD_OUT_SETS | {"acpds"} <= {picture.set_name for picture in pictures if picture.held_out}
