"""Writes and reads the weights file that the Rust library loads; docs/models.md has its format."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.torch import save, save_file
from torch import Tensor

from codi_training.model.counter import CanvasRule
from codi_training.model.small import UNET, Head
from codi_training.model.unet import stored_name

FORMAT = "codi-small"
VERSION = 1
METADATA_KEY = "codi"


def export(head: Head, rule: CanvasRule, threshold: float, path: Path) -> None:
    tensors = {stored_name(name): t.half().contiguous() for name, t in head.state_dict().items()}
    data_bytes = sum(tensor.nbytes for tensor in tensors.values())
    description = {
        "format": FORMAT,
        "version": VERSION,
        "unet": UNET.description(),
        "canvas": asdict(rule),
        "threshold": threshold,
        "steps": 1,
        "sha256": hashlib.sha256(save(tensors)[-data_bytes:]).hexdigest(),
    }
    write_weights(tensors, description, path)


def write_weights(tensors: dict[str, Tensor], description: dict[str, Any], path: Path) -> None:
    partial = path.with_suffix(".partial")
    save_file(tensors, partial, {METADATA_KEY: json.dumps(description)})
    partial.chmod(0o644)
    partial.replace(path)


def load(path: Path) -> tuple[Head, CanvasRule, float]:
    """The head, its canvas rule and its threshold."""
    head = Head()
    with safe_open(path, "pt") as file:
        description = json.loads(file.metadata()[METADATA_KEY])
        head.load_state_dict({name: file.get_tensor(stored_name(name)) for name in head.state_dict()})
    return head.eval(), CanvasRule(**description["canvas"]), description["threshold"]
