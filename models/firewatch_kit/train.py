"""Trains for a number of minutes, and resumes where a stopped run left off."""

import copy
import json
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from torch import Tensor, nn
from ultralytics.nn.tasks import DetectionModel
from ultralytics.utils.loss import v8DetectionLoss
from ultralytics.utils.ops import xyxy2xywh

from . import CLASSES, SMOKE, STRIDES, network, schedule
from .aifi import RepBN
from .augment import Composer, Scene
from .dataset import read_split
from .muon import Muon

PEAK_RATE = 1.5e-3
AVERAGE_OVER_STEPS = 100
SAVE_EVERY_S = 120


@dataclass
class Tally:
    seconds: float = 0
    steps: int = 0
    pictures: int = 0
    eta_peak: float = 0


class MaskedBCE(nn.BCEWithLogitsLoss):
    """The class loss, less the cells where `known` says that labels may be missing."""

    known: Tensor

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return super().forward(input, target) * self.known


def as_input(scenes: list[Scene]) -> Tensor:
    return torch.from_numpy(np.stack([s.pixels for s in scenes])).permute(0, 3, 1, 2) / 255


def as_targets(scenes: list[Scene]) -> dict[str, Tensor]:
    height, width = scenes[0].smoke_known.shape
    boxes = torch.from_numpy(np.vstack([s.boxes for s in scenes])).float()
    return {
        "batch_idx": torch.arange(len(scenes))
        .repeat_interleave(torch.tensor([len(s.boxes) for s in scenes]))
        .float(),
        "cls": boxes[:, 0],
        "bboxes": xyxy2xywh(boxes[:, 1:] / torch.tensor([width, height, width, height])),
    }


def known_labels(scenes: list[Scene]) -> Tensor:
    """For each scene, anchor and class, whether the labels are complete there."""
    masks = torch.from_numpy(np.stack([s.smoke_known for s in scenes]))
    smoke = torch.cat([masks[:, s // 2 :: s, s // 2 :: s].flatten(1) for s in STRIDES], 1)
    known = torch.ones(*smoke.shape, len(CLASSES))
    known[..., SMOKE] = smoke
    return known


class Trainer:
    def __init__(self, model: DetectionModel, from_stock: bool) -> None:
        self.model = model.to(memory_format=torch.channels_last).train()
        self.from_stock = from_stock
        self.average = copy.deepcopy(self.model).eval()
        self.norms = [m for m in model.modules() if isinstance(m, RepBN)]
        with torch.no_grad():
            for norm in self.norms:
                norm.strength.mul_(norm.gate)
        model.args = SimpleNamespace(box=7.5, cls=1.0, dfl=1.5)
        self.loss = v8DetectionLoss(model)
        self.loss.bce = self.class_loss = MaskedBCE(reduction="none")
        # The head's last convolutions give scores and distances, which Muon's equal steps upset.
        head = model.model[-1]
        outputs = {branch[-1].weight for branch in (*head.cv2, *head.cv3)}
        learned = [p for p in model.parameters() if p.requires_grad]
        matrices = {p for p in learned if p.ndim > 1} - outputs
        self.optimisers = (
            Muon([p for p in learned if p in matrices], weight_decay=0.05),
            torch.optim.AdamW([p for p in learned if p not in matrices], weight_decay=0),
        )
        self.tally = Tally()

    def step(self, scenes: list[Scene], progress: float) -> Tensor:
        network.set_activation(self.model, schedule.relu_share(progress) if self.from_stock else 1)
        for norm in self.norms:
            norm.gate.fill_(schedule.eta_gate(progress))
            norm.strength.requires_grad_(schedule.eta_learns(progress))
        self.class_loss.known = known_labels(scenes)
        losses = self.loss(self.model(as_input(scenes)), as_targets(scenes))[0] / len(scenes)
        self.model.zero_grad()
        losses.sum().backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), 10)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = PEAK_RATE * schedule.rate_factor(progress)
            optimiser.step()
        self.tally.steps += 1
        self.tally.pictures += len(scenes)
        self.tally.eta_peak = max(self.tally.eta_peak, *map(abs, self.etas()))
        self.update_average()
        return losses.detach()

    def etas(self) -> list[float]:
        return [round(norm.eta.item(), 4) for norm in self.norms]

    def update_average(self) -> None:
        share = max(1 / AVERAGE_OVER_STEPS, 1 / self.tally.steps)
        means = self.average.state_dict()
        for name, value in self.model.state_dict().items():
            # An averaged gate would never quite reach zero.
            if value.is_floating_point() and not name.endswith(".gate"):
                means[name].lerp_(value, share)
            else:
                means[name].copy_(value)

    def parts(self) -> list[nn.Module | torch.optim.Optimizer]:
        return [self.model, self.average, *self.optimisers]

    def save(self, out: Path) -> None:
        scratch = out / "partial"
        torch.save((asdict(self.tally), [part.state_dict() for part in self.parts()]), scratch)
        scratch.replace(out / "resume.pt")
        network.save(self.average, scratch, {"run": json.dumps(asdict(self.tally))})
        scratch.replace(out / "weights.safetensors")

    def resume(self, path: Path) -> None:
        tally, states = torch.load(path)
        self.tally = Tally(**tally)
        for part, state in zip(self.parts(), states, strict=True):
            part.load_state_dict(state)


def train(data: Path, start: Path, out: Path, minutes: float, batch: int) -> None:
    torch.manual_seed(0)
    composer = Composer(read_split(data, "train"), seed=0)

    def scenes(progress: float, step: int) -> list[Scene]:
        return [composer.scene(*schedule.canvas(progress, step)) for _ in range(batch)]

    from_stock = network.is_stock(start)
    model = (
        network.adopt_stock(start, as_input(scenes(0, 0))) if from_stock else network.load(start)
    )
    trainer = Trainer(model, from_stock)
    out.mkdir(parents=True, exist_ok=True)
    if (out / "resume.pt").exists():
        trainer.resume(out / "resume.pt")
        composer.random.seed(trainer.tally.steps)

    tally, losses = trainer.tally, []
    began, saved_at = time.monotonic() - tally.seconds, tally.seconds
    while (progress := tally.seconds / (60 * minutes)) < 1:
        losses.append(trainer.step(scenes(progress, tally.steps), progress))
        tally.seconds = time.monotonic() - began
        if tally.seconds - saved_at > SAVE_EVERY_S:
            trainer.save(out)
            box, score, edge = torch.stack(losses).mean(0).tolist()
            print(
                f"{progress:4.0%} {tally.pictures} pictures, loss: box {box:.3f} "
                f"class {score:.3f} edge {edge:.3f}, η {trainer.etas()}",
                flush=True,
            )
            saved_at, losses = tally.seconds, []
    trainer.save(out)
    print(json.dumps(asdict(tally)))
