"""Cut-outs for composites: RGBA in [0, 1], trimmed, at most SPRITE_SIDE a side."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from codi_training.arrays import Array, sides
from codi_training.data.sets import VEHICLE, Picture

SPRITE_SIDE = 112
STAMPS = Path("/usr/share/tuxpaint/stamps")
EMOJI_FONT = Path("/usr/share/fonts/truetype/noto/NotoColorEmoji.ttf")
# Food, plants, sport, animals and household things.
EMOJI = [
    *range(0x1F330, 0x1F394),
    *range(0x1F3B1, 0x1F3C0),
    *range(0x1F400, 0x1F440),
    *range(0x1F451, 0x1F463),
    *range(0x1F484, 0x1F48F),
    *range(0x1F4CC, 0x1F4DB),
    *range(0x1F526, 0x1F52E),
    *range(0x1F94E, 0x1F970),
    *range(0x1F980, 0x1F9AF),
    *range(0x1F9C0, 0x1F9CC),
    *range(0x1F9E2, 0x1FA00),
    *range(0x1FAD0, 0x1FADA),
]
HELD_OUT_EMOJI = [*range(0x1F680, 0x1F6A4), *range(0x1FA80, 0x1FA87), *range(0x1FA90, 0x1FAA9)]
HELD_OUT_STAMPS = "vehicles"
# Round enough that the ellipse inside a box is an outline.
ROUND_KINDS = frozenset({"coin", "mushroom", "rebar end", "tomato", "sports ball", "donut"})

Look = Callable[[], Array | None]
"""Cuts a sprite out when it is first needed; None where that leaves no object."""
Family = dict[str, list[Look]]
"""The looks of each kind from one source."""


def trim(rgba: Array) -> Array | None:
    """Crops to what is opaque and shrinks; None where too little is left to be an object."""
    x, y, width, height = cv2.boundingRect((rgba[..., 3] > 127).astype(np.uint8))
    rgba = rgba[y : y + height, x : x + width]
    if min(width, height) < 16 or max(width, height) > 6 * min(width, height):
        return None
    if rgba[..., 3].mean() < 64:
        return None
    scale = min(SPRITE_SIDE / max(width, height), 1.0)
    image = Image.fromarray(rgba).resize((round(width * scale), round(height * scale)))
    return np.asarray(image, np.float32) / 255


def _family(looks: list[tuple[str, Callable[[], Array]]]) -> Family:
    def trimmed(cut: Callable[[], Array]) -> Array | None:
        return trim(cut())

    family: Family = defaultdict(list)
    for kind, cut in looks:
        family[kind].append(cache(partial(trimmed, cut)))
    return dict(family)


def stamps(held_out: bool) -> Family:
    def cut(path: Path) -> Array:
        return np.array(Image.open(path).convert("RGBA"))

    if not STAMPS.is_dir():
        raise SystemExit(f"{STAMPS} is missing: install tuxpaint-stamps-default")
    paths = [p for p in sorted(STAMPS.rglob("*.png")) if "symbols" not in p.parts and "mirror" not in p.stem]
    paths = [path for path in paths if (HELD_OUT_STAMPS in path.parts) == held_out]
    return _family([(f"stamp {path.stem}", partial(cut, path)) for path in paths])


def emoji(held_out: bool) -> Family:
    def cut(code: int) -> Array:
        image = Image.new("RGBA", (140, 132))
        ImageDraw.Draw(image).text((0, 0), chr(code), font=font, embedded_color=True)
        return np.array(image)

    if not EMOJI_FONT.is_file():
        raise SystemExit(f"{EMOJI_FONT} is missing: install fonts-noto-color-emoji")
    font = ImageFont.truetype(EMOJI_FONT, 109)
    codes = HELD_OUT_EMOJI if held_out else EMOJI
    return _family([(f"emoji {code:x}", partial(cut, code)) for code in codes])


def outlined(pictures: list[Picture]) -> Family:
    def cut(picture: Picture, outline: Array) -> Array:
        pixels = picture.pixels()
        alpha = np.zeros(pixels.shape[:2], np.uint8)
        cv2.fillPoly(alpha, [outline.astype(np.int32)], (255,), cv2.LINE_AA)
        return np.dstack([pixels, alpha])

    outlines = [(kind, picture, outline) for picture in pictures for kind, outline in picture.outlines]
    return _family(
        [(kind, partial(cut, p, line)) for kind, p, line in outlines if np.ptp(line, 0).min() >= 30]
    )


def round_things(pictures: list[Picture]) -> Family:
    def cut(picture: Picture, box: Array) -> Array:
        x1, y1, x2, y2 = box.clip(0).astype(int)
        pixels = picture.pixels()[y1:y2, x1:x2]
        return np.dstack([pixels, _ellipse(pixels, 0.92)])

    boxes = _large_boxes(pictures, 32)
    return _family([(kind, partial(cut, p, box)) for kind, p, box in boxes if kind in ROUND_KINDS])


def boxed(pictures: list[Picture]) -> Family:
    """Objects that have only a box, segmented by GrabCut."""
    side, margin = 96, 12

    def cut(picture: Picture, box: Array) -> Array:
        size = box[2:] - box[:2]
        scale = side / size.max()
        shift = np.column_stack([np.eye(2) * scale, margin - box[:2] * scale])
        width, height = (size * scale + 2 * margin).astype(int).tolist()
        sharp = cv2.GaussianBlur(picture.pixels(), (0, 0), max(0.4 / scale, 0.1))
        pixels = cv2.warpAffine(sharp, shift, (width, height), borderMode=cv2.BORDER_REPLICATE)
        mask = np.full((height, width), cv2.GC_BGD, np.uint8)
        inside = mask[margin:-margin, margin:-margin]
        inside[:] = np.where(_ellipse(inside, 0.3), cv2.GC_FGD, cv2.GC_PR_FGD)
        cv2.setRNGSeed(0)
        cv2.grabCut(
            pixels, mask, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 2, cv2.GC_INIT_WITH_MASK
        )
        _, parts = cv2.connectedComponents(mask & 1)
        alpha = (parts == parts[height // 2, width // 2]).astype(np.uint8) * 255
        return np.dstack([pixels, cv2.medianBlur(cv2.blur(alpha, (2, 2)), 5)])

    # A vehicle's box may be its parking space's.
    boxes = _large_boxes(pictures, 44)
    return _family([(kind, partial(cut, p, box)) for kind, p, box in boxes if kind != VEHICLE])


def _large_boxes(pictures: list[Picture], side: float) -> list[tuple[str, Picture, Array]]:
    """Up to three of each kind in each picture."""
    return [
        (kind, picture, box)
        for picture in pictures
        for kind, boxes in picture.boxes.items()
        for box in boxes[(sides(boxes) > side) & (np.ptp(boxes.reshape(-1, 2, 2), 1).min(1) > side / 3)][:3]
    ]


def _ellipse(image: Array, share: float) -> Array:
    height, width = image.shape[:2]
    alpha = np.zeros((height, width), np.uint8)
    cv2.ellipse(alpha, ((width / 2, height / 2), (width * share, height * share), 0), (255,), -1, cv2.LINE_AA)
    return alpha
