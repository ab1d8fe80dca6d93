import numpy as np
import pytest
import torch

from codi_training import ground
from codi_training.data.sets import Picture, read_sets


def test_a_space_is_empty_unless_cars_cover_much_of_it(tmp_path):
    spaces = [np.array([[x, 0], [x + 10, 0], [x + 10, 20], [x, 20]]) for x in (0, 10, 20)]
    cars = {"vehicle": np.array([[0, 0, 12, 20]], np.float32)}
    lot = Picture(tmp_path, "lot", cars, set(), [], spaces, held_out=False)
    assert ground.empty_spaces(lot).tolist() == [[10, 0, 20, 20], [20, 0, 30, 20]]


def test_the_probe_is_zero_on_objects_and_one_on_ground():
    objects, paving = torch.randn(2, 200, 8, generator=torch.Generator().manual_seed(0))
    paving[:, 3] += 8
    weight, bias = ground.regress(objects + 5, paving + 5)
    values = torch.stack([objects + 5, paving + 5]) @ weight + bias
    assert values.mean(1).tolist() == pytest.approx([0, 1], abs=1e-4)
    assert values[0].max() < values[1].min()


def test_sets_without_spaces_are_refused(data):
    with pytest.raises(SystemExit, match="empty parking space"):
        list(ground.centres(read_sets(data), np.random.default_rng(0)))
