import json
import subprocess

import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from safetensors.torch import load_file, save_file

from codi_training.urm.model import Config, Urm
from codi_training.urm.resnet import Resnet

START = "ope.shape_or_objectness"
BOXES = torch.tensor([[20.0, 30, 60, 50], [100, 10, 130, 60], [5, 90, 45, 120]])
EXEMPLARS = ";".join(f"{x1},{y1},{x2 - x1},{y2 - y1}" for x1, y1, x2, y2 in BOXES.tolist())
WIDTH, HEIGHT = 200, 140


def reduced(fixtures, image_size=64, zero_shot=False):
    model, tensors = (
        Urm(Config(image_size, 32, zero_shot)).eval(),
        load_file(fixtures / "urm/weights.safetensors"),
    )
    tensors[START] = load_file(fixtures / "urm/stages.safetensors")[f"zeroshot.{START}"]
    model.load_state_dict({name: tensors[name] for name in model.state_dict()})
    return model.requires_grad_(False)


@pytest.mark.parametrize("zero_shot", [False, True])
def test_urm_matches_the_reference(fixtures, zero_shot):
    stages = load_file(fixtures / "urm/stages.safetensors")
    maps = [stages[f"layer{index}"].float() for index in (2, 3, 4)]
    output = reduced(fixtures, zero_shot=zero_shot)(maps, stages["boxes"])
    expected = {"zeroshot.density": output.densities[-1]}
    if not zero_shot:
        expected = {"density": output.densities[-1], "vision": output.vision, "language": output.language}
    for name, tensor in expected.items():
        torch.testing.assert_close(tensor, stages[name], rtol=0, atol=1e-4)


@pytest.mark.parametrize(("image_size", "zero_shot"), [(512, False), (96, True)])
def test_the_command_counts_with_urm_as_pytorch_does(fixtures, codi, tmp_path, image_size, zero_shot):
    pixels = torch.randint(256, (HEIGHT, WIDTH, 3), dtype=torch.uint8, generator=torch.manual_seed(0))
    # Noise alone is a blind camera.
    pixels[: HEIGHT // 2, : WIDTH // 2] //= 3
    Image.fromarray(pixels.numpy()).save(tmp_path / "picture.png")
    canvas = F.interpolate(pixels.permute(2, 0, 1)[None] / 255, image_size, mode="bilinear")
    model, resnet = reduced(fixtures, image_size, zero_shot), Resnet()
    inputs = resnet(canvas), BOXES[None] * image_size / torch.tensor([WIDTH, HEIGHT] * 2)
    # Random weights give any sum, so the last layer is turned and scaled to give a likely one.
    last = model.regression_head.convs[-1]
    for _ in range(2):
        total = model(*inputs).densities[-1].sum()
        for parameter in last.parameters():
            parameter *= 40.3 / total if total > 0 else -1
    expected = model(*inputs).densities[-1].sum().item()

    def run(*arguments):
        return subprocess.check_output([codi, *arguments], cwd=tmp_path)

    if zero_shot:
        model.export(resnet, tmp_path / "urm.safetensors")
        files = ["urm.safetensors"]
    else:
        optimiser = torch.optim.AdamW(model.parameters())
        checkpoint = {"epoch": 3, "optimizer": optimiser.state_dict(), "best_val_ae": torch.tensor(9.0)}
        tensors = {f"module.{name}": tensor for name, tensor in model.with_backbone(resnet).items()}
        torch.save(checkpoint | {"model": tensors}, tmp_path / "urm.pt")
        run("model", "convert", "urm.pt", "urm.safetensors")
        files = ["urm.pt", "urm.safetensors"]
    for file in files:
        result = json.loads(run("count", "picture.png", "--json", "--model", file, "--exemplars", EXEMPLARS))
        assert result["estimate"] == pytest.approx(expected, rel=1e-3)
        assert len(result["points"]) == result["count"] == 40


@pytest.mark.parametrize(
    ("bias", "flags", "cause"),
    [(torch.nan, [], "not numbers"), (0, ["--threshold", "0.5"], "no use"), (0, ["--steps", "5"], "no use")],
)
def test_broken_weights_and_idle_settings_are_refused(codi, tmp_path, bias, flags, cause):
    tensors = Urm(Config(32, 8, head_width=4)).with_backbone(Resnet())
    tensors["regression_head.regressor.3.bias"].fill_(bias)
    description = json.dumps({"format": "urm", "version": 1, "image_size": 32})
    save_file(
        {name: tensor.clone() for name, tensor in tensors.items()}, tmp_path / "urm", {"codi": description}
    )
    Image.effect_mandelbrot((WIDTH, HEIGHT), (-0.8, 0.05, -0.7, 0.15), 255).convert("RGB").save(
        tmp_path / "a.png"
    )
    command = [codi, "count", "a.png", "--model", "urm", "--exemplars", EXEMPLARS, *flags]
    outcome = subprocess.run(command, cwd=tmp_path, check=False, capture_output=True, text=True)
    assert outcome.returncode == 1 and cause in outcome.stderr
