"""Which patches attend to which: on a large canvas, each block of them sees the blocks round it."""

from dataclasses import dataclass
from itertools import groupby


@dataclass(frozen=True)
class Neighbourhood:
    whole_up_to: int
    """On a canvas of up to so many patches, every one sees every other."""
    block: int
    """The most patches on a side of a block."""
    window: int
    """Blocks on a side of a window. At the canvas's edge it slides inwards."""

    def runs(self, length: int) -> list[tuple[slice, slice]]:
        """Along an axis of so many patches: runs of queries, each with the keys that it sees."""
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
