"""Writes and reads the weights file that the Rust library loads; docs/models.md has its format."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save, save_file
from torch import Tensor, nn

from codi_training.drafts import draft_of
from codi_training.model.backbone import DINOV2_SMALL, BackboneSpec
from codi_training.model.counter import CanvasRule
from codi_training.model.finder import FINDER_UNET, Finder
from codi_training.model.small import Head
from codi_training.model.unet import stored_name

FORMAT = "codi-small"
VERSION = 2
METADATA_KEY = "codi"
FINDER_PREFIX = "finder."
BUNDLED = Path(__file__).parents[2] / "weights/codi-small.safetensors"


@dataclass
class Model:
    head: Head
    finder: Finder | None
    rule: CanvasRule
    threshold: float


def export(model: Model, path: Path) -> None:
    state = model.head.state_dict() | (model.finder.state_dict(prefix=FINDER_PREFIX) if model.finder else {})
    tensors = {stored_name(name): tensor.half().contiguous() for name, tensor in state.items()}
    data_bytes = sum(tensor.nbytes for tensor in tensors.values())
    description = {
        "format": FORMAT,
        "version": VERSION,
        "backbone": asdict(model.head.backbone),
        "unet": model.head.config.description(),
        "finder": FINDER_UNET.description() if model.finder else None,
        "canvas": asdict(model.rule),
        "threshold": model.threshold,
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
    """From the description of any released version to that of the latest."""
    if description["format"] != FORMAT or description["version"] not in range(1, VERSION + 1):
        raise ValueError(f"it is version {description['version']} of {description['format']}")
    if description["version"] == 1:
        description = description | {"version": 2, "backbone": asdict(DINOV2_SMALL)}
    return description


def load(path: Path) -> Model:
    def fill(network: nn.Module, prefix: str) -> None:
        names = network.state_dict()
        network.eval().load_state_dict({name: file.get_tensor(prefix + stored_name(name)) for name in names})

    try:
        with safe_open(path, "pt") as file:
            description = migrate(json.loads((file.metadata() or {})[METADATA_KEY]))
            backbone = BackboneSpec.from_description(description["backbone"])
            fill(head := Head(backbone), "")
            if finder := Finder(backbone) if description.get("finder") else None:
                fill(finder, FINDER_PREFIX)
    except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise SystemExit(
            f"{path} is not a weights file of {FORMAT}, version 1 to {VERSION}: {error}"
        ) from error
    return Model(head, finder, CanvasRule(**description["canvas"]), description["threshold"])
