"""Does URM's distillation help codi-small? Trains its head with and without, and counts left-out kinds."""

import argparse
import copy
from pathlib import Path

import torch
import torch.nn.functional as F
from numpy.random import Generator
from torch import Tensor, nn
from tqdm import tqdm

from codi_training import export, loop, validate
from codi_training.data import cache
from codi_training.data.batches import OWN_EXEMPLARS, Batches
from codi_training.data.composites import ORIGIN
from codi_training.data.crops import SIDE, Crop
from codi_training.data.samples import UNNAMED
from codi_training.data.sets import HELD_OUT_SETS, read_sets
from codi_training.data.unmask import unmask_backgrounds
from codi_training.flags import positive
from codi_training.losses import head_loss
from codi_training.model.small import UNET, Head
from codi_training.runs import check_settings, save_settings
from codi_training.urm.examples import Batch, density
from codi_training.urm.loss import ALPHA, Lessons, distillation
from codi_training.urm.prompts import Prompts
from codi_training.urm.teachers import Pair

TEACHERS = "facebook/dinov2-base", "sentence-transformers/all-MiniLM-L6-v2"
# The term then starts at about twice the head's own loss.
WEIGHT = 100.0
RATE = 1e-3
SEEDS = 1, 2


class Pupil(nn.Module):
    """The head, and a view of its last block's prototypes in each teacher's space."""

    def __init__(self, head: Head, widths: tuple[int, int]) -> None:
        super().__init__()
        self.head = head
        self.prototypes: list[Tensor] = []
        self.vision, self.language = (nn.Linear(UNET.context_width, width) for width in widths)
        head.unet.get_submodule("output_blocks.3.1.im_x_ctx_attn").register_forward_pre_hook(self._keep)

    def _keep(self, _: nn.Module, inputs: tuple[Tensor, Tensor]) -> None:
        self.prototypes[:] = [inputs[1][:OWN_EXEMPLARS].float().mean(1)]

    def views(self) -> Lessons:
        """Of the head's last pass. It is let go, since a module that holds one cannot be copied."""
        prototype = self.prototypes.pop()
        return F.normalize(self.vision(prototype)), F.normalize(self.language(prototype))


def lessons_of(crop: Crop, teachers: Pair) -> dict[str, Lessons]:
    kinds = {kind: boxes for kind, boxes in crop.labels.boxes.items() if len(boxes)}
    if not kinds:
        return {}
    pixels, objects = torch.from_numpy(crop.pixels).permute(2, 0, 1)[None] / 255, list(kinds.values())
    maps = torch.stack([density(own.reshape(-1, 2, 2).mean(1), own, SIDE) for own in objects])
    names = [UNNAMED if crop.labels.origin == ORIGIN else kind for kind in kinds]
    vision, language = teachers(Batch(pixels, torch.empty(0), maps, objects, names))
    return {kind: (vision[row].float(), language[row].float()) for row, kind in enumerate(kinds)}


def trained(
    pupil: Pupil,
    batches: Batches,
    lessons: list[dict[str, Lessons]],
    weight: float,
    schedule: loop.Schedule,
    path: Path,
) -> Head:
    def loss(rng: Generator) -> Tensor:
        batch = batches.draw(rng)
        own = head_loss(pupil.head, batch, torch.randn(batch.targets.heat.shape))
        vision, language = map(
            torch.stack, zip(*(lessons[crop][kind] for crop, kind in batch.subjects), strict=True)
        )
        return own + weight * distillation(pupil.views(), (vision, language), ALPHA)

    loop.run(pupil, loss, schedule, path)
    return loop.trained(pupil, path).head


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m codi_training.distillation", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder of COCO-format sets")
    parser.add_argument("--run", type=Path, default=Path("runs/distillation"), help="the working folder")
    parser.add_argument("--shards", type=positive, default=4, help=f"of {cache.SHARD_CROPS} crops each")
    parser.add_argument("--steps", type=positive, default=300)
    parser.add_argument("--seed", type=positive, default=1, help="of the crops")
    parser.add_argument("--bf16", action="store_true")
    options = parser.parse_args()
    check_settings(options, ("run",))
    save_settings(options)
    torch.set_flush_denormal(True)
    dtype, run = torch.bfloat16 if options.bf16 else torch.float32, options.run
    model, pictures = export.load(export.BUNDLED), read_sets(options.data)
    source, shards = cache.CropSource(pictures), range(options.shards)
    cache.fill(run / "cache", source.crops, shards, options.seed, dtype, model.head)
    unmask_backgrounds(crops := cache.Cache(run / "cache"))

    teachers = Pair(*TEACHERS, Prompts(), "cpu")
    if not (path := run / "lessons.pt").exists():
        again = (crop for shard in shards for crop in cache.shard_crops(source.crops, options.seed, shard))
        with torch.autocast("cpu", torch.bfloat16, enabled=options.bf16):
            torch.save([lessons_of(crop, teachers) for crop in tqdm(again, "teaching", mininterval=20)], path)
    lessons = torch.load(path)

    left_out = [own for own in validate.held_out(pictures) if own[0].set_name in HELD_OUT_SETS]
    for seed in SEEDS:
        for weight in (0, WEIGHT):
            torch.manual_seed(seed)
            pupil, schedule = (
                Pupil(copy.deepcopy(model.head), teachers.widths),
                loop.Schedule(options.steps, RATE, seed),
            )
            head = trained(
                pupil, Batches(crops, dtype), lessons, weight, schedule, run / f"{seed}-{weight:g}.pt"
            )
            predictor = validate.Predictor(head, model.rule, 1, run / "validation", dtype)
            errors = validate.Errors(predictor, left_out, validate.THRESHOLDS)
            print(f"Seed {seed}, {'with' if weight else 'without'} distillation:\n{errors}", flush=True)


if __name__ == "__main__":
    main()
