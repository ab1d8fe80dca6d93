"""Train codi-small: `cache`, `train`, `validate`, then `export`. Each resumes where it stopped.

`fine-tune` does all of that for one camera, in minutes.
"""

import argparse
import json
import os
from dataclasses import asdict
from pathlib import Path

import cv2
import torch

from codi_training import export, fine_tune, ground, loop, stages, teacher, train, validate
from codi_training.average import average
from codi_training.behaviour import Checks
from codi_training.benchmark.compare import Task, compare
from codi_training.data import cache
from codi_training.data.batches import Batches
from codi_training.data.frames import read_frames
from codi_training.data.refine import refined
from codi_training.data.sets import BUILT_IN_KINDS, read_sets
from codi_training.data.source import COMPOSITE_SHARE, CropSource
from codi_training.data.unmask import unmask_backgrounds
from codi_training.flags import positive
from codi_training.model.backbone import DINOV2_SMALL, Backbone, BackboneSpec, Encoder
from codi_training.model.counter import CanvasRule
from codi_training.model.finder import Finder
from codi_training.model.library import LibraryBackbone
from codi_training.model.small import Head
from codi_training.spaces import fit as spaces
from codi_training.trials import Trials

HEAD_CHECKPOINT, FINDER_CHECKPOINT = "head.pt", "finder.pt"
BACKBONE_RECORD, KINDS_RECORD, TEACHER_LABELS = "backbone.json", "kinds.json", "teacher.jsonl"


def parser() -> argparse.ArgumentParser:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument("--seed", type=int, default=0)
    common.add_argument("--threads", type=positive, default=torch.get_num_threads(), help="by default all")
    common.add_argument("--bf16", action="store_true", help="faster on CPUs with AVX-512 BF16 or AMX")
    run = argparse.ArgumentParser(add_help=False, parents=[common])
    run.add_argument("--run", type=Path, default=Path("runs/small"), help="the working folder")
    start = argparse.ArgumentParser(add_help=False)
    start.add_argument("--start-from", type=Path, metavar="WEIGHTS", help="a weights file to continue from")
    data = argparse.ArgumentParser(add_help=False)
    data.add_argument("--data", type=Path, required=True, help="a folder of COCO-format sets")
    data.add_argument("--without", nargs="+", default=[], metavar="SET", help="sets to leave out")
    encoder = argparse.ArgumentParser(add_help=False)
    encoder.add_argument(
        "--encoder", type=Path, metavar="PROGRAM", help="the built `features` example: faster"
    )
    canvas = argparse.ArgumentParser(add_help=False)
    canvas.add_argument("--exemplar-side", type=float, default=CanvasRule.exemplar_side)

    root = argparse.ArgumentParser(prog="python -m codi_training", description=__doc__)
    commands = root.add_subparsers(dest="command", required=True)
    command = commands.add_parser("fine-tune", parents=[common, start], help="adapt to labelled frames")
    command.add_argument("frames", type=Path, help="a COCO-format file, or its folder")
    command.add_argument("output", type=Path, help="the .safetensors file to write")
    command.add_argument("--category", metavar="NAMES", help="what to count, such as car,truck")
    command.add_argument(
        "--kind", type=lambda name: name.strip().lower(), help="the built-in kind that they are"
    )
    command.add_argument("--steps", type=positive, default=fine_tune.STEPS, help="by default %(default)s")
    commands.add_parser("label", parents=[run, data], help="box the cars of sets that label spaces")
    command = commands.add_parser(
        "cache", parents=[run, data, start, encoder], help="make crops and their features"
    )
    command.add_argument("--shards", type=positive, default=32, help=f"of {cache.SHARD_CROPS} crops each")
    command.add_argument("--composites", type=float, default=COMPOSITE_SHARE, help="their share")
    command = commands.add_parser("train", parents=[run, start], help="train the head on the cached crops")
    command.add_argument("--finder", action="store_true", help="train the finder, after the head")
    command.add_argument("--steps", type=positive, default=12_000)
    command.add_argument("--rate", type=float, default=loop.PEAK_RATE, help="the peak learning rate")
    command.add_argument("--real-weight", type=positive, default=1, help="of real crops against composites")
    command.add_argument("--stop-at", type=int, help="pause after this step")
    command.add_argument("--compile", action="store_true", help="faster; needs a C++ compiler")
    command = commands.add_parser(
        "validate", parents=[run, data, canvas, encoder], help="count held-out pictures"
    )
    command.add_argument("--sampling-steps", type=int, default=1)
    command = commands.add_parser("export", parents=[run, canvas, start], help="write the weights file")
    command.add_argument("--threshold", type=float, required=True, help="as `validate` suggests")
    command.add_argument("--kind-thresholds", type=float, nargs="+", default=[], help="in `validate`'s order")
    command.add_argument("output", type=Path)
    command = commands.add_parser(
        "check", parents=[common, data], help="test that the exemplars select the kind"
    )
    command.add_argument("weights", type=Path)
    command.add_argument("--codi", type=Path, default=Path("target/release/codi"), help="the command")
    command.add_argument("--trials", type=positive, default=40, help="of each check")
    command = commands.add_parser("average", parents=[common], help="average heads of one line of training")
    command.add_argument("output", type=Path)
    command.add_argument(
        "weights", type=Path, nargs="+", help="the first gives the finder and the thresholds"
    )
    command.add_argument("--shares", type=float, nargs="+", required=True)
    command = commands.add_parser("ground", parents=[common, data], help="fit the probe for bare ground")
    command.add_argument("output", type=Path)
    command = commands.add_parser("spaces", parents=[common, data], help="fit the space classifier")
    command.add_argument("output", type=Path)
    command = commands.add_parser("stages", parents=[common], help="write tensors for the Rust tests")
    command.add_argument("weights", type=Path)
    command.add_argument("output", type=Path)
    command = commands.add_parser("benchmark", parents=[common], help="time a count against other runtimes")
    command.add_argument("picture", type=Path)
    command.add_argument("--exemplars", required=True, metavar="BOXES", help="x,y,w,h;x,y,w,h")
    command.add_argument("--codi", default="target/release/codi", help="the command to time")
    command.add_argument("--weights", type=Path, default=export.BUNDLED)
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


def backbone_of(run: Path, start: Head | None = None) -> BackboneSpec:
    """The backbone of a run's cached features, which the head that it starts from must share."""
    if not (record := run / BACKBONE_RECORD).exists():
        return start.backbone if start else DINOV2_SMALL
    backbone = BackboneSpec.from_description(json.loads(record.read_bytes()))
    if start and start.backbone != backbone:
        raise SystemExit(f"{run} was started with another backbone: choose another --run")
    return backbone


def trained_head(run: Path) -> Head:
    kinds = json.loads(record.read_bytes()) if (record := run / KINDS_RECORD).exists() else []
    return loop.trained(Head(backbone_of(run), kinds), run / HEAD_CHECKPOINT)


def encoder_of(options: argparse.Namespace, backbone: BackboneSpec, dtype: torch.dtype) -> Encoder:
    if not options.encoder:
        return Backbone(backbone, dtype)
    bundled = export.load(export.BUNDLED).head
    if backbone != bundled.backbone:
        raise SystemExit("--encoder runs only the bundled model's backbone")
    return LibraryBackbone(options.encoder, bundled)


def run_caching(options: argparse.Namespace, dtype: torch.dtype) -> None:
    pictures, path = read_sets(options.data, frozenset(options.without)), options.run / TEACHER_LABELS
    if not path.exists() and any(picture.region for picture in pictures):
        raise SystemExit(f"{path} does not exist: run the `label` command first")
    detections = teacher.read(path) if path.exists() else {}
    source = CropSource([refined(p, detections.get(p.name)) for p in pictures], options.composites)
    start = options.start_from and export.load(options.start_from).head
    backbone = backbone_of(options.run, start)
    options.run.mkdir(parents=True, exist_ok=True)
    (options.run / BACKBONE_RECORD).write_text(json.dumps(asdict(backbone)))
    shards, encoder = range(options.shards), encoder_of(options, backbone, dtype)
    cache.fill(options.run / "cache", source.crops, shards, options.seed, dtype, start or backbone, encoder)


def run_training(options: argparse.Namespace, dtype: torch.dtype) -> None:
    crops = cache.Cache(options.run / "cache")
    unmask_backgrounds(crops)
    start, kinds = options.start_from and export.load(options.start_from), crops.built_in_kinds()
    batches = Batches(crops, dtype, options.real_weight, [BUILT_IN_KINDS[name] for name in kinds])
    schedule = loop.Schedule(options.steps, options.rate, options.seed, options.stop_at, options.compile)
    backbone = backbone_of(options.run, start.head if start else None)
    torch.manual_seed(options.seed)
    if not options.finder:
        head = start.head if start else Head(backbone)
        if head.kinds != kinds:
            train.add_kinds(head, kinds, batches, options.seed)
        (options.run / KINDS_RECORD).write_text(json.dumps(kinds))
        train.train_head(head, batches, schedule, options.run / HEAD_CHECKPOINT)
        return
    head = start.head if start else trained_head(options.run)
    finder = (start and start.finder) or Finder.starting_from(head)
    train.train_finder(finder, batches, schedule, options.run / FINDER_CHECKPOINT)


def run_validation(options: argparse.Namespace, dtype: torch.dtype) -> None:
    head, rule, folder = (
        trained_head(options.run),
        CanvasRule(options.exemplar_side),
        options.run / "validation",
    )
    encoder = encoder_of(options, head.backbone, dtype)
    predictor = validate.Predictor(head, rule, options.sampling_steps, folder, dtype, encoder)
    pictures = read_sets(options.data, frozenset(options.without))
    print(validate.Errors(predictor, list(validate.held_out(pictures)), validate.THRESHOLDS))
    for kind in head.kinds:
        if showing := list(validate.held_out_of_kind(pictures, kind)):
            print(f"\nkind {kind}\n{validate.Errors(predictor, showing, validate.THRESHOLDS, kind)}")


def run_fine_tuning(options: argparse.Namespace, dtype: torch.dtype) -> None:
    output: Path = options.output
    is_writable = output.parent.is_dir() and os.access(output.parent, os.W_OK)
    if output.suffix.lower() != ".safetensors" or not is_writable:
        raise SystemExit(f"the output {output} must end in .safetensors, in a folder that can be written to")
    if output.exists():
        raise SystemExit(f"{output} exists already; delete it or choose another name")
    frames, model = (
        read_frames(options.frames, options.category),
        export.load(options.start_from or export.BUNDLED),
    )
    print(fine_tune.fine_tune(model, frames, options.steps, options.seed, dtype, options.kind))
    export.export(model, output)


def main() -> None:
    options = parser().parse_args()
    if options.seed < 0:
        raise SystemExit("--seed must be 0 or more")
    torch.set_num_threads(options.threads)
    cv2.setNumThreads(options.threads)
    torch.set_flush_denormal(True)
    dtype = torch.bfloat16 if options.bf16 else torch.float32
    match options.command:
        case "fine-tune":
            run_fine_tuning(options, dtype)
        case "label":
            teacher.label(read_sets(options.data, frozenset(options.without)), options.run / TEACHER_LABELS)
        case "cache":
            run_caching(options, dtype)
        case "train":
            run_training(options, dtype)
        case "validate":
            run_validation(options, dtype)
        case "export":
            head, path = trained_head(options.run), options.run / FINDER_CHECKPOINT
            earlier = export.load(options.start_from).finder if options.start_from else None
            finder = loop.trained(Finder(head.backbone), path) if path.exists() else earlier
            if len(options.kind_thresholds) > len(head.kinds):
                raise SystemExit(f"--kind-thresholds has more values than the head has kinds: {head.kinds}")
            thresholds = dict(zip(head.kinds, options.kind_thresholds, strict=False))
            model = export.Model(
                head, finder, CanvasRule(options.exemplar_side), options.threshold, thresholds
            )
            export.export(model, options.output)
        case "check":
            trials = Trials(options.codi, options.weights, options.threads)
            checks = Checks(trials, read_sets(options.data, frozenset(options.without)))
            for line in checks.report(options.trials, options.seed):
                print(line, flush=True)
        case "average":
            export.export(average(list(map(export.load, options.weights)), options.shares), options.output)
        case "ground":
            labelled = read_sets(options.data, frozenset(options.without))
            print(ground.fit(labelled, export.load(export.BUNDLED).head, options.output, options.seed, dtype))
        case "spaces":
            labelled = read_sets(options.data, frozenset(options.without))
            print(*spaces.fit(labelled, options.output, options.seed, dtype), sep="\n")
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
