"""Argument types for the commands' flags."""

import argparse
from pathlib import Path


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("it must be 1 or more")
    return number


def share(text: str) -> float:
    if not 0 <= (number := float(text)) <= 1:
        raise argparse.ArgumentTypeError("it must be from 0 to 1")
    return number


def source(text: str) -> str:
    """An absolute path, or a repository on the hub."""
    return str(Path(text).resolve()) if Path(text).exists() else text
