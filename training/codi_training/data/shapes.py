"""Invented kinds of object: lit solids with a random outline, profile and surface."""

import cv2
import numpy as np
from numpy.random import Generator

from codi_training.arrays import Array
from codi_training.data.camera import smooth_noise
from codi_training.data.crops import log_uniform

SIDE = 72
LOOKS = 6
CAPPED_SHARE = 0.15
PATTERNS = ("plain", "plain", "core", "core", "rim", "hole", "half", "seam", "spots", "rings", "spokes")


def colour(rng: Generator) -> Array:
    """Mostly muted, as real things are."""
    vivid = rng.random(3)
    return (vivid + (rng.uniform(0.2, 1.0) - vivid) * rng.random()).astype(np.float32)


def patch_of(rng: Generator, photo: Array, side: int, least_share: float) -> Array:
    """A random square of an 8-bit picture, in [0, 1]."""
    span = int(min(photo.shape[:2]) * log_uniform(rng, least_share, 1))
    y, x = (rng.integers(extent - span + 1) for extent in photo.shape[:2])
    method = cv2.INTER_AREA if span > side else cv2.INTER_CUBIC
    patch = cv2.resize(photo[y : y + span, x : x + span], (side, side), interpolation=method)
    return patch.astype(np.float32) / 255


def invent_kind(rng: Generator, photo: Array | None) -> list[Array]:
    """Several looks of one new kind, as sprites. Some have two parts, as a bottle and its cap."""
    bodies = _solids(rng, photo)
    if rng.random() >= CAPPED_SHARE:
        return bodies
    body, cap = (SIDE * rng.uniform([[0.5, 0.55], [0.3, 0.35]], [[0.9, 1.1], [0.7, 0.9]])).astype(int)
    return [_stacked(*parts, body, cap) for parts in zip(bodies, _solids(rng, None), strict=True)]


def _stacked(body: Array, cap: Array, body_size: Array, cap_size: Array) -> Array:
    """Sizes are a width and a height."""
    width, top = max(body_size[0], cap_size[0]), int(0.85 * cap_size[1])
    whole = np.zeros((top + body_size[1], width, 4), np.float32)
    for part, size, y in [(body, body_size, top), (cap, cap_size, 0)]:
        part, x = cv2.resize(part, size.tolist()), (width - size[0]) // 2
        under = whole[y : y + size[1], x : x + size[0]]
        under[:] = np.where(part[..., 3:] > under[..., 3:] / 2, part, under)
    return whole


def _solids(rng: Generator, photo: Array | None) -> list[Array]:
    """Some are printed with parts of `photo`."""
    y, x = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j].astype(np.float32)
    squareness = rng.choice([2.0, 2.0, 2.0, 2.0, 2.6, 4.0, 12.0, 30.0])
    taper = rng.uniform(0, 0.35) * (rng.random() < 0.3)
    outline = (abs(x) ** squareness + abs(y * (1 + taper * x)) ** squareness) ** (1 / squareness)
    bearing = np.arctan2(y, x)
    if rng.random() < 0.15:
        outline *= 1 + log_uniform(rng, 0.05, 1.5) * abs(np.cos(bearing * rng.integers(3, 16) / 2))
    lumpiness = rng.uniform(0, 0.09) * (rng.random() < 0.5)
    aspect = 1.0 if rng.random() < 0.45 else log_uniform(rng, 1.1, 5.5)
    flatness = rng.choice([2.0, 2.0, 4.0, 10.0])
    body, marking = colour(rng), colour(rng) * rng.choice([0.25, 1.0])
    pattern = rng.choice(PATTERNS)
    prints = [patch_of(rng, photo, SIDE, 0.04) for _ in range(LOOKS)] if photo is not None else []
    prints = prints[: rng.choice([0, 1, LOOKS], p=[0.65, 0.2, 0.15])]
    ink = rng.uniform(0.4, 1)
    extent, knots = rng.uniform(0.3, 0.87), int(rng.integers(4, 24))
    grain, gloss = rng.uniform(0, 0.13), rng.uniform(0, 0.8) * (rng.random() < 0.5)
    light = np.array([*rng.uniform(-0.7, 0.7, 2), 0.8])
    ambient = rng.uniform(0.25, 0.85)
    opacity = rng.uniform(0.2, 0.8) if rng.random() < 0.1 else 1.0

    looks = []
    for look in range(LOOKS):
        radius = outline * (1.03 + lumpiness * abs(smooth_noise(rng, SIDE, 4)[..., 0]))
        noise = smooth_noise(rng, SIDE, knots)[..., 0]
        marked = {
            "core": extent - radius,
            "rim": radius - 0.75 - extent / 5,
            "spokes": np.sin(bearing * knots + noise) / 8,
            "half": x,
            "seam": 0.09 - abs(y + 0.05 * noise),
            "spots": (noise - 0.6) / 3,
            "rings": np.sin(radius * knots) / 8,
        }.get(pattern, np.full_like(x, -1))
        ground = body + (prints[look % len(prints)] - body) * ink if prints else body
        surface = ground + (marking - ground) * (marked * 12 + 0.5).clip(0, 1)[..., None]
        height = np.sqrt(1 - radius.clip(0, 1) ** flatness)
        slope_y, slope_x = np.gradient(height * SIDE / 2)
        normal = np.dstack([-slope_x, -slope_y, np.ones_like(x)])
        facing = (normal @ light / np.linalg.norm(normal, axis=2) / np.linalg.norm(light)).clip(0, 1)
        shading = (ambient + (1.1 - ambient) * facing) * (1 + grain * noise)
        rgb = surface * shading[..., None] + gloss * facing[..., None] ** 60
        alpha = ((1 - radius) * SIDE / 2).clip(0, 1) * (1 - (1 - opacity) * height)
        if pattern == "hole":
            alpha *= ((radius - min(extent, 0.7)) * SIDE / 2).clip(0, 1)
        rgba = np.dstack([rgb.clip(0, 1), alpha]).astype(np.float32)
        looks.append(cv2.resize(rgba, (SIDE, round(SIDE / aspect)), interpolation=cv2.INTER_AREA))
    return looks
