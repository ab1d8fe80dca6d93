import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from codi_training.data.sets import VEHICLE, Picture, read_sets, rectangles
from codi_training.spaces import examples, fit, network, tiles


def test_a_tile_does_not_depend_on_the_order_of_corners():
    pixels = np.random.default_rng(0).integers(0, 255, (120, 160, 3), np.uint8)
    outline = np.array([[30, 40], [110, 55], [125, 85], [40, 66]], float)
    tile, geometry = tiles.cut(pixels, outline, tiles.GLANCE)
    other, same = tiles.cut(pixels, np.roll(outline[::-1], 1, 0), tiles.GLANCE)
    assert abs(tile.astype(int) - other).mean() < 0.1
    assert same == pytest.approx(geometry, abs=1e-5)


def test_sets_without_spaces_are_refused(data):
    with pytest.raises(SystemExit, match="parking spaces"):
        examples.labelled_spaces(read_sets(data))


def test_the_file_tells_taken_spaces_from_free_ones(tmp_path, monkeypatch):
    """With a patch's pixels as its features."""

    def features(cut):
        patches = torch.from_numpy(np.stack(cut)).unfold(1, 14, 14).unfold(2, 14, 14)
        return patches.flatten(3).flatten(1, 2)[..., ::2] / 255

    boxes = np.array([[x, y, x + 40, y + 70] for x in range(20, 340, 40) for y in (30, 140)], np.float32)
    rng, lots = np.random.default_rng(0), []
    for index in range(fit.FOLDS):
        pixels, cars = rng.normal(90, 5, (240, 360, 3)).astype(np.uint8), rng.permutation(boxes)[:8]
        for left, top, right, bottom in cars.astype(int):
            pixels[top + 6 : bottom - 6, left + 6 : right - 6] = 240
        cv2.imwrite(str(path := tmp_path / f"{index}.png"), pixels)
        lots.append(Picture(path, "lot", {VEHICLE: cars}, set(), [], rectangles(boxes), False))
    monkeypatch.setattr(fit, "encoder", lambda _: features)
    monkeypatch.setattr(fit, "RUN", 1)
    monkeypatch.setattr(fit, "TILES", dict.fromkeys(fit.TILES, (3, 3)) | {"spaces": (300, 60)})
    *_, summary = fit.fit(lots, tmp_path / "spaces.safetensors", 0, torch.float32)
    assert summary.startswith("of 48 labelled spaces, a glance gets 48 right")

    stored = load_file(tmp_path / "spaces.safetensors")
    layers = {name.removeprefix("glance."): tensor.float() for name, tensor in stored.items()}
    spaces = fit.encode(examples.labelled_spaces(lots), tiles.GLANCE, features, None)
    logits = network.forward_folded(layers, spaces.components, spaces.geometry)
    assert logits.argmax(1).tolist() == spaces.contents().tolist()
