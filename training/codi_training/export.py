"""Writes and reads the weights file that the Rust library loads; docs/models.md has its format."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save, save_file
from torch import Tensor, nn

from codi_training.drafts import draft_of
from codi_training.model.backbone import DINOV2_SMALL, BackboneSpec
from codi_training.model.counter import CanvasRule
from codi_training.model.finder import FINDER_UNET, Finder
from codi_training.model.small import LATENT, Head
from codi_training.model.unet import stored_name

FORMAT = "codi-small"
VERSION = 3
METADATA_KEY = "codi"
FINDER_PREFIX = "finder."
BUNDLED = Path(__file__).parents[2] / "weights/codi-small.safetensors"


@dataclass
class Model:
    head: Head
    finder: Finder | None
    rule: CanvasRule
    threshold: float
    kind_thresholds: dict[str, float] = field(default_factory=dict)
    """By default a built-in kind has `threshold`."""


def export(model: Model, path: Path) -> None:
    state = model.head.state_dict() | (model.finder.state_dict(prefix=FINDER_PREFIX) if model.finder else {})
    tensors = {
        stored_name(name): tensor.half().contiguous() for name, tensor in state.items() if tensor.numel()
    }
    data_bytes = sum(tensor.nbytes for tensor in tensors.values())
    description = {
        "format": FORMAT,
        "version": VERSION,
        "backbone": asdict(model.head.backbone),
        "unet": model.head.config.description(),
        "finder": FINDER_UNET.description() if model.finder else None,
        "canvas": asdict(model.rule),
        "threshold": model.threshold,
        "kinds": [
            {"name": name, "threshold": model.kind_thresholds.get(name, model.threshold)}
            for name in model.head.kinds
        ],
        "steps": 1,
        "sha256": hashlib.sha256(save(tensors)[-data_bytes:]).hexdigest(),
    }
    write_weights(tensors, description, path)


def write_weights(tensors: dict[str, Tensor], description: dict[str, Any], path: Path) -> None:
    if broken := [name for name, tensor in tensors.items() if not tensor.isfinite().all()]:
        raise SystemExit(f"the tensor {broken[0]} has NaN or infinite values: the run has diverged")
    path.parent.mkdir(parents=True, exist_ok=True)
    with draft_of(path) as draft:
        save_file(tensors, draft, {METADATA_KEY: json.dumps(description)})
        draft.chmod(0o644)


def migrate(description: dict[str, Any]) -> dict[str, Any]:
    """Gives the description of any version the keys of the latest."""
    if description["format"] != FORMAT or description["version"] not in range(1, VERSION + 1):
        raise ValueError(f"it is version {description['version']} of {description['format']}")
    if description["version"] == 1:
        description = description | {"backbone": asdict(DINOV2_SMALL)}
    return {"kinds": []} | description


def _with_boxes(outputs: Tensor) -> Tensor:
    """Before version 3, the four cells of a patch share one size, and their centre is their own."""
    sizes = outputs[2 * LATENT :].repeat_interleave(LATENT, 0)
    return torch.cat([outputs[: 2 * LATENT], sizes, torch.zeros_like(sizes)])


def load(path: Path) -> Model:
    def fill(network: nn.Module, prefix: str) -> None:
        state = network.state_dict()
        state |= {name: file.get_tensor(prefix + stored_name(name)) for name, t in state.items() if t.numel()}
        if description["version"] < 3 and not prefix:
            state |= {name: _with_boxes(state[name]) for name in ("unet.out.2.weight", "unet.out.2.bias")}
        network.eval().load_state_dict(state)

    try:
        with safe_open(path, "pt") as file:
            description = migrate(json.loads((file.metadata() or {})[METADATA_KEY]))
            backbone = BackboneSpec.from_description(description["backbone"])
            kinds = {kind["name"]: kind["threshold"] for kind in description["kinds"]}
            fill(head := Head(backbone, list(kinds)), "")
            if finder := Finder(backbone) if description.get("finder") else None:
                fill(finder, FINDER_PREFIX)
    except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise SystemExit(
            f"{path} is not a weights file of {FORMAT}, version 1 to {VERSION}: {error}"
        ) from error
    return Model(head, finder, CanvasRule(**description["canvas"]), description["threshold"], kinds)
