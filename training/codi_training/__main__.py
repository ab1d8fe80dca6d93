"""Train codi-small: `cache`, `train`, `validate`, then `export`. Each resumes where it stopped."""

import argparse
from pathlib import Path

import cv2
import torch

from codi_training import export, stages, train, validate
from codi_training.benchmark.compare import Task, compare
from codi_training.data import cache
from codi_training.data.sets import read_sets
from codi_training.model.counter import CanvasRule


def parser() -> argparse.ArgumentParser:
    run = argparse.ArgumentParser(add_help=False)
    run.add_argument("--run", type=Path, default=Path("runs/small"), help="the working folder")
    run.add_argument("--seed", type=int, default=0)
    run.add_argument("--threads", type=int, default=torch.get_num_threads())
    run.add_argument("--bf16", action="store_true", help="faster on CPUs with AVX-512 BF16 or AMX")
    data = argparse.ArgumentParser(add_help=False)
    data.add_argument("--data", type=Path, required=True, help="a folder of COCO-format sets")
    data.add_argument("--without", nargs="+", default=[], metavar="SET", help="sets to leave out")
    canvas = argparse.ArgumentParser(add_help=False)
    canvas.add_argument("--exemplar-side", type=float, default=CanvasRule.exemplar_side)

    root = argparse.ArgumentParser(prog="python -m codi_training", description=__doc__)
    commands = root.add_subparsers(dest="command", required=True)
    command = commands.add_parser("cache", parents=[run, data], help="make crops and their features")
    command.add_argument("--shards", type=int, default=22, help=f"of {cache.SHARD_CROPS} crops each")
    command = commands.add_parser("train", parents=[run], help="train the head on the cached crops")
    command.add_argument("--steps", type=int, default=6000)
    command.add_argument("--rate", type=float, default=train.PEAK_RATE, help="the peak learning rate")
    command.add_argument("--stop-at", type=int, help="pause after this step")
    command.add_argument("--start-from", type=Path, metavar="WEIGHTS", help="a weights file to fine-tune")
    command.add_argument("--compile", action="store_true", help="faster; needs a C++ compiler")
    command = commands.add_parser("validate", parents=[run, data, canvas], help="count held-out pictures")
    command.add_argument("--sampling-steps", type=int, default=1)
    command = commands.add_parser("export", parents=[run, canvas], help="write the weights file")
    command.add_argument("--threshold", type=float, required=True, help="as `validate` suggests")
    command.add_argument("output", type=Path)
    command = commands.add_parser("stages", parents=[run], help="write tensors for the Rust tests")
    command.add_argument("weights", type=Path)
    command.add_argument("output", type=Path)
    command = commands.add_parser("benchmark", parents=[run], help="time a count against other runtimes")
    command.add_argument("picture", type=Path)
    command.add_argument("--exemplars", required=True, metavar="BOXES", help="x,y,w,h;x,y,w,h")
    command.add_argument("--codi", default="target/release/codi", help="the command to time")
    command.add_argument("--weights", type=Path, default=Path("weights/codi-small.safetensors"))
    command.add_argument("--backbone", type=Path, metavar="FOLDER", help="a local copy of it")
    command.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    command.add_argument("--rounds", type=int, default=5)
    command.add_argument(
        "--labelled",
        type=Path,
        metavar="SET",
        help="a COCO-format set to score as well, whose exemplars are these",
    )
    return root


def main() -> None:
    options = parser().parse_args()
    torch.set_num_threads(options.threads)
    cv2.setNumThreads(options.threads)
    torch.set_flush_denormal(True)
    dtype = torch.bfloat16 if options.bf16 else torch.float32
    crops, checkpoint = options.run / "cache", options.run / "checkpoint.pt"
    match options.command:
        case "cache":
            pictures = read_sets(options.data, frozenset(options.without))
            cache.fill(crops, pictures, range(options.shards), options.seed, dtype)
        case "train":
            initial = export.load(options.start_from)[0] if options.start_from else None
            train.train(
                crops,
                checkpoint,
                options.steps,
                options.seed,
                dtype,
                options.compile,
                options.stop_at,
                initial,
                options.rate,
            )
        case "validate":
            head, rule = train.trained_head(checkpoint), CanvasRule(options.exemplar_side)
            folder = options.run / "validation"
            predictor = validate.Predictor(head, rule, options.sampling_steps, folder, dtype)
            print(validate.report(predictor, read_sets(options.data, frozenset(options.without))))
        case "export":
            rule = CanvasRule(options.exemplar_side)
            export.export(train.trained_head(checkpoint), rule, options.threshold, options.output)
        case "stages":
            stages.write(options.weights, options.output, options.seed)
        case "benchmark":
            task = Task(
                options.codi,
                options.weights,
                options.backbone,
                options.picture,
                options.exemplars,
                options.device,
                options.threads,
                options.labelled,
            )
            compare(task, options.rounds)


if __name__ == "__main__":
    main()
