import pytest
import torch

from codi_training import export, train, validate
from codi_training.data import cache
from codi_training.data.sets import read_sets
from codi_training.model.counter import CanvasRule

STEPS = 2


@pytest.fixture(scope="module")
def run(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cache, "SHARD_CROPS", 8)
        patch.setattr(cache, "STATISTICS_CROPS", 2)
        cache.fill(folder / "cache", read_sets(data), range(1), 0, torch.float32)
    train.train(folder / "cache", folder / "whole.pt", STEPS, 0, torch.float32)
    return folder


def test_a_resumed_run_equals_an_unbroken_one(run):
    assert len(train.train(run / "cache", run / "parts.pt", STEPS, 0, torch.float32, stop_at=1)) == 1
    assert len(train.train(run / "cache", run / "parts.pt", STEPS, 0, torch.float32)) == STEPS - 1
    whole, parts = (torch.load(run / name) for name in ("whole.pt", "parts.pt"))
    torch.testing.assert_close(parts["head"], whole["head"])
    torch.testing.assert_close(parts["average"], whole["average"])


def test_exported_weights_load_back(run):
    head, rule, path = train.trained_head(run / "whole.pt"), CanvasRule(33.0), run / "head.safetensors"
    export.export(head, rule, 0.45, path)
    loaded, loaded_rule, threshold = export.load(path)
    assert (loaded_rule, threshold) == (rule, 0.45)
    assert path.stat().st_size < 10_000_000
    torch.testing.assert_close(loaded.state_dict(), head.state_dict(), rtol=1e-3, atol=1e-4)


def test_the_bundled_weights_count_held_out_discs(data, tmp_path, request):
    head, rule, threshold = export.load(request.config.rootpath.parent / "weights/codi-small.safetensors")
    picture, boxes = next(validate.held_out(read_sets(data)))
    points = validate.Predictor(head, rule, 1, tmp_path, torch.float32).points(picture, boxes)
    assert (points[:, 2] >= threshold).sum() == len(boxes)
