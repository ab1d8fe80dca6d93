"""Single trials of a model. The `codi` command counts, so they test what users get."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from PIL import Image

from codi_training.arrays import Array, inside
from codi_training.data.camera import at_dusk, in_infrared, in_rain
from codi_training.data.sets import Picture
from codi_training.validate import in_region, quartiles

CONDITIONS = {"dusk": at_dusk, "rain": in_rain, "infrared": in_infrared}
# A swap passes when each kind's exemplars find at least this share of it, and at most that of the other.
MIN_RECALL, MAX_CONFUSION = 0.5, 0.2


@dataclass
class Trials:
    command: Path
    weights: Path
    threads: int = 0

    def swaps(self, pixels: Array, kinds: list[Array]) -> bool:
        """Whether the exemplars of each of two kinds, given by their boxes, find that kind only."""
        for wanted, other in (kinds, kinds[::-1]):
            [points] = self.points(pixels, quartiles(wanted), [pixels])
            found = inside(points, wanted)
            strays = inside(points[~found.any(1)], other)
            if found.any(0).mean() < MIN_RECALL or strays.any(0).mean() > MAX_CONFUSION:
                return False
        return True

    def finds_nothing(self, picture: Picture, boxes: Array, lacking: Picture) -> bool:
        """Whether exemplars from `boxes` on `picture` give a count of 0 in `lacking`."""
        [result] = self.results(picture.pixels(), quartiles(boxes), [lacking.pixels()])
        return bool(result["count"] == 0)

    def errors_in_conditions(self, picture: Picture, boxes: Array, rng: Generator) -> list[int]:
        """The count's error on the picture with the exemplars, and on it in each of CONDITIONS."""
        pixels = picture.pixels()
        changed = [change(pixels, rng) for change in CONDITIONS.values()]
        found = self.points(pixels, quartiles(boxes), [pixels, *changed])
        counts = [sum(in_region(point, picture.region) for point in points) for points in found]
        return [abs(count - len(boxes)) for count in counts]

    def points(self, reference: Array, boxes: Array, pictures: list[Array]) -> list[Array]:
        """(x, y) in each of `pictures`, for exemplars on `reference`. An unknown count has none."""
        found = [result.get("points", []) for result in self.results(reference, boxes, pictures)]
        return [np.array([[point["x"], point["y"]] for point in points]).reshape(-1, 2) for points in found]

    def results(self, reference: Array, boxes: Array, pictures: list[Array]) -> list[dict[str, Any]]:
        boxes = boxes.clip(0, np.tile(reference.shape[1::-1], 2))
        exemplars = ";".join(f"{x1:.1f},{y1:.1f},{x2 - x1:.1f},{y2 - y1:.1f}" for x1, y1, x2, y2 in boxes)
        with tempfile.TemporaryDirectory() as folder:
            paths = [f"{folder}/{index}.png" for index in range(1 + len(pictures))]
            for path, pixels in zip(paths, [reference, *pictures], strict=True):
                Image.fromarray(pixels).save(path, compress_level=0)
            flags = [f"--model={self.weights}", f"--threads={self.threads}", f"--exemplars={exemplars}"]
            command = [str(self.command), "count", "--json", *flags, "--exemplar-image", *paths]
            try:
                done = subprocess.run(command, check=False, capture_output=True, text=True)
            except OSError as error:
                raise SystemExit(f"cannot run {self.command}: {error}") from error
        results = [json.loads(line) for line in done.stdout.splitlines()]
        if len(results) != len(pictures):
            raise SystemExit(f"{self.command} failed: {done.stderr.strip()}")
        return results
