"""Where the objects of a composite lie: rows of (x, y, zoom), from the back to the front."""

import numpy as np
from numpy.random import Generator

from codi_training.arrays import Array
from codi_training.data.crops import SIDE, log_uniform
from codi_training.data.kinds import Kind

MAX_OBJECTS = 520
# In pixels: from a third to over five times the side that exemplars have on a canvas.
MIN_SIDE, USUAL_SIDE, MAX_SIDE = 11, 38, 225


def grid(rng: Generator, kind: Kind) -> Array:
    """Rows along the objects' own axes, as on a shelf or in a tray, perhaps seen at a slant."""
    height, width = kind.looks[0].shape[:2]
    aspect = np.sqrt(width / height) if kind.angle_spread < 90 else 1.0
    gaps = rng.exponential(rng.choice([0.03, 0.25]), 2) + rng.uniform(0.92, 1.02)
    if rng.random() < 0.2:
        # Each row hides a part of the one behind.
        gaps[1] = rng.uniform(0.5, 0.9)
    pitch = kind.side * np.array([aspect, 1 / aspect]) * gaps
    reach = np.minimum(SIDE * rng.uniform(0.25, 1.0, 2) / pitch, 30).astype(int) + 1
    columns, rows = np.meshgrid(*(np.arange(-n, n + 1.0) for n in reach))
    if rng.random() < 0.35:
        columns += rows % 2 / 2
        rows *= 0.88 if aspect == 1 else 1
    points = np.stack([columns.ravel(), rows.ravel()], 1)
    points = (points + rng.normal(0, rng.uniform(0, 0.07), points.shape)) * pitch
    angle = np.radians(kind.angle + rng.normal(0, 3))
    points = points @ np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    slant = rng.normal([0, -0.3], 0.3) * (rng.random() < 0.4) / SIDE
    zooms = 1 / (1 + points @ slant).clip(0.4)
    points = points * zooms[:, None] + rng.uniform(0.35, 0.65, 2) * SIDE
    inside = (abs(points - SIDE / 2) < (SIDE + kind.side) / 2).all(1) & (zooms < 2)
    places: Array = np.column_stack([points, zooms**1.3])[inside][:MAX_OBJECTS]
    return places


def scatter(rng: Generator, kind: Kind) -> Array:
    return _apart(_candidates(rng, kind, int(log_uniform(rng, 4, 200))), kind.side * rng.uniform(0.7, 1.3))


def near_and_far(rng: Generator, kind: Kind) -> Array:
    """One large object, and others of every size."""
    count = int(log_uniform(rng, 10, 150))
    usual = USUAL_SIDE * np.exp(rng.normal(0, 0.2, count))
    sides = np.where(rng.random(count) < 0.4, usual, MIN_SIDE * 12 ** rng.random(count))
    points = rng.uniform(0.03, 0.97, (count, 2)) * SIDE
    sides[0], points[0] = log_uniform(rng, 2 * USUAL_SIDE, MAX_SIDE), rng.uniform(0.2, 0.8, 2) * SIDE
    places = _apart(np.column_stack([points, sides / kind.side]), kind.side * rng.uniform(0.85, 1.4))
    ordered: Array = places[np.argsort(places[:, 2])]
    return ordered


def heap(rng: Generator, kind: Kind) -> Array:
    """Objects that touch and overlap, in one layer or two."""
    gap, centre = kind.side * rng.uniform(0.65, 1.0), rng.uniform(0.3, 0.7, 2) * SIDE
    radius = SIDE * (rng.uniform(0.25, 0.6) if rng.random() < 0.5 else 2)
    layers = []
    for count in [2500, int(log_uniform(rng, 20, 1500))][: rng.choice([1, 2])]:
        candidates = _candidates(rng, kind, count)
        candidates = candidates[np.hypot(*(candidates[:, :2] - centre).T) < radius]
        layers.append(rng.permutation(_apart(candidates, gap)))
    places = np.concatenate(layers)[:MAX_OBJECTS]
    return places[np.argsort(places[:, 1])] if len(layers) == 1 and rng.random() < 0.3 else places


def _candidates(rng: Generator, kind: Kind, count: int) -> Array:
    points = rng.uniform(-0.04, 1.04, (count, 2)) * SIDE
    horizon = rng.uniform(0, 1.3) * (rng.random() < 0.3)
    zooms = np.exp(rng.normal(0, kind.side_spread, count) + horizon * (points[:, 1] / SIDE - 0.5))
    return np.column_stack([points, zooms.clip(0.3, 3.2)])


def _apart(candidates: Array, gap: float) -> Array:
    """The places that are at least `gap`, times their zoom, from all earlier ones."""
    kept: list[Array] = []
    while len(candidates) and len(kept) < MAX_OBJECTS:
        kept.append(first := candidates[0])
        distances = np.hypot(*(candidates[:, :2] - first[:2]).T)
        candidates = candidates[distances > gap * (candidates[:, 2] + first[2]) / 2]
    return np.array(kept).reshape(-1, 3)
