"""The paper's recipe against the outputs of the authors' code."""

import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from codi_training.data.samples import MCAC_LABELS, read_set
from codi_training.model.diffusion import add_noise
from codi_training.paper import frozen
from codi_training.paper.examples import target
from codi_training.paper.loss import hybrid_loss
from codi_training.paper.model import Denoiser, Design, name_in_files, unet_config

CPU = torch.device("cpu")
RADIO = frozen.BackboneConfig("radio", 16, (5, 11, 17, 23))


def close(actual, expected, tolerance=1e-4):
    torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance)


def planes_last(planes):
    return planes.permute(0, 2, 3, 1)


def test_targets_and_latents(fixtures):
    stages, vae = (
        load_file(fixtures / "fewshot/stages.safetensors"),
        frozen.read_vae(str(fixtures / "vae"), CPU),
    )
    drawn = target(stages["points"][0].numpy(), 128)[None]
    close(drawn, stages["train.target"][0])
    close(vae.moments(drawn), planes_last(stages["train.vae_moments"]))
    close(vae.encode(drawn, planes_last(stages["train.vae_noise"])), planes_last(stages["train.z0"]))


def test_a_target_is_the_authors_but_does_not_wrap_round(fixtures):
    ops = load_file(fixtures / "ops.safetensors")
    points = ops["target.points"].numpy()
    close(target(np.where(points < 1, 32, points), 32), ops["target.map"][0], 1e-5)
    assert target(np.zeros((1, 2)), 32)[0, 0] == 1
    assert (target(np.zeros((0, 2)), 32) == -1).all()


@pytest.mark.parametrize(
    ("checkpoint", "widths"),
    [("fewshot/model000150.pt", (32, 32, 64)), ("refless/model000050.pt", (32, 32, 32))],
)
def test_loss_and_gradients(fixtures, checkpoint, widths):
    specific = load_file((fixtures / checkpoint).with_name("stages.safetensors"))
    stages = load_file(fixtures / "fewshot/stages.safetensors") | specific
    file = torch.load(fixtures / checkpoint, CPU, weights_only=True)
    design = Design(unet_config(widths, 12, 8, 24), 128, RADIO)
    design = design.reference_less() if "embeddings" in file["model"] else design
    radio = {name.removeprefix("embedders.0.backbone."): t for name, t in file["conditioner"].items()}
    backbone = frozen.Backbone(RADIO, radio, CPU)
    model = Denoiser(design.unet, backbone.width)
    model.load_stored(
        {f"unet.{name}": tensor for name, tensor in file["model"].items()}
        | {f"conditioner.{name}": tensor for name, tensor in file["conditioner"].items()}
    )

    features = backbone((stages["image"] + 1) / 2).expand(4, -1, -1, -1)
    clean, noise = planes_last(stages["train.z0"]).expand(4, -1, -1, -1), planes_last(stages["train.noise"])
    output = model(
        features, stages["train.boxes"], add_noise(clean, stages["train.t"], noise), stages["train.t"]
    )
    squared_error, bound = hybrid_loss(output, clean, noise, stages["train.t"])
    close(squared_error, stages["train.mse"])
    torch.testing.assert_close(bound, stages["train.vb"], rtol=0.01, atol=1e-9)
    close(squared_error + bound, stages["train.loss"])

    (squared_error + bound).mean().backward()
    gradients = {name_in_files(name): p.grad for name, p in model.named_parameters() if p.grad is not None}
    norms = torch.stack([gradients.get(f"unet.{name}", torch.zeros(1)).norm() for name in file["model"]])
    close(norms, stages["train.grad_norms"], 1e-3 * stages["train.grad_norms"].max().item())
    whole = {
        key.removeprefix("train.grad."): t for key, t in specific.items() if key.startswith("train.grad.")
    }
    assert len(whole) >= 2
    for name, expected in whole.items():
        actual = gradients[name.replace("model.", "unet.", 1)].reshape(expected.shape)
        close(actual, expected, 1e-3 * expected.abs().max().item())


def test_mcac_samples(fixtures, tmp_path):
    case = json.loads((fixtures / "mcac_case.json").read_text())
    (scene := tmp_path / "train" / case["image_id"]).mkdir(parents=True)
    (scene / MCAC_LABELS).write_text(json.dumps(case["info_with_occ_bbox"]))
    (scene / "img.png").touch()
    for sample, expected in zip(read_set(tmp_path), case["expected"], strict=True):
        assert sorted(np.trunc(sample.points * 512 / 672).tolist()) == sorted(expected["points"])
        boxes = [box for box in expected["boxes"] if any(box)]
        np.testing.assert_allclose(sample.candidates * 512 / 672, boxes, atol=1e-3)
