"""Trains for a number of epochs or minutes, and resumes where a stopped run left off."""

import json
import logging
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import torch

from . import checkpoint, network
from .batches import Batches, as_input, stream
from .checkpoint import Checkpoint
from .compose import Composer
from .dataset import Sample
from .distillation import Teacher
from .network import Design
from .trainer import RunStats, Trainer

log = logging.getLogger(__name__)

SAVE_EVERY_S = 120
SETUP_PICTURES = 64
"""How many scenes set the first values of new blocks and the scale of the teacher's features."""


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

    def progress(self, stats: RunStats, epoch_pictures: int) -> float:
        """From 0 to 1, towards the limit of epochs or of minutes, whichever is nearer."""
        by_pictures = stats.pictures / (self.epochs * epoch_pictures) if self.epochs else 0
        return max(by_pictures, stats.seconds / (60 * self.minutes) if self.minutes else 0)


def make_trainer(plan: Plan, batches: Batches) -> Trainer:
    torch.manual_seed(0)
    images = as_input(batches[0])[:SETUP_PICTURES]
    model = (
        plan.start.extended_to(plan.design, images) if plan.start else network.build(plan.design)
    )
    teacher = Teacher(plan.teacher, images.to(plan.device)) if plan.teacher else None
    from_silu = plan.start is not None and not plan.start.is_from_kit
    return Trainer(
        model.to(plan.device), teacher, batches.composer.hardness, plan.freeze, from_silu, plan.rate
    )


def save(trainer: Trainer, plan: Plan) -> None:
    scratch, stats = plan.out / "partial", asdict(trainer.stats)
    torch.save((stats, [part.state_dict() for part in trainer.parts()]), scratch)
    scratch.replace(plan.out / "resume.pt")
    checkpoint.save(trainer.average, scratch, plan.side, stats)
    scratch.replace(plan.out / "weights.safetensors")


def resume(trainer: Trainer, path: Path) -> None:
    try:
        stats, states = torch.load(path, trainer.device)
        for part, state in zip(trainer.parts(), states, strict=True):
            part.load_state_dict(state)
    except (RuntimeError, ValueError):
        raise ValueError(
            f"{path} is from a run with another model, --freeze or --teacher; repeat that run's "
            "options, or choose another --out"
        ) from None
    trainer.stats = RunStats(**stats)
    log.info("resuming after %d pictures", trainer.stats.pictures)


def train(plan: Plan, samples: list[Sample]) -> None:
    plan.out.mkdir(parents=True, exist_ok=True)
    batches = Batches(Composer(samples), plan.side, plan.batch)
    trainer = make_trainer(plan, batches)
    if (plan.out / "resume.pt").exists():
        resume(trainer, plan.out / "resume.pt")
    stats, losses = trainer.stats, []
    progress = plan.progress(stats, len(samples))
    loader = stream(batches, stats.steps, trainer.device)
    log.info("training %s on %d pictures, on %s", plan.design, len(samples), plan.device)

    began, saved_at = time.monotonic() - stats.seconds, stats.seconds
    while progress < 1:
        losses.append(trainer.step(next(loader), progress))
        stats.seconds = time.monotonic() - began
        progress = plan.progress(stats, len(samples))
        if stats.seconds - saved_at > SAVE_EVERY_S or progress >= 1:
            trainer.synchronise()
            save(trainer, plan)
            log.info(
                "%3.0f%% %d pictures, loss: box %.3f class %.3f edge %.3f teacher %.3f, η %s",
                100 * min(progress, 1),
                stats.pictures,
                *torch.stack(losses).mean(0).tolist(),
                trainer.etas(),
            )
            saved_at, losses = stats.seconds, []
    loader.close()
    print(json.dumps(asdict(stats)))
