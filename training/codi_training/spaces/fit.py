"""Fits the classifiers of both looks, and scores them on pictures that they have not seen."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from tqdm import tqdm

from codi_training.arrays import Array
from codi_training.data.sets import Picture
from codi_training.export import write_weights
from codi_training.model.backbone import DINOV2_SMALL, Backbone
from codi_training.spaces import examples, network
from codi_training.spaces.examples import Content, Example
from codi_training.spaces.network import Classifier, Components
from codi_training.spaces.tiles import CLOSE, GLANCE, Look, cut

# Tiles of each source for the glance and for the close look, beside the labelled spaces as they are.
TILES = {
    "spaces": (10_000, 4_200),
    "cars": (1_500, 200),
    "other things": (2_500, 300),
    "ground": (1_000, 130),
    "edits": (450, 70),
}
# Neighbouring files show the same lot, so runs of them are held out together.
RUN, FOLDS = 13, 3
# As in the library: the log-odds within which a glance is unsure, and the weight of each look then.
UNSURE, WEIGHTS = 2.5, (0.55, 0.6)
# How often a space that a glance finds easy is drawn, where a hard one has 1.
EASY_SHARE = 0.06
COMPONENT_PATCHES = 12_000

Encoder = Callable[[list[Array]], Tensor]
"""From tiles to (tiles, patches, features)."""


@dataclass
class Tiles:
    examples: list[Example]
    components: Tensor
    geometry: Tensor

    def __add__(self, other: "Tiles") -> "Tiles":
        components, geometry = [self.components, other.components], [self.geometry, other.geometry]
        return Tiles(self.examples + other.examples, torch.cat(components), torch.cat(geometry))

    def contents(self) -> Tensor:
        return torch.tensor([example.content for example in self.examples])

    def train(self, is_used: Tensor) -> Classifier:
        return network.train(self.components, self.geometry, self.contents(), is_used.nonzero()[:, 0])


def encoder(dtype: torch.dtype) -> Encoder:
    backbone = Backbone(DINOV2_SMALL, dtype)
    return lambda tiles: backbone(torch.from_numpy(np.stack(tiles)) / 255).flatten(1, 2)


def encode(chosen: list[Example], look: Look, features: Encoder, rng: Generator | None) -> Tiles:
    """Varied, if there is an `rng`. The examples come back in the order of their pictures."""
    chosen = sorted(chosen, key=lambda example: example.picture.path)
    encoded, geometries = [], []
    for _, group in groupby(tqdm(chosen, look.name, mininterval=20), lambda example: example.picture.path):
        pixels = (members := list(group))[0].picture.pixels()
        pairs = [
            examples.varied(pixels, e, look, rng) if rng else cut(pixels, e.outline, look) for e in members
        ]
        encoded.append(features([tile for tile, _ in pairs]))
        geometries += [geometry for _, geometry in pairs]
    return Tiles(chosen, torch.cat(encoded), torch.from_numpy(np.stack(geometries)))


def draw(
    pictures: list[Picture], spaces: list[Example], shares: Array, counts: list[int], rng: Generator
) -> list[Example]:
    """`counts` are in the order of `TILES`."""
    return [
        *(spaces[index] for index in rng.choice(len(spaces), counts[0], p=shares / shares.sum())),
        *examples.objects(pictures, Content.CAR, counts[1], rng),
        *examples.objects(pictures, Content.OTHER, counts[2], rng),
        *examples.ground(pictures, counts[3], rng),
        *examples.edited(spaces, counts[4], rng),
    ]


def folds(tiles: Tiles, pictures: list[Picture]) -> Tensor:
    of_path = {picture.path: index // RUN % FOLDS for index, picture in enumerate(pictures)}
    return torch.tensor([of_path[example.picture.path] for example in tiles.examples])


def held_out_logits(tiles: Tiles, pictures: list[Picture]) -> Tensor:
    """Those of each tile, by a classifier that was trained on the other folds."""
    logits, fold = torch.zeros(len(tiles.examples), len(Content)), folds(tiles, pictures)
    for is_held_out in (fold == index for index in range(FOLDS)):
        logits[is_held_out] = tiles.train(~is_held_out)(
            tiles.components[is_held_out], tiles.geometry[is_held_out]
        )
    return logits


def log_odds(logits: Tensor) -> Tensor:
    return logits[:, Content.CAR] - logits[:, Content.FREE]


def gather(
    pictures: list[Picture], features: Encoder, rng: Generator
) -> Iterator[tuple[Components, Tiles, Tiles]]:
    """For each look: its components, labelled spaces as they are, and varied tiles, mostly of hard spaces."""
    spaces = sorted(examples.labelled_spaces(pictures), key=lambda space: space.picture.path)
    plain, shares = spaces, np.ones(len(spaces))
    for index, look in enumerate((GLANCE, CLOSE)):
        counts = [pair[index] for pair in TILES.values()]
        sample = rng.permutation(np.array(draw(pictures, spaces, shares, counts, rng)))
        sample = sample[: COMPONENT_PATCHES // (look.rows * look.columns)]
        components = Components(encode(list(sample), look, features, rng).components.flatten(0, 1))

        def reduced(tiles: list[Array], components: Components = components) -> Tensor:
            return components(features(tiles))

        as_labelled = encode(plain, look, reduced, None)
        if look == GLANCE:
            odds = log_odds(held_out_logits(as_labelled, pictures))
            shares = EASY_SHARE + (UNSURE + 1 - odds.abs()).sigmoid().double().numpy()
            plain = [space for space, value in zip(spaces, odds.abs(), strict=True) if value < UNSURE + 1]
        varied = encode(draw(pictures, spaces, shares, counts, rng), look, reduced, rng)
        yield components, as_labelled, varied


def scores(looks: list[tuple[Tiles, Tiles]], pictures: list[Picture]) -> Iterator[str]:
    """By cross-validation. Each look comes with its labelled spaces and its varied tiles."""
    odds: list[dict[int, float]] = []
    for look, (plain, varied) in zip((GLANCE, CLOSE), looks, strict=True):
        logits, count = held_out_logits(plain + varied, pictures), len(plain.examples)
        odds.append(dict(zip(map(id, plain.examples), log_odds(logits[:count]).tolist(), strict=True)))
        is_right = logits[count:].argmax(1) == varied.contents()
        for source in sorted({example.source for example in varied.examples}):
            among = is_right[[example.source == source for example in varied.examples]]
            yield f"{look.name}, varied {source}: {int(among.sum())} of {len(among)} right"

    spaces, right = looks[0][0].examples, np.zeros(2, int)
    for space in spaces:
        both = glance = odds[0][id(space)]
        if abs(glance) < UNSURE and id(space) in odds[1]:
            both = WEIGHTS[0] * glance + WEIGHTS[1] * odds[1][id(space)]
        right += (np.array([glance, both]) > 0) == (space.content == Content.CAR)
    yield f"of {len(spaces)} labelled spaces, a glance gets {right[0]} right, and both looks {right[1]}"


def write(gathered: list[tuple[Components, Tiles, Tiles]], output: Path) -> None:
    """Trains on all tiles."""
    tensors: dict[str, Tensor] = {}
    for look, (components, plain, varied) in zip((GLANCE, CLOSE), gathered, strict=True):
        tiles = plain + varied
        layers = tiles.train(torch.ones(len(tiles.examples))).folded(components)
        tensors |= {f"{look.name}.{name}": tensor.half().contiguous() for name, tensor in layers.items()}
    write_weights(tensors, {"format": "codi-spaces", "version": 1, "backbone": asdict(DINOV2_SMALL)}, output)


def fit(pictures: list[Picture], output: Path, seed: int, dtype: torch.dtype) -> Iterator[str]:
    """Writes the classifiers, and then gives their scores."""
    torch.manual_seed(seed)
    gathered = list(gather(pictures, encoder(dtype), np.random.default_rng(seed)))
    write(gathered, output)
    yield from scores([(plain, varied) for _, plain, varied in gathered], pictures)
