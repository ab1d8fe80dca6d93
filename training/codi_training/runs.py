"""A run's folder keeps the flags that it was started with, for resuming and for exporting."""

import json
from argparse import Namespace
from pathlib import Path

CHECKPOINT = "checkpoint.pt"
SETTINGS = "settings.json"
LOSSES = "losses.csv"


def check_settings(options: Namespace, free: tuple[str, ...]) -> None:
    """Only the flags in `free` may change once a run has saved any state."""
    if (options.run / SETTINGS).exists() and {path.name for path in options.run.iterdir()} - {
        SETTINGS,
        LOSSES,
    }:
        earlier = json.loads((options.run / SETTINGS).read_bytes())
        given = json.loads(json.dumps(vars(options), default=str))
        if changed := [n for n, value in given.items() if n not in free and value != earlier.get(n)]:
            raise SystemExit(f"{options.run} was started with another {changed[0]}: choose another --run")


def save_settings(options: Namespace) -> None:
    options.run.mkdir(parents=True, exist_ok=True)
    if not (options.run / CHECKPOINT).exists():
        (options.run / SETTINGS).write_text(json.dumps(vars(options), indent=1, default=str))


def settings_of(run: Path) -> Namespace:
    if not (run / CHECKPOINT).exists():
        raise SystemExit(f"{run / CHECKPOINT} does not exist: run the `train` command first")
    return Namespace(**json.loads((run / SETTINGS).read_bytes()))
