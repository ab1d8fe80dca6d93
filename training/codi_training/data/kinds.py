"""The kinds of object that composites are made of."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from codi_training.arrays import Array
from codi_training.data import shapes
from codi_training.data.crops import log_uniform
from codi_training.data.sprites import Family


@dataclass
class Kind:
    name: str
    """Unique to one pair of composites."""
    source: str
    looks: list[Array]
    side: float
    side_spread: float
    angle: float
    angle_spread: float
    hue_spread: float
    squash: float
    """How far an object may be narrowed, as a flat or long one is when it tilts."""

    def instance(self, rng: Generator, zoom: float) -> Array:
        """One object, turned and scaled, with premultiplied alpha."""
        rgba = _recoloured(self.looks[rng.integers(len(self.looks))], rng.uniform(-1, 1) * self.hue_spread)
        rgba[..., :3] *= rgba[..., 3:] * rng.uniform(0.8, 1.12)
        size = np.array(rgba.shape[1::-1]) * np.exp(rng.normal(0, min(self.side_spread / 2, 0.1), 2))
        size *= self.side * zoom / np.sqrt(size.prod())
        size[rng.integers(2)] *= 1 - self.squash * rng.random() ** 2
        width, height = np.maximum(size, 4).astype(int).tolist()
        method = cv2.INTER_AREA if width < rgba.shape[1] else cv2.INTER_LINEAR
        rgba = cv2.resize(rgba, (width, height), interpolation=method)
        span = int(np.hypot(width, height)) + 2
        angle = self.angle + rng.uniform(-1, 1) * self.angle_spread
        turn = cv2.getRotationMatrix2D((width / 2, height / 2), angle, 1)
        turn[:, 2] += [(span - width) / 2, (span - height) / 2]
        return cv2.warpAffine(rgba, turn, (span, span))


def draw_kind(rng: Generator, families: list[tuple[Family, float]], photo: Array | None, side: float) -> Kind:
    """From one of `families`, each by its share, or else invented, perhaps with prints from `photo`."""
    name = source = f"invented {rng.integers(2**62):x}"
    looks: list[Array] = []
    draw = rng.random()
    for family, share in families:
        if (draw := draw - share) < 0:
            source = str(rng.choice(sorted(family)))
            choices = rng.integers(len(family[source]), size=rng.choice([1, 3, 8, 8]))
            hue = rng.uniform(0, 360) * (rng.random() < 0.2)
            looks = [_recoloured(look, hue) for i in choices if (look := family[source][i]()) is not None]
            break
    angle_spread = float(rng.choice([1, 4, 20, 180, 180]))
    return Kind(
        name,
        source,
        looks or shapes.invent_kind(rng, photo),
        side * (0.92 if angle_spread > 90 else 1),
        side_spread=float(rng.choice([0.02, 0.06, 0.13, 0.25, 0.55], p=[0.22, 0.27, 0.25, 0.15, 0.11])),
        angle=0 if rng.random() < 0.55 else float(rng.choice([90, rng.uniform(0, 360)])),
        angle_spread=angle_spread,
        hue_spread=float(rng.choice([0, 0, 12, 180])),
        squash=log_uniform(rng, 0.2, 0.65) * (angle_spread > 90 and rng.random() < 0.35),
    )


def _recoloured(rgba: Array, degrees: float) -> Array:
    rgba = rgba.copy()
    if degrees:
        hsv = cv2.cvtColor(rgba[..., :3], cv2.COLOR_RGB2HSV)
        hsv[..., 0] = (hsv[..., 0] + degrees) % 360
        rgba[..., :3] = cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)
    return rgba
