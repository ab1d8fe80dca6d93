import json
import subprocess

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file
from test_urm import reduced

from codi_training.data.samples import read_set
from codi_training.urm.__main__ import export, parser, train
from codi_training.urm.examples import Examples, density
from codi_training.urm.loss import paper_loss, released_loss
from codi_training.urm.model import Config, Output, Urm
from codi_training.urm.prompts import Prompts
from codi_training.urm.resnet import Resnet
from codi_training.urm.teachers import Clip, Pair

TINY = "--image-size 64 --width 16 --rate 1e-3"
LETTERS = "abcdefghijklmnopqrstuvwxyz0123456789."
SMALL = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}


@pytest.fixture(scope="module")
def teachers(tmp_path_factory):
    """Small models with random weights, saved as on the hub."""
    root = tmp_path_factory.mktemp("teachers")
    words = [*LETTERS, *(f"{letter}</w>" for letter in LETTERS), "<|startoftext|>", "<|endoftext|>"]
    tokenizer = transformers.CLIPTokenizer({word: index for index, word in enumerate(words)}, [])
    text = SMALL | {"vocab_size": len(words), "bos_token_id": len(words) - 2, "eos_token_id": len(words) - 1}
    vision = SMALL | {"image_size": 64, "patch_size": 16}
    torch.manual_seed(0)
    configs = {
        "clip": transformers.CLIPConfig(text_config=text, vision_config=vision, projection_dim=12),
        "dinov2": transformers.Dinov2Config(hidden_size=24, num_hidden_layers=1, num_attention_heads=2),
        "bert": transformers.BertConfig(**SMALL),
    }
    for name, config in configs.items():
        transformers.AutoModel.from_config(config).save_pretrained(root / name)
        tokenizer.save_pretrained(root / name)
    return root


@pytest.fixture
def batch(data):
    return Examples(read_set(data / "discs"), 64).draw(np.random.default_rng(0), 2)


def run(data, folder, flags):
    return train(parser().parse_args(f"train {data / 'discs'} --run {folder} {TINY} {flags}".split()))


def test_urm_targets_and_the_released_loss_match_the_reference(fixtures):
    stages = load_file(fixtures / "urm/stages.safetensors")
    labels = zip(stages["train.points"].numpy(), stages["boxes"].numpy(), strict=True)
    target = torch.stack([density(points, boxes, 64) for points, boxes in labels])
    torch.testing.assert_close(target, stages["train.target"], rtol=0, atol=1e-6)
    output = reduced(fixtures)([stages[f"layer{n}"].float() for n in (2, 3, 4)], stages["boxes"], True)
    teacher_vectors = stages["train.teacher_vision"], stages["train.teacher_language"]
    main, *auxiliary, vision, language = stages["train.terms"].tolist()
    counting = main + 0.3 * sum(auxiliary)
    for taught, alpha, expected in [
        (teacher_vectors, 0.9, stages["train.loss"].item()),
        (teacher_vectors, 0, counting + vision),
        (teacher_vectors, 1, counting + language),
        (None, 0.9, counting),
    ]:
        assert released_loss(output, target, taught, alpha).item() == pytest.approx(expected, rel=1e-4)


def test_the_papers_loss_weighs_pictures_alike_and_ignores_a_teacher_vectors_length():
    target, across, down = torch.tensor([2.0, 8.0]).view(2, 1, 1, 1), *torch.eye(2)[:, None]
    output = Output([target + 2], across, across)
    assert paper_loss(output, target, None, 0.9) == (4 / 2 + 4 / 8) / 4
    assert paper_loss(output, target, (5 * across, 5 * down), 0.9) == pytest.approx(0.625 + 0.9)


def test_each_object_has_a_unit_of_density_under_its_box(batch):
    assert batch.density.sum((1, 2, 3)).tolist() == pytest.approx([9, 9])
    for target, boxes in zip(batch.density, batch.exemplars.round().int(), strict=True):
        assert all(target[0, y1:y2, x1:x2].sum() > 0.95 for x1, y1, x2, y2 in boxes)


def test_clip_pools_its_own_patches_where_they_match_the_name(teachers, batch):
    clip = Clip(str(teachers / "clip"), Prompts(), "cpu")
    (vision, language), (usual, local) = clip(batch), clip.patches(batch)
    processor = transformers.CLIPImageProcessor
    mean, deviation = torch.tensor([processor.image_mean, processor.image_std])[..., None, None]
    tokens = clip.model.vision_model((batch.pixels - mean) / deviation).last_hidden_state[:, 1:]
    expected = clip.model.visual_projection(clip.model.vision_model.post_layernorm(tokens))
    torch.testing.assert_close(usual, expected, rtol=0, atol=1e-4)
    scores = torch.cosine_similarity(local[0], language[:1])
    mask = (scores - scores.mean()) / scores.std() > 0.65
    assert 0 < mask.sum() < len(mask)
    torch.testing.assert_close(vision[0], usual[0, mask].mean(0))


def test_a_pair_of_teachers_pools_inside_the_boxes(teachers, batch):
    pair = Pair(str(teachers / "dinov2"), str(teachers / "bert"), Prompts(), "cpu")
    batch.pixels[..., :32], batch.pixels[..., 32:] = 0, 1
    batch.objects = [np.array([[4.0, 4, 24, 60]]), np.array([[40.0, 4, 60, 60]])]
    batch.kinds = ["bolt", "nut"]
    vision, language = pair(batch)
    assert (vision.shape[1], language.shape[1]) == pair.widths == (24, 16)
    assert torch.cosine_similarity(*vision, 0) < 0.5
    assert not torch.allclose(*language)


def test_descriptions_follow_the_templates(tmp_path):
    path = tmp_path / "descriptions.json"
    path.write_text(json.dumps({"Sea_Shells ": [f"{{{n}}}" for n in range(20)]}), "utf-8-sig")
    prompts = Prompts(path)("sea shells", 7)
    assert (prompts[1], prompts[9:]) == ("A photo of 7 sea shells.", ["{0}", "{5}", "{10}", "{15}"])
    assert len(Prompts(path)("pills", 7)) == 9
    path.write_text('{"pills": "small and round"}')
    with pytest.raises(SystemExit, match="a list of sentences"):
        Prompts(path)


def test_fscd_lvis_gives_points_exemplars_and_a_name(tmp_path):
    (tmp_path / "annotations").mkdir()
    (tmp_path / "images").mkdir()
    (tmp_path / "images/1.jpg").touch()
    images, boxes = [{"id": 5, "file_name": "1.jpg"}], [[10 * n, 2, 4, 6] for n in range(4)]
    files = {
        "count": {"annotations": [{"points": [[1, 2]] * 5, "boxes": boxes}]},
        "instances": {
            "annotations": [{"image_id": 5, "category_id": 8, "bbox": box} for box in boxes],
            "categories": [{"id": 8, "name": "pear"}],
        },
    }
    for name, labels in files.items():
        (tmp_path / f"annotations/{name}_train.json").write_text(json.dumps(labels | {"images": images}))
    (sample,) = read_set(tmp_path)
    assert (sample.kind, len(sample.points), len(sample.boxes)) == ("pear", 5, 4)
    assert sample.candidates.tolist() == [[0, 2, 4, 8], [10, 2, 14, 8], [20, 2, 24, 8]]


def test_urm_learns_from_clip_and_resumes_exactly(data, teachers, tmp_path):
    flags = f"--teacher {teachers / 'clip'} --steps 12"
    whole = run(data, tmp_path / "whole", flags)
    assert np.mean(whole[-3:]) < 0.8 * whole[0]
    parts = [run(data, tmp_path / "parts", f"{flags} --stop-at {step}") for step in (2, 4)]
    assert parts[0] + parts[1] == pytest.approx(whole[:4], rel=1e-5)
    with pytest.raises(SystemExit, match="another alpha"):
        run(data, tmp_path / "parts", f"{flags} --alpha 0.5")


def test_a_quick_run_resumes_exactly_and_exports_what_it_counted(data, teachers, tmp_path):
    flags = f"--teacher {teachers / 'clip'} --quick 3 --steps 40 --rate 5e-3"
    whole = run(data, tmp_path / "whole", flags)
    parts = [run(data, tmp_path / "parts", f"{flags} --stop-at {step}") for step in (2, 4)]
    assert parts[0] + parts[1] == pytest.approx(whole[:4], rel=1e-5)
    export(tmp_path / "whole", path := tmp_path / "urm.safetensors")
    model = Urm(Config(64, 16, vision_width=12, language_width=12)).eval()
    model.load_state_dict(load_file(path), strict=False)
    # The first of its three pictures, now through a ResNet whose maps are not standardised.
    batch = Examples(read_set(data / "discs"), 64).draw(np.random.default_rng([0, 0, 1]), 1)
    count = model(Resnet()(batch.pixels), batch.exemplars).densities[0].sum()
    assert count.item() == pytest.approx(9, abs=2)


@pytest.mark.parametrize(
    "flags",
    ["--teacher {0}/dinov2 {0}/bert --released-loss", "--teacher --zero-shot --quick 2 --head-width 8"],
)
def test_the_command_loads_an_exported_urm(data, teachers, codi, tmp_path, flags):
    run(data, tmp_path, f"{flags.format(teachers)} --steps 1 --crops {data}")
    export(tmp_path, model := tmp_path / "urm.safetensors")
    command = [codi, "count", "--json", "--model", model, data / "discs/images/0.png"]
    disc = json.loads((data / "discs/annotations.json").read_text())["annotations"][0]["bbox"]
    result = json.loads(subprocess.check_output([*command, "--exemplars", ",".join(map(str, disc))]))
    assert result["count"] == max(round(result["estimate"]), 0) == len(result["points"])
