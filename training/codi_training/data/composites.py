"""Synthetic crops: cut-outs in heaps, grids and scatters, with other kinds as distractors."""

import cv2
import numpy as np
from numpy.random import Generator

from codi_training.arrays import Array
from codi_training.data import layouts, shapes, sprites
from codi_training.data.camera import smooth_noise
from codi_training.data.crops import CELLS, NO_BOXES, SIDE, Crop, Labels, log_uniform, object_side
from codi_training.data.kinds import Kind, draw_kind
from codi_training.data.sets import CUT_OUT_SET, Picture
from codi_training.data.stage import Stage

ORIGIN = "composite"
BACKGROUND_SETS = frozenset({CUT_OUT_SET, "acpds", "aerial-cars", "coco-multi"})
MAX_EXTRUDED = 120
LAYOUTS = {layouts.grid: 0.28, layouts.heap: 0.35, layouts.scatter: 0.17, layouts.near_and_far: 0.2}


class Compositor:
    def __init__(self, pictures: list[Picture], held_out: bool = False) -> None:
        """With `held_out`, it uses only the cut-outs that are held out from training."""
        weighted = [(sprites.stamps(held_out), 0.5), (sprites.emoji(held_out), 0.5)]
        if not held_out:
            weighted = [
                (weighted[0][0], 0.22),
                (weighted[1][0], 0.11),
                (sprites.outlined(pictures), 0.1),
                (sprites.boxed(pictures), 0.14),
                (sprites.round_things(pictures), 0.05),
            ]
        self.families = [(family, share) for family, share in weighted if family]
        self.photos = [p for p in pictures if p.set_name in BACKGROUND_SETS]

    def single(self, rng: Generator) -> Crop:
        return self.compose(rng, self._any_kinds(rng))

    def pair(self, rng: Generator) -> list[Crop]:
        """Two pictures of the same kinds, so that either can give the other's exemplars."""
        kinds = self._any_kinds(rng)
        crops = [self.compose(rng, kinds), self.compose(rng, kinds[int(rng.random() < 0.3) :] or kinds)]
        for kind in kinds:
            crops[1].labels.boxes.setdefault(kind.name, NO_BOXES)
        return crops

    def _any_kinds(self, rng: Generator) -> list[Kind]:
        return self.kinds(rng, object_side(rng), 1 + rng.choice(3, p=[0.5, 0.38, 0.12]))

    def kinds(self, rng: Generator, side: float, count: int) -> list[Kind]:
        photo = self.photos[rng.integers(len(self.photos))].pixels() if self.photos else None
        kinds: list[Kind] = []
        while len(kinds) < count:
            kind = draw_kind(rng, self.families, photo, side * (log_uniform(rng, 0.7, 1.4) if kinds else 1))
            if all(kind.source != other.source for other in kinds):
                kinds.append(kind)
        return kinds

    def compose(self, rng: Generator, kinds: list[Kind]) -> Crop:
        image, shown = self._background(rng, kinds)
        layout = list(LAYOUTS)[rng.choice(len(LAYOUTS), p=list(LAYOUTS.values()))]
        places, main = layout(rng, kinds[0]), kinds[0]
        is_deep = layout is layouts.heap and len(places) > 30 and rng.random() < 0.6
        if is_deep or rng.random() < 0.06:
            # What shows between the objects of a deep heap is more of the same, in shadow.
            image = 0.15 * image + rng.uniform(0.05, 0.5) * main.looks[0][..., :3].mean((0, 1))
        stage = Stage(image, rng.uniform(0, 0.6), rng.normal(0, 0.06, 2) * main.side)
        if layout is layouts.grid:
            if rng.random() < 0.25:
                _draw_sockets(rng, stage, places, main.side)
            places = places[rng.random(len(places)) < rng.choice([1, 1, 0.9, 0.6])]

        shares = rng.dirichlet([3.0] + [1.2] * (len(kinds) - 1)).cumsum()[:-1]
        draws = places[:, rng.integers(2)] / SIDE if rng.random() < 0.4 else rng.random(len(places))
        placed = [kinds[index] for index in np.searchsorted(shares, draws)]
        brightness = np.linspace(rng.uniform(0.55, 1) if is_deep else 1, 1, len(places))
        objects = [kind.instance(rng, zoom) for kind, zoom in zip(placed, places[:, 2], strict=True)]
        if len(places) < MAX_EXTRUDED and rng.random() < 0.12:
            _draw_bodies(rng, stage, objects, places, main.side)
        for sprite, place, light in zip(objects, places, brightness, strict=True):
            sprite[..., :3] *= light
            stage.add_object(sprite, place[:2])

        seen = [(kind, box) for kind, box in zip(placed, stage.boxes(), strict=True) if box]
        boxes = {
            kind.name: np.array([box for drawn, box in seen if drawn is kind], np.float32).reshape(-1, 4)
            for kind in kinds
        }
        labels = Labels(ORIGIN, boxes, shown | {kind.source for kind in kinds}, np.ones((CELLS, CELLS), bool))
        return Crop((stage.image.clip(0, 1) * 255).astype(np.uint8), labels)

    def _background(self, rng: Generator, kinds: list[Kind]) -> tuple[Array, set[str]]:
        if self.photos and rng.random() < 0.5:
            picture = self.photos[rng.integers(len(self.photos))]
            if not any(kind.source in picture.shown for kind in kinds):
                return shapes.patch_of(rng, picture.pixels(), SIDE, 0.2), picture.shown
        grain = smooth_noise(rng, SIDE, int(log_uniform(rng, 8, 200))) * rng.uniform(0, 0.12)
        ground = shapes.colour(rng) if rng.random() < 0.8 else np.full(3, rng.choice([0.05, 1.0]), np.float32)
        image = ground * (1 + grain + 0.08 * smooth_noise(rng, SIDE, 3))
        if rng.random() < 0.3:
            image += (shapes.colour(rng) * rng.random() - image) * _lines(rng)
        return image, set()


def _lines(rng: Generator) -> Array:
    """Stripes or a mesh, which repeat as objects do."""
    y, x = np.mgrid[:SIDE, :SIDE, :1][:2].astype(np.float32)
    angle, period, gap = rng.uniform(0, np.pi), log_uniform(rng, 5, 70), rng.uniform(0, 0.95)
    angles = [angle, angle + np.pi / 2][: rng.choice([1, 2])]
    waves = [np.cos((x * np.cos(a) + y * np.sin(a)) * 2 * np.pi / period) for a in angles]
    lines: Array = ((np.max(waves, 0) - gap) * period / 4).clip(0, 1) * rng.uniform(0.2, 1)
    return lines.astype(np.float32)


def _draw_sockets(rng: Generator, stage: Stage, places: Array, side: float) -> None:
    """A hollow or an outline at each place of a tray, whether or not an object fills it."""
    colour, is_round = (shapes.colour(rng) * rng.random()).tolist(), rng.random() < 0.6
    marks, reach, line = stage.image.copy(), side * rng.uniform(0.35, 0.6), int(rng.choice([-1, 1, 2]))
    for x, y, zoom in places:
        x, y, radius = int(x), int(y), int(reach * zoom)
        if is_round:
            cv2.circle(marks, (x, y), radius, colour, line)
        else:
            cv2.rectangle(marks, (x - radius, y - radius), (x + radius, y + radius), colour, line)
    stage.image += (cv2.blur(marks, (2, 2)) - stage.image) * rng.uniform(0.3, 0.9)


def _draw_bodies(rng: Generator, stage: Stage, ends: list[Array], places: Array, side: float) -> None:
    """Extrudes each object into a rod. Only its end is labelled."""
    angle, length = rng.uniform(0, 2 * np.pi), side * log_uniform(rng, 0.3, 4)
    direction = np.array([np.cos(angle), np.sin(angle)])
    for index in np.argsort(places[:, :2] @ direction):
        end = ends[index]
        for distance in np.arange(length, 0, -max(side / 16, 2)):
            stage.add_scenery(end, places[index, :2] + direction * distance)
