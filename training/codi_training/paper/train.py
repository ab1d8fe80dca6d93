"""The paper's training loop, in one process or in several under torchrun, with the same result."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader
from tqdm import trange

from codi_training.drafts import draft_of
from codi_training.model.diffusion import add_noise
from codi_training.paper.examples import Example, Examples
from codi_training.paper.frozen import Backbone
from codi_training.paper.loss import hybrid_loss
from codi_training.paper.model import Denoiser
from codi_training.paper.vae import Vae
from codi_training.runs import CHECKPOINT, LOSSES

WEIGHT_DECAY = 1e-4
AVERAGE_DECAY = 0.9999
WARM_UP_SHARE = 5 / 200
FIRST_RATE_SHARE = 0.01
SAVE_EVERY = 500


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch: int
    """Over all processes."""
    micro_batch: int
    """How many examples a process takes at once."""
    rate: float
    constant_rate: bool
    workers: int

    def rate_at(self, step: int) -> float:
        done = step / self.steps
        if self.constant_rate:
            return self.rate
        if done < WARM_UP_SHARE:
            return self.rate * (FIRST_RATE_SHARE + (1 - FIRST_RATE_SHARE) * done / WARM_UP_SHARE)
        return self.rate * (1 + math.cos(math.pi * (done - WARM_UP_SHARE) / (1 - WARM_UP_SHARE))) / 2


@contextmanager
def process_group() -> Iterator[torch.device]:
    """Joins the other processes, if torchrun started any, and gives this one's device."""
    device = torch.device("cpu")
    if torch.cuda.is_available():
        torch.cuda.set_device(device := torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0"))))
    if "RANK" in os.environ:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield device
    finally:
        if distributed.is_initialized():
            distributed.destroy_process_group()


class Trainer:
    def __init__(self, model: Denoiser, backbone: Backbone, vae: Vae, device: torch.device) -> None:
        self.model, self.backbone, self.vae, self.device = model.to(device), backbone, vae, device
        together = distributed.is_initialized()
        self.rank, self.processes = (
            (distributed.get_rank(), distributed.get_world_size()) if together else (0, 1)
        )
        self.shared = DistributedDataParallel(model) if together else None
        trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self.optimiser = torch.optim.AdamW(trained, weight_decay=WEIGHT_DECAY)
        self.average = {name: p.detach().clone() for name, p in model.unet.named_parameters("unet")}
        self.step = 0

    def run(self, examples: Examples, recipe: Recipe, folder: Path, stop_at: int | None) -> None:
        """Resumes from the checkpoint in `folder`, if there is one."""
        if recipe.batch % self.processes:
            raise SystemExit(f"a batch of {recipe.batch} cannot be shared by {self.processes} processes")
        if (folder / CHECKPOINT).exists():
            self._resume(folder / CHECKPOINT)
        last = min(stop_at or recipe.steps, recipe.steps)
        places = [
            list(range(step * recipe.batch + self.rank, (step + 1) * recipe.batch, self.processes))
            for step in range(self.step, last)
        ]
        batches = DataLoader(examples, batch_sampler=places, num_workers=recipe.workers)
        progress = trange(self.step, last, initial=self.step, total=recipe.steps, disable=self.rank > 0)
        unsaved = []
        for _, batch in zip(progress, batches, strict=True):
            loss = self._learn(batch, recipe)
            progress.set_postfix(loss=f"{loss:.4f}", refresh=False)
            unsaved.append(f"{self.step},{loss:.6f}\n")
            if self.rank == 0 and (self.step % SAVE_EVERY == 0 or self.step == last):
                self._save(folder / CHECKPOINT)
                with (folder / LOSSES).open("a") as log:
                    log.writelines(unsaved)
                unsaved.clear()

    def _learn(self, batch: Example, recipe: Recipe) -> float:
        parts = list(zip(*(field.to(self.device).split(recipe.micro_batch) for field in batch), strict=True))
        total = torch.zeros((), device=self.device)
        self.optimiser.zero_grad()
        for part in parts:
            with self.shared.no_sync() if self.shared and part is not parts[-1] else nullcontext():
                loss = self._losses(Example(*part)).sum() / len(batch.pixels)
                torch.autograd.backward(loss)
            total += loss.detach() / self.processes
        if self.shared:
            distributed.all_reduce(total)
        if not total.isfinite():
            raise SystemExit(
                f"the loss is {total.item()} at step {self.step + 1}; the last checkpoint is kept"
            )
        nn.utils.clip_grad_norm_(self.model.unet.parameters(), 1.0)
        self.optimiser.param_groups[0]["lr"] = recipe.rate_at(self.step)
        self.optimiser.step()

        self.step += 1
        decay = min(AVERAGE_DECAY, (1 + self.step) / (10 + self.step))
        for name, parameter in self.model.unet.named_parameters("unet"):
            self.average[name].lerp_(parameter.detach(), 1 - decay)
        return total.item()

    def _losses(self, batch: Example) -> Tensor:
        clean = self.vae.encode(batch.target, batch.vae_noise)
        latent = add_noise(clean, batch.timestep, batch.noise)
        output = (self.shared or self.model)(self.backbone(batch.pixels), batch.boxes, latent, batch.timestep)
        squared_error, bound = hybrid_loss(output, clean, batch.noise, batch.timestep)
        return squared_error + bound

    def _save(self, path: Path) -> None:
        state = {
            "step": self.step,
            "model": self.model.state_dict(),
            "average": self.average,
            "optimiser": self.optimiser.state_dict(),
        }
        with draft_of(path) as draft:
            torch.save(state, draft)

    def _resume(self, path: Path) -> None:
        state = torch.load(path, self.device, weights_only=True)
        self.step, self.average = state["step"], state["average"]
        self.model.load_state_dict(state["model"])
        self.optimiser.load_state_dict(state["optimiser"])
