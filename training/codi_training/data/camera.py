"""Augmentations that imitate poor light, weather and cheap cameras."""

import cv2
import numpy as np
from numpy.random import Generator

from codi_training.arrays import Array
from codi_training.data.crops import log_uniform

# Blur keeps at least this many pixels of detail across an object.
MIN_DETAIL = 8
INFRARED_SHARE = 0.04


def smooth_noise(rng: Generator, side: int, knots: int, channels: int = 1) -> Array:
    """side x side x channels of unit noise with about `knots` bumps a side."""
    coarse = rng.standard_normal((knots, knots, channels), np.float32)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC).reshape(side, side, -1)


def at_dusk(pixels: Array, rng: Generator) -> Array:
    """A third of the light, bluer and noisier."""
    dim = pixels * np.array([0.28, 0.31, 0.4]) + rng.normal(0, 3, pixels.shape)
    return np.asarray(dim.clip(0, 255), np.uint8)


def in_rain(pixels: Array, rng: Generator) -> Array:
    """Haze, blur and streaks."""
    drops = (rng.random(pixels.shape[:2]) < 0.004).astype(np.float32)
    streaks = cv2.filter2D(drops, -1, np.eye(5, dtype=np.float32).repeat(3, 0))[..., None]
    wet = 0.65 * cv2.GaussianBlur(pixels, (0, 0), 1.0) + 50 + 80 * streaks
    return np.asarray(wet.clip(0, 255), np.uint8)


def in_infrared(pixels: Array, rng: Generator) -> Array:
    """Grey and noisy, with foliage brighter than the eye sees it."""
    grey = pixels @ np.array([0.35, 1.0, -0.25]) + rng.normal(0, 4, pixels.shape[:2])
    return np.asarray(grey.clip(0, 255), np.uint8)[..., None].repeat(3, 2)


def degrade(pixels: Array, rng: Generator, object_side: float) -> Array:
    """Random exposure, shade, haze, blur, noise and compression of a square 8-bit picture."""
    side = len(pixels)
    if rng.random() < INFRARED_SHARE:
        pixels = in_infrared(pixels, rng)
    image: Array = pixels.astype(np.float32) / 255
    if rng.random() < 0.7:
        grey = image.mean(2, keepdims=True)
        saturation = 0.0 if rng.random() < 0.17 else rng.uniform(0.6, 1.3)
        image = (grey + (image - grey) * saturation).clip(0, 1) ** log_uniform(rng, 0.65, 1.4)
        gain = log_uniform(rng, 0.8, 1.4) if rng.random() < 0.8 else log_uniform(rng, 0.4, 0.8)
        image *= gain * rng.uniform(0.92, 1.08, 3).astype(np.float32)
    if rng.random() < 0.2:
        shade = (smooth_noise(rng, side, int(rng.integers(3, 12))) * 4).clip(0, 1)
        image *= 1 - rng.uniform(0.3, 0.7) * shade
    if rng.random() < 0.08:
        image += (rng.uniform(0.4, 0.8) - image) * rng.uniform(0.2, 0.55)
    blur = log_uniform(rng, 1.3, 4.2) if rng.random() < 0.45 else 1
    small = round(side / np.clip(object_side / MIN_DETAIL, 1, blur))
    image = np.asarray(cv2.resize(image, (small, small), interpolation=cv2.INTER_AREA), np.float32)
    if rng.random() < 0.3:
        image += rng.standard_normal(image.shape, np.float32) * rng.uniform(0.005, 0.03)
    result: Array = (image.clip(0, 1) * 255).round().astype(np.uint8)
    if rng.random() < 0.5:
        _, jpeg = cv2.imencode(".jpg", result, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 95))])
        result = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    return cv2.resize(result, (side, side), interpolation=cv2.INTER_CUBIC)
