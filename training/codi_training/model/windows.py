"""Windowed attention: on a large canvas, each block of patches attends to the blocks around it."""

from dataclasses import dataclass
from itertools import groupby


@dataclass(frozen=True)
class Neighbourhood:
    whole_up_to: int
    """Up to this many patches, attention is global."""
    block: int
    """The maximum side of a block, in patches."""
    window: int
    """Blocks on a side of a window. At the canvas's edge it slides inwards."""

    def runs(self, length: int) -> list[tuple[slice, slice]]:
        """Along one axis: ranges of queries, each with its range of keys."""
        count = -(-length // self.block)
        size = min(self.window, count)
        edges = [index * length // count for index in range(count + 1)]
        runs = []
        for first, group in groupby(range(count), lambda index: min(max(index - size // 2, 0), count - size)):
            blocks = list(group)
            runs.append(
                (slice(edges[blocks[0]], edges[blocks[-1] + 1]), slice(edges[first], edges[first + size]))
            )
        return runs
