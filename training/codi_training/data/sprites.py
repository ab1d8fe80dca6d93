"""Cut-outs for composites: RGBA in [0, 1], trimmed, at most SPRITE_SIDE a side."""

from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from codi_training.data.sets import Array, Picture, sides

SPRITE_SIDE = 96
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
# Round enough that the ellipse inside a box is an outline.
ROUND_KINDS = frozenset({"coin", "mushroom", "rebar end", "tomato", "sports ball", "donut"})

Family = dict[str, list[Array]]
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


def _family(looks: list[tuple[str, Array]]) -> Family:
    family = defaultdict(list)
    for kind, rgba in looks:
        if (sprite := trim(rgba)) is not None:
            family[kind].append(sprite)
    return dict(family)


def stamps() -> Family:
    if not STAMPS.is_dir():
        raise SystemExit(f"{STAMPS} is missing: install tuxpaint-stamps-default")
    return _family(
        [
            (f"stamp {path.stem}", np.array(Image.open(path).convert("RGBA")))
            for path in sorted(STAMPS.rglob("*.png"))
            if not {"symbols", "vehicles"} & set(path.parts) and "mirror" not in path.stem
        ]
    )


def emoji() -> Family:
    if not EMOJI_FONT.is_file():
        raise SystemExit(f"{EMOJI_FONT} is missing: install fonts-noto-color-emoji")
    font = ImageFont.truetype(EMOJI_FONT, 109)
    looks = []
    for code in EMOJI:
        image = Image.new("RGBA", (140, 132))
        ImageDraw.Draw(image).text((0, 0), chr(code), font=font, embedded_color=True)
        looks.append((f"emoji {code:x}", np.array(image)))
    return _family(looks)


def outlined(pictures: list[Picture]) -> Family:
    looks = []
    for picture in (p for p in pictures if p.outlines):
        pixels = picture.pixels()
        for kind, outline in picture.outlines:
            if np.ptp(outline, axis=0).min() >= 30:
                alpha = np.zeros(pixels.shape[:2], np.uint8)
                cv2.fillPoly(alpha, [outline.astype(np.int32)], (255,), cv2.LINE_AA)
                looks.append((kind, np.dstack([pixels, alpha])))
    return _family(looks)


def round_things(pictures: list[Picture]) -> Family:
    looks = []
    for picture in pictures:
        for kind in sorted(ROUND_KINDS & picture.boxes.keys()):
            boxes = picture.boxes[kind].clip(0).astype(int)
            for x1, y1, x2, y2 in boxes[sides(boxes) > 32][:2]:
                pixels = picture.pixels()[y1:y2, x1:x2]
                height, width = pixels.shape[:2]
                alpha = np.zeros((height, width), np.uint8)
                ellipse = ((width / 2, height / 2), (width * 0.92, height * 0.92), 0)
                cv2.ellipse(alpha, ellipse, (255,), -1, cv2.LINE_AA)
                looks.append((kind, np.dstack([pixels, alpha])))
    return _family(looks)
