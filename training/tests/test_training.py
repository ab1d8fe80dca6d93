import pytest
import torch

from codi_training import export, loop, train, validate
from codi_training.data import cache
from codi_training.data.batches import Batches
from codi_training.data.sets import read_sets
from codi_training.data.source import CropSource
from codi_training.model.backbone import DINOV2_SMALL
from codi_training.model.counter import CanvasRule
from codi_training.model.finder import Finder
from codi_training.model.small import Head

STEPS = 2


@pytest.fixture(scope="module")
def batches(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cache, "SHARD_CROPS", 8)
        patch.setattr(cache, "STATISTICS_CROPS", 2)
        cache.fill(folder, CropSource(read_sets(data)).crops, range(1), 0, torch.float32, DINOV2_SMALL)
    return Batches(cache.Cache(folder), torch.float32)


def test_a_resumed_run_equals_an_unbroken_one(batches, tmp_path):
    def run(name, stop_at=None):
        torch.manual_seed(0)
        return len(train.train_head(Head(), batches, loop.Schedule(STEPS, stop_at=stop_at), tmp_path / name))

    assert [run("whole.pt"), run("parts.pt", 1), run("parts.pt")] == [STEPS, 1, STEPS - 1]
    whole, parts = (torch.load(tmp_path / name) for name in ("whole.pt", "parts.pt"))
    torch.testing.assert_close(parts["network"], whole["network"])
    torch.testing.assert_close(parts["average"], whole["average"])


def test_a_trained_finder_is_exported_and_loads_back(batches, tmp_path):
    head, path = export.load(export.BUNDLED).head, tmp_path / "model.safetensors"
    train.train_finder(Finder.starting_from(head), batches, loop.Schedule(1), tmp_path / "finder.pt")
    model = export.Model(head, loop.trained(Finder(), tmp_path / "finder.pt"), CanvasRule(33.0), 0.45)
    assert not torch.equal(model.finder.projection.weight, head.projection.weight)
    export.export(model, path)
    loaded = export.load(path)
    assert (loaded.rule, loaded.threshold) == (model.rule, 0.45)
    assert path.stat().st_size < 10_000_000
    for network, saved in [(model.head, loaded.head), (model.finder, loaded.finder)]:
        torch.testing.assert_close(saved.state_dict(), network.state_dict(), rtol=1e-3, atol=1e-4)


def test_a_built_in_kind_is_learnt_and_exported(batches, tmp_path, monkeypatch):
    monkeypatch.setattr(train, "STARTING_CROPS", 4)
    head, batches = export.load(export.BUNDLED).head, Batches(batches.cache, torch.float32, kinds=["discs"])
    train.add_kinds(head, ["disc"], batches, 0)
    start = head.kind_probes.detach().clone()
    train.train_head(head, batches, loop.Schedule(1), tmp_path / "head.pt")
    assert not torch.equal(head.kind_probes, start)
    export.export(export.Model(head, None, CanvasRule(), 0.4, {"disc": 0.3}), tmp_path / "model")
    loaded = export.load(tmp_path / "model")
    assert (loaded.head.kinds, loaded.kind_thresholds) == (["disc"], {"disc": 0.3})
    torch.testing.assert_close(loaded.head.kind_probes, head.kind_probes, rtol=1e-3, atol=1e-4)


def test_the_bundled_weights_count_held_out_discs(data, tmp_path):
    model = export.load(export.BUNDLED)
    predictor = validate.Predictor(model.head, model.rule, 1, tmp_path, torch.float32)
    pictures = [next(validate.held_out(read_sets(data)))]
    assert validate.Errors(predictor, pictures, [model.threshold, 1.0]).absolute.tolist() == [[0, 9]]
