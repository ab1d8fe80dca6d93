"""A file takes its name only when it is whole, so that a run can be stopped at any moment."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Where to write. That becomes `path` unless the writing fails."""
    draft = path.with_suffix(".partial")
    yield draft
    draft.replace(path)
