"""One step of training, and the state that it changes."""

import copy
from dataclasses import dataclass
from types import SimpleNamespace

import torch
from torch import Tensor, nn
from ultralytics.nn.tasks import DetectionModel
from ultralytics.utils.loss import v8DetectionLoss

from . import network, schedule
from .aifi import RepBN
from .batches import Batch, Batches, as_input
from .muon import Muon
from .pupil import Pupil

RATE = 1.5e-3
PUPIL_RATE = 5e-3
TEACHER_WEIGHT = 30
AVERAGE_OVER_STEPS = 100
NORM_MOMENTUM = 0.03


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


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


class Trainer:
    def __init__(
        self, model: DetectionModel, batches: Batches, freeze: int, morph: bool, rate: float = RATE
    ) -> None:
        """The first `freeze` layers stay as they are. With `morph`, the weights expect SiLU."""
        self.model = model.to(memory_format=torch.channels_last)
        self.device = next(model.parameters()).device
        self.bfloat16 = has_fast_bfloat16(self.device)
        self.morph, self.hardness = morph, batches.composer.hardness
        self.average = copy.deepcopy(self.model).eval()
        self.norms = [m for m in model.modules() if isinstance(m, RepBN)]
        with torch.no_grad():
            for norm in self.norms:
                norm.strength.mul_(norm.gate)
        batch_norms = (m for m in model.modules() if isinstance(m, nn.BatchNorm2d))
        self.new_batch_norms = [m for m in batch_norms if not m.num_batches_tracked]
        model.args = SimpleNamespace(box=7.5, cls=1.0, dfl=1.5)
        self.loss = v8DetectionLoss(model)
        self.loss.bce = self.class_loss = MaskedBCE(reduction="none")
        teacher = batches.teacher
        self.pupil = Pupil(model, len(teacher.mean)).to(self.device) if teacher else None
        model.train().model[:freeze].eval().requires_grad_(False)
        self.peak_rates = self.make_optimisers(rate)
        self.tally = Tally()

    def make_optimisers(self, rate: float) -> dict[torch.optim.Optimizer, float]:
        # The head's last convolutions give scores and distances, which Muon's equal steps upset.
        head = self.model.model[-1]
        outputs = {branch[-1].weight for branch in (*head.cv2, *head.cv3)}
        learned = [p for p in self.model.parameters() if p.requires_grad]
        matrices = {p for p in learned if p.ndim > 1} - outputs
        rates: dict[torch.optim.Optimizer, float] = {
            Muon([p for p in learned if p in matrices], weight_decay=0.05): rate,
            torch.optim.AdamW([p for p in learned if p not in matrices], weight_decay=0): rate,
        }
        if self.pupil:
            rates[torch.optim.AdamW(self.pupil.parameters(), weight_decay=0)] = PUPIL_RATE
        return rates

    def parts(self) -> list[nn.Module | torch.optim.Optimizer]:
        """All that a resumed run needs back."""
        return [self.model, self.average, *self.peak_rates, *filter(None, [self.pupil])]

    def step(self, batch: Batch, progress: float) -> Tensor:
        """Gives the box, class, edge and teacher losses."""
        batch = {name: value.to(self.device, non_blocking=True) for name, value in batch.items()}
        network.set_activation(self.model, schedule.relu_share(progress) if self.morph else 1)
        for norm in self.norms:
            norm.gate.fill_(schedule.eta_gate(progress))
            norm.strength.requires_grad_(schedule.eta_learns(progress))
        # At the usual pace, a short run would end on statistics that are still mostly made up.
        for batch_norm in self.new_batch_norms:
            batch_norm.momentum = max(NORM_MOMENTUM, 4 / (self.tally.steps + 4))
        with torch.autocast(self.device.type, torch.bfloat16, self.bfloat16):
            raw = self.model(as_input(batch))
        raw |= {name: raw[name].float() for name in ("boxes", "scores")}
        # The loss makes its anchors in the type of these maps, and reads only their shapes.
        raw["feats"] = [level[:1, :1].float() for level in raw["feats"]]
        self.class_loss.known = batch["known"]
        losses = self.loss(raw, batch)[0] / len(batch["pixels"])
        copying = self.pupil(batch["lessons"]) if self.pupil else losses.new_zeros(())
        total = losses.sum() + TEACHER_WEIGHT * schedule.teacher_factor(progress) * copying
        if not total.isfinite():
            raise ValueError("the loss is no longer finite; the last saved weights are kept")
        total.backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), 10)
        for optimiser, peak in self.peak_rates.items():
            optimiser.param_groups[0]["lr"] = peak * schedule.rate_factor(progress)
            optimiser.step()
            optimiser.zero_grad()
        self.tally.steps += 1
        self.tally.pictures += len(batch["pixels"])
        self.tally.eta_peak = max([self.tally.eta_peak, *map(abs, self.etas())])
        self.update_average()
        self.note_false_alarms(raw["scores"].detach(), batch["empty_row"])
        return torch.cat([losses, copying[None]]).detach()

    def etas(self) -> list[float]:
        return [round(norm.eta.item(), 4) for norm in self.norms]

    def note_false_alarms(self, logits: Tensor, empty_row: Tensor) -> None:
        shown = empty_row >= 0
        rows, scores = empty_row[shown].cpu(), logits.amax(1)[shown].sigmoid().cpu()
        # Halved, not replaced: this crop may have missed the part that looks like fire.
        self.hardness[rows.unique()] /= 2
        self.hardness.scatter_reduce_(0, rows, scores, "amax")

    def update_average(self) -> None:
        # A short run averages over its last fifth, so that its poor first steps are forgotten.
        share = max(1 / AVERAGE_OVER_STEPS, 10 / (self.tally.steps + 9))
        means = self.average.state_dict()
        for name, value in self.model.state_dict().items():
            # An averaged gate would never quite reach zero.
            if value.is_floating_point() and not name.endswith(".gate"):
                means[name].lerp_(value, share)
            else:
                means[name].copy_(value)
