"""Train URM, then export it."""

import argparse
import math
from dataclasses import replace
from pathlib import Path

import torch
from numpy.random import Generator
from torch import Tensor

from codi_training import loop
from codi_training.data.samples import read_set
from codi_training.data.sets import read_sets
from codi_training.flags import positive, share, source
from codi_training.optimiser import optimisers
from codi_training.runs import CHECKPOINT, check_settings, save_settings, settings_of
from codi_training.urm.examples import Examples
from codi_training.urm.feed import Feed
from codi_training.urm.layers import HEADS
from codi_training.urm.loss import ALPHA, QUICK_GAIN, paper_loss, quick_loss, released_loss
from codi_training.urm.model import Config, Urm
from codi_training.urm.pool import Pool, statistics
from codi_training.urm.prompts import Prompts
from codi_training.urm.resnet import Resnet
from codi_training.urm.teachers import CLIP, Clip, Pair, Teachers

FREE_SETTINGS = ("command", "run", "stop_at")
POOL = "pool"
EPOCHS = 150
WEIGHT_DECAY = 0.02
MAX_GRADIENT_NORM = 0.1
SIDE_STEP = 32
MAX_IMAGE_SIZE = MAX_WIDTH = 1024


def parser() -> argparse.ArgumentParser:
    run = argparse.ArgumentParser(add_help=False)
    run.add_argument("--run", type=Path, default=Path("runs/urm"), help="the working folder")
    root = argparse.ArgumentParser(prog="python -m codi_training.urm", description=__doc__)
    commands = root.add_subparsers(dest="command", required=True)

    training = commands.add_parser("train", parents=[run], help="train, or go on training")
    add = training.add_argument
    add("sets", nargs="+", type=source, metavar="SET", help="FSC147, FSCD-LVIS, MCAC or COCO-format sets")
    add(
        "--teacher", nargs="*", type=source, default=[CLIP], help="a CLIP; a DINOv2 and a text model; or none"
    )
    add("--descriptions", type=source, metavar="FILE", help="JSON: a list of sentences for each class name")
    add("--alpha", type=share, default=ALPHA, help="the weight of language; vision has the rest")
    add("--zero-shot", action="store_true", help="a model that takes no exemplars")
    add("--crops", type=source, metavar="DATA", help="a folder of sets to make crops and composites of")
    add("--bf16", action="store_true", help="faster on a GPU, and on CPUs with AVX-512 BF16 or AMX")
    add("--steps", type=positive, help=f"by default enough for {EPOCHS} epochs")
    add("--batch", type=positive, default=2)
    add("--rate", type=float, default=1e-4, help="the highest learning rate")
    add("--seed", type=int, default=0)
    add("--stop-at", type=positive, metavar="STEP", help="pause after this step")
    add("--image-size", type=positive, default=Config.image_size)
    add("--width", type=positive, default=Config.width)
    add("--head-width", type=positive, default=Config.head_width)
    add = training.add_mutually_exclusive_group().add_argument
    add("--released-loss", action="store_true", help="as the authors' code weighs it, not as their paper")
    add(
        "--quick",
        type=positive,
        metavar="PICTURES",
        help="for short runs, on this many pictures, kept on disk",
    )

    add = commands.add_parser("export", parents=[run], help="write the file that `model=` takes").add_argument
    add("output", type=Path)
    return root


def config_of(options: argparse.Namespace) -> Config:
    if options.image_size % SIDE_STEP or options.image_size > MAX_IMAGE_SIZE:
        raise SystemExit(f"--image-size must be a multiple of {SIDE_STEP}, up to {MAX_IMAGE_SIZE}")
    if options.width % HEADS or options.width > MAX_WIDTH:
        raise SystemExit(f"--width must be a multiple of {HEADS}, up to {MAX_WIDTH}")
    if options.head_width % 4 or options.head_width > MAX_WIDTH:
        raise SystemExit(f"--head-width must be a multiple of 4, up to {MAX_WIDTH}")
    dropout = 0 if options.quick else Config.dropout
    return Config(
        options.image_size, options.width, options.zero_shot, dropout=dropout, head_width=options.head_width
    )


def teachers_of(sources: list[str], prompts: Prompts, device: str) -> Teachers | None:
    match sources:
        case []:
            return None
        case [clip]:
            return Clip(clip, prompts, device)
        case [vision, language]:
            return Pair(vision, language, prompts, device)
    raise SystemExit("--teacher takes a CLIP, or a vision model and then a language model")


def train(options: argparse.Namespace) -> list[float]:
    check_settings(options, FREE_SETTINGS)
    config, device = config_of(options), "cuda" if torch.cuda.is_available() else "cpu"
    samples = [sample for root in options.sets for sample in read_set(Path(root))]
    prompts = Prompts(options.descriptions and Path(options.descriptions))
    if options.descriptions and (
        plain := {sample.kind for sample in samples if not prompts.describes(sample.kind)}
    ):
        print(f"These classes have no descriptions, so only the templates: {', '.join(sorted(plain))}")
    if teachers := teachers_of(options.teacher, prompts, device):
        config = replace(config, vision_width=teachers.widths[0], language_width=teachers.widths[1])

    torch.manual_seed(options.seed)
    model = Urm(config).to(device)
    if options.quick:
        model.start_quickly()
    examples = Examples(samples, config.image_size, options.crops and read_sets(Path(options.crops)))
    feed = Feed(examples, teachers, device)
    batches = Pool(feed, options.quick, options.seed, options.run / POOL) if options.quick else feed
    objective = quick_loss if options.quick else released_loss if options.released_loss else paper_loss

    def loss(rng: Generator) -> Tensor:
        with torch.autocast(device, torch.bfloat16, enabled=options.bf16):
            batch = batches.draw(rng, options.batch)
            output = model(batch.maps, batch.exemplars, options.released_loss)
            return objective(output, batch.density, batch.teacher_vectors, options.alpha)

    steps = options.steps or math.ceil(EPOCHS * len(samples) / options.batch)
    schedule = loop.Schedule(
        steps, options.rate, options.seed, options.stop_at, max_gradient_norm=MAX_GRADIENT_NORM
    )
    options.teacher_widths = config.vision_width, config.language_width
    save_settings(options)
    adam = torch.optim.AdamW(model.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
    optimiser_list = optimisers(model) if options.quick else [adam]
    return loop.run(model, loss, schedule, options.run / CHECKPOINT, optimiser_list)


def export(run: Path, output: Path) -> None:
    options = settings_of(run)
    vision, language = options.teacher_widths
    model = Urm(replace(config_of(options), vision_width=vision, language_width=language))
    loop.trained(model, run / CHECKPOINT)
    if options.quick:
        model.absorb(*statistics(run / POOL))
        model.regression_head.divide(QUICK_GAIN)
    model.export(Resnet(), output)


def main() -> None:
    options = parser().parse_args()
    torch.set_flush_denormal(True)
    if options.command == "train":
        train(options)
    else:
        export(options.run, options.output)


if __name__ == "__main__":
    main()
