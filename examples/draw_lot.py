"""Draws the sample clip, lot.webm, and writes its exemplars to lot.boxes. Needs gst-launch."""

import subprocess
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

WIDTH, HEIGHT, FRAMES, RATE = 640, 360, 40, 10
OVERSAMPLING = 3
BAYS, BAY_WIDTH, BAY_DEPTH, FIRST_BAY = 10, 58, 104, 59
ROWS = (76, 290)
AISLE = 183
CAR_WIDTH, CAR_LENGTH = 40, 84
PARKED = ((0, 1, 2, 4, 5, 7, 9), (0, 2, 3, 4, 6, 8, 9))
FREE_BAY = 6
PAINTS = ("#b9282b", "#e6e6e2", "#27508f", "#aeb3b8", "#2b2e33", "#d9a520", "#dfe2e6", "#35684d")


def car(paint: str) -> Image.Image:
    """Seen from above, facing up, in the middle of a transparent square."""
    side = (CAR_LENGTH + 20) * OVERSAMPLING
    sprite = Image.new("RGBA", (side, side))
    pen = ImageDraw.Draw(sprite)

    def at(x: float, y: float) -> tuple[float, float]:
        return side / 2 + x * OVERSAMPLING, side / 2 + y * OVERSAMPLING

    body = [at(-CAR_WIDTH / 2 + 2, -CAR_LENGTH / 2), at(CAR_WIDTH / 2 - 2, CAR_LENGTH / 2)]
    pen.rounded_rectangle([at(-22, -17), at(22, -13)], 6, paint)
    pen.rounded_rectangle(body, 12 * OVERSAMPLING, paint, "#1c1c1e", 2)
    pen.rounded_rectangle([at(-15, -21), at(15, 32)], 8 * OVERSAMPLING, "#1b242e")
    pen.rounded_rectangle([at(-12, -8), at(12, 22)], 3 * OVERSAMPLING, paint)
    for x in (-1, 1):
        for roof, corner in ((-7, -17), (21, 29), (7, 7)):
            pen.line([at(11 * x, roof), at(15.5 * x, corner)], paint, 5)
        pen.line([at(8 * x, -39.5), at(14 * x, -36)], "#f4f1dc", 8)
        pen.line([at(8 * x, 40), at(14 * x, 37)], "#7d1214", 7)
    return sprite


def place(lot: Image.Image, paint: str, x: float, y: float, degrees: float) -> None:
    sprite = car(paint).rotate(degrees, Image.Resampling.BICUBIC)
    left, top = (round(value * OVERSAMPLING - sprite.width / 2) for value in (x, y))
    shadow = sprite.getchannel("A").filter(ImageFilter.GaussianBlur(6)).point(lambda a: a * 0.6)
    lot.paste("black", (left + 9, top + 9), shadow)
    lot.paste(sprite, (left, top), sprite)


def parked_lot() -> Image.Image:
    rng = np.random.default_rng(0)
    asphalt = rng.normal(98, 3, (HEIGHT, WIDTH, 1)) + np.array([0, 1, 4])
    lot = Image.fromarray(asphalt.astype(np.uint8))
    lot = lot.resize((WIDTH * OVERSAMPLING, HEIGHT * OVERSAMPLING))
    pen = ImageDraw.Draw(lot)
    for y, bays in zip(ROWS, PARKED, strict=True):
        for edge in range(BAYS + 1):
            x = FIRST_BAY + (edge - 0.5) * BAY_WIDTH
            ends = (x, y - BAY_DEPTH / 2, x, y + BAY_DEPTH / 2)
            pen.line([value * OVERSAMPLING for value in ends], "#d8d8d0", 5)
        for bay in bays:
            heading = rng.choice([0, 180]) + rng.normal(0, 2)
            place(lot, rng.choice(PAINTS), FIRST_BAY + bay * BAY_WIDTH, y, heading)
    return lot


def arrival(progress: float) -> tuple[float, float, float]:
    """The position and heading of the car that drives in and parks, along a Bézier curve."""
    bay = FIRST_BAY + FREE_BAY * BAY_WIDTH
    points = np.array([(-60, AISLE), (bay, AISLE + 10), (bay, AISLE + 30), (bay, ROWS[0])], float)
    while len(points) > 2:
        points = points[:-1] + progress * np.diff(points, axis=0)
    (x, y), (dx, dy) = points[0] + progress * (points[1] - points[0]), points[1] - points[0]
    return x, y, np.degrees(np.arctan2(-dx, -dy))


def encode(frames: list[Image.Image], rate: int, path: Path) -> None:
    width, height = frames[0].size
    pipeline = (
        f"fdsrc ! rawvideoparse format=rgb width={width} height={height} framerate={rate}/1"
        f" ! videoconvert ! vp8enc target-bitrate=300000 ! webmmux ! filesink location={path.name}"
    )
    pixels = b"".join(frame.tobytes() for frame in frames)
    subprocess.run(["gst-launch-1.0", "-q", *pipeline.split()], input=pixels, cwd=path.parent, check=True)


def main() -> None:
    folder, lot, frames = Path(__file__).parent, parked_lot(), []
    for index in range(FRAMES):
        frame = lot.copy()
        place(frame, PAINTS[0], *arrival(min(index / (FRAMES - 5), 1)))
        frames.append(frame.reduce(OVERSAMPLING))
    encode(frames, RATE, folder / "lot.webm")

    centres = [(FIRST_BAY + PARKED[row][n] * BAY_WIDTH, ROWS[row]) for row, n in ((0, 1), (0, 4), (1, 5))]
    boxes = (f"{x - CAR_WIDTH // 2},{y - CAR_LENGTH // 2},{CAR_WIDTH},{CAR_LENGTH}" for x, y in centres)
    (folder / "lot.boxes").write_text(";".join(boxes) + "\n")


if __name__ == "__main__":
    main()
