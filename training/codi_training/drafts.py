"""Atomic file writes, so that a run can be stopped at any moment."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """A temporary path, which is renamed to `path` if the block succeeds."""
    draft = path.with_suffix(".partial")
    yield draft
    draft.replace(path)
