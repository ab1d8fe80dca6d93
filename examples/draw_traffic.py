"""Draws the sample clips gate.webm and belt.webm, and a picture of each. Needs gst-launch."""

from pathlib import Path

import numpy as np
from draw_lot import OVERSAMPLING, PAINTS, encode, place
from PIL import Image, ImageDraw

WIDTH, HEIGHT, RATE = 480, 270, 15
FOLDER = Path(__file__).parent

# Each car's lane, and its y at some seconds. The second waits on the line, and the fourth backs out.
CARS = (
    (200, ((0, 70), (2.5, 340))),
    (200, ((1.5, -60), (3.2, 135), (4.5, 135), (6.2, 340))),
    (280, ((0, 200), (0.5, 200), (3, -60))),
    (200, ((4.5, -60), (6, 70), (6.5, 70), (8, -60))),
    (280, ((4, 340), (7, -60))),
    (200, ((7.5, -60), (10, 290))),
)
ORANGES, RADIUS, BELT_SPEED = 30, 17, 130


def ground(grey: int) -> Image.Image:
    grain = np.random.default_rng(0).normal(grey, 3, (HEIGHT, WIDTH, 1)) + np.array([0, 1, 4])
    return Image.fromarray(grain.astype(np.uint8)).resize((WIDTH * OVERSAMPLING, HEIGHT * OVERSAMPLING))


def scaled(*values: float) -> list[float]:
    return [value * OVERSAMPLING for value in values]


def gate(road: Image.Image, seconds: float) -> Image.Image:
    frame = road.copy()
    for number, (lane, stops) in enumerate(CARS):
        times, places = zip(*stops, strict=True)
        y = float(np.interp(seconds, times, places))
        if -55 < y < HEIGHT + 55:
            place(frame, PAINTS[number], lane, y, 180 if lane < WIDTH / 2 else 0)
    return frame.reduce(OVERSAMPLING)


def belt(floor: Image.Image, seconds: float) -> Image.Image:
    """It stops for a second on the way."""
    frame, rng = floor.copy(), np.random.default_rng(1)
    pen, shift = ImageDraw.Draw(frame), BELT_SPEED * np.interp(seconds, (0, 3, 4, 10), (0, 3, 3, 9))
    pen.rectangle(scaled(0, 45, WIDTH, 225), "#2c3a36")
    for x in np.arange(shift % 22, WIDTH, 22):
        pen.line(scaled(x, 45, x, 225), "#1d2624", 5)
    for number in range(ORANGES):
        x = 190 + shift - 26 * number + rng.uniform(-3, 3)
        y = (75, 155, 115, 195)[number % 4] + rng.uniform(-3, 3)
        colour = np.array([235, rng.uniform(115, 150), 25])
        for step in np.linspace(0, 0.9, 10):
            size, off = RADIUS * (1 - step), 4 * step
            corners = scaled(x - off - size, y - off - size, x - off + size, y - off + size)
            pen.ellipse(corners, tuple(int(min(255, level * (0.75 + 0.45 * step**0.5))) for level in colour))
    return frame.reduce(OVERSAMPLING)


def main() -> None:
    road, floor = ground(98), ground(150)
    pen = ImageDraw.Draw(road)
    for left, right in ((0, 150), (330, WIDTH)):
        pen.rectangle(scaled(left, 0, right, HEIGHT), "#56753f", "#b8b8b0", 9)
    for y in range(0, HEIGHT, 40):
        pen.line(scaled(WIDTH / 2, y, WIDTH / 2, y + 20), "#d8d8d0", 5)
    for name, draw, background, seconds in (("gate", gate, road, 10), ("belt", belt, floor, 8)):
        frames = [draw(background, number / RATE) for number in range(seconds * RATE)]
        frames[0].save(FOLDER / f"{name}.jpg", quality=88)
        encode(frames, RATE, FOLDER / f"{name}.webm")


if __name__ == "__main__":
    main()
