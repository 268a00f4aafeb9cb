"""Trains for a number of epochs or minutes, and resumes where a stopped run left off."""

import json
import logging
import os
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from torch.utils.data import DataLoader

from . import checkpoint, network
from .batches import Batches, as_input
from .checkpoint import Checkpoint
from .compose import Composer
from .dataset import Sample
from .network import Design
from .teacher import Teacher
from .trainer import Tally, Trainer

log = logging.getLogger(__name__)

SAVE_EVERY_S = 120
MAX_WORKERS = 12


@dataclass(frozen=True)
class Plan:
    out: Path
    design: Design
    start: Checkpoint | None
    side: int
    epochs: float | None
    minutes: float | None
    batch: int
    rate: float
    freeze: int
    teacher: str | None
    device: str

    def progress(self, tally: Tally, epoch_pictures: int) -> float:
        """Towards whichever limit comes first."""
        by_pictures = tally.pictures / (self.epochs * epoch_pictures) if self.epochs else 0
        return max(by_pictures, tally.seconds / (60 * self.minutes) if self.minutes else 0)


def make_trainer(plan: Plan, batches: Batches) -> Trainer:
    torch.manual_seed(0)
    if plan.start:
        model = plan.start.grown(plan.design, as_input(batches.batch(0)))
    else:
        model = network.build(plan.design)
    morph = plan.start is not None and not plan.start.ours
    return Trainer(model.to(plan.device), batches, plan.freeze, morph, plan.rate)


def save(trainer: Trainer, plan: Plan) -> None:
    scratch, tally = plan.out / "partial", asdict(trainer.tally)
    torch.save((tally, [part.state_dict() for part in trainer.parts()]), scratch)
    scratch.replace(plan.out / "resume.pt")
    checkpoint.save(trainer.average, scratch, plan.side, tally)
    scratch.replace(plan.out / "weights.safetensors")


def resume(trainer: Trainer, path: Path) -> None:
    try:
        tally, states = torch.load(path, trainer.device)
        for part, state in zip(trainer.parts(), states, strict=True):
            part.load_state_dict(state)
    except (RuntimeError, ValueError):
        raise ValueError(
            f"{path} is from a run with another model, --freeze or --teacher; repeat that run's "
            "options, or choose another --out"
        ) from None
    trainer.tally = Tally(**tally)
    log.info("resuming after %d pictures", trainer.tally.pictures)


def train(plan: Plan, samples: list[Sample]) -> None:
    plan.out.mkdir(parents=True, exist_ok=True)
    folder = plan.out / "teacher"
    teacher = Teacher(plan.teacher, samples, folder, plan.device) if plan.teacher else None
    batches = Batches(Composer(samples), teacher, plan.side, plan.batch)
    trainer = make_trainer(plan, batches)
    if (plan.out / "resume.pt").exists():
        resume(trainer, plan.out / "resume.pt")
    tally, losses = trainer.tally, []
    batches.first_step = tally.steps
    batches.progress.fill_(progress := plan.progress(tally, len(samples)))
    # On a CPU, workers would only take cores from the network. Forked ones share the pictures.
    workers = 0 if plan.device == "cpu" else min(MAX_WORKERS, os.cpu_count() or 1)
    context = "fork" if workers else None
    loader = iter(DataLoader(batches, None, num_workers=workers, multiprocessing_context=context))
    log.info("training %s on %d pictures, on %s", plan.design, len(samples), plan.device)

    began, saved_at = time.monotonic() - tally.seconds, tally.seconds
    while progress < 1:
        losses.append(trainer.step(next(loader), progress))
        tally.seconds = time.monotonic() - began
        batches.progress.fill_(progress := plan.progress(tally, len(samples)))
        if tally.seconds - saved_at > SAVE_EVERY_S or progress >= 1:
            save(trainer, plan)
            log.info(
                "%3.0f%% %d pictures, loss: box %.3f class %.3f edge %.3f teacher %.3f, η %s",
                100 * min(progress, 1),
                tally.pictures,
                *torch.stack(losses).mean(0).tolist(),
                trainer.etas(),
            )
            saved_at, losses = tally.seconds, []
    print(json.dumps(asdict(tally)))
