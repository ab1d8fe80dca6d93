"""Train the paper's CoDi, then export it. Under torchrun, `train` runs on several GPUs."""

import argparse
import math
from pathlib import Path

import torch
from torch import Tensor

from codi_training.data.samples import read_set
from codi_training.flags import positive, source
from codi_training.paper import files, frozen
from codi_training.paper.examples import Examples
from codi_training.paper.model import GROUPS, Denoiser, Design, unet_config
from codi_training.paper.train import Recipe, Trainer, process_group
from codi_training.runs import CHECKPOINT, check_settings, save_settings, settings_of

# These may change when a run is resumed; the others must stay the same.
FREE_SETTINGS = ("command", "run", "micro_batch", "workers", "stop_at")
MAX_LEVELS = 4
MAX_IMAGE_SIZE = 1024


def parser() -> argparse.ArgumentParser:
    run = argparse.ArgumentParser(add_help=False)
    run.add_argument("--run", type=Path, default=Path("runs/paper"), help="the working folder")
    root = argparse.ArgumentParser(prog="python -m codi_training.paper", description=__doc__)
    commands = root.add_subparsers(dest="command", required=True)

    add = commands.add_parser("train", parents=[run], help="train, or go on training").add_argument
    add("sets", nargs="+", type=source, metavar="SET", help="FSC147, FSCD-LVIS, MCAC or COCO-format sets")
    add("--backbone", type=source, default=frozen.RADIO, help="RADIO or DINOv2: a repository or a path")
    add("--vae", type=source, default=frozen.SDXL_VAE, help="a repository or a folder")
    add("--start-from", type=source, metavar="WEIGHTS", help="an exported or converted file; sets the sizes")
    add("--reference-less", action="store_true", help="adapt --start-from to count with no exemplars")
    add("--epochs", type=positive, help="by default 200, or 50 for --reference-less")
    add("--batch", type=positive, default=16, help="over all processes")
    add("--micro-batch", type=positive, default=4, help="examples at once; lower it to save memory")
    add("--rate", type=float, default=1e-4, help="the highest learning rate")
    add("--seed", type=int, default=0)
    add("--workers", type=int, default=4, help="processes that load pictures")
    add("--stop-at", type=positive, metavar="STEP", help="pause after this step")
    add("--image-size", type=positive, default=512)
    add("--widths", type=positive, nargs="+", default=[192, 384, 768], help="of the UNet's levels")
    add("--condition-width", type=positive, default=160)
    add("--head-width", type=positive, default=64)
    add("--context-width", type=positive, default=768)

    add = commands.add_parser("export", parents=[run], help="write the file that `model=` takes").add_argument
    add("output", type=Path)
    add("--ema", action="store_true", help="the moving average of the weights, not the raw ones")
    return root


def starting_point(options: argparse.Namespace) -> tuple[Design, dict[str, Tensor], dict[str, Tensor]]:
    """The design, the trained tensors if there are any yet, and the backbone's."""
    if options.start_from:
        design, tensors, backbone = files.read(Path(options.start_from))
        return design.reference_less() if options.reference_less else design, tensors, backbone
    if options.reference_less:
        raise SystemExit("--reference-less adapts a few-shot model: name its file in --start-from")
    widths, size = tuple(options.widths), options.image_size
    if len(widths) > MAX_LEVELS or any(width % GROUPS for width in widths) or widths[0] % options.head_width:
        raise SystemExit(
            f"--widths takes up to {MAX_LEVELS} multiples of {GROUPS}, the first of --head-width too"
        )
    if size > MAX_IMAGE_SIZE or size % (multiple := frozen.CELL << len(widths) - 1):
        raise SystemExit(f"--image-size must be a multiple of {multiple}, up to {MAX_IMAGE_SIZE}")
    unet = unet_config(widths, options.condition_width, options.head_width, options.context_width)
    config, backbone = frozen.read_backbone(options.backbone)
    return Design(unet, size, config), {}, backbone


def train(options: argparse.Namespace) -> None:
    check_settings(options, FREE_SETTINGS)
    samples = [sample for root in options.sets for sample in read_set(Path(root))]
    design, tensors, backbone_tensors = starting_point(options)
    adapting = design.unet.queries > 0
    steps = math.ceil((options.epochs or (50 if adapting else 200)) * len(samples) / options.batch)
    recipe = Recipe(steps, options.batch, options.micro_batch, options.rate, adapting, options.workers)

    with process_group() as device:
        torch.manual_seed(options.seed)
        backbone = frozen.Backbone(design.backbone, backbone_tensors, device)
        model = Denoiser(design.unet, backbone.width)
        if tensors:
            model.load_stored(tensors)
        trainer = Trainer(model, backbone, frozen.read_vae(options.vae, device), device)
        if trainer.rank == 0:
            save_settings(options)
        trainer.run(Examples(samples, design.image_size, options.seed), recipe, options.run, options.stop_at)


def export(run: Path, output: Path, ema: bool) -> None:
    options = settings_of(run)
    design, _, backbone = starting_point(options)
    state = torch.load(run / CHECKPOINT, "cpu", weights_only=True)
    trained = state["model"] | state["average"] if ema else state["model"]
    files.write(output, design, trained, backbone, frozen.read_vae(options.vae, torch.device("cpu")), ema)


def main(arguments: list[str] | None = None) -> None:
    options = parser().parse_args(arguments)
    if options.command == "train":
        train(options)
    else:
        export(options.run, options.output, options.ema)


if __name__ == "__main__":
    main()
