"""One step of training, and the state that it changes."""

import copy
from dataclasses import dataclass
from types import SimpleNamespace

import torch
from torch import Tensor, nn
from ultralytics.nn.tasks import DetectionModel
from ultralytics.utils.loss import v8DetectionLoss

from . import camera, network, schedule
from .aifi import RepBN
from .batches import Batch, as_input
from .distillation import DistillationLoss, Teacher
from .muon import Muon

RATE = 1.5e-3
DISTILLATION_RATE = 5e-3
TEACHER_WEIGHT = 20
AVERAGE_OVER_STEPS = 100
NORM_MOMENTUM = 0.03
SYNCHRONISE_EVERY_STEPS = 25

TensorPairs = tuple[list[Tensor], list[Tensor]]
"""Tensors of the averaged network, and the same tensors of the network in training."""


@dataclass
class RunStats:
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
        self,
        model: DetectionModel,
        teacher: Teacher | None,
        hardness: Tensor,
        freeze: int,
        from_silu: bool,
        rate: float,
    ) -> None:
        """The first `freeze` layers stay as they are. With `from_silu`, the weights expect SiLU."""
        self.model = model.to(memory_format=torch.channels_last)
        self.device = next(model.parameters()).device
        self.bfloat16 = has_fast_bfloat16(self.device)
        self.from_silu = from_silu
        self.shared_hardness, self.hardness = hardness, hardness.to(self.device, copy=True)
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
        self.distillation = DistillationLoss(model, teacher).to(self.device) if teacher else None
        model.train().model[:freeze].eval().requires_grad_(False)
        self.learned = [p for p in model.parameters() if p.requires_grad]
        self.peak_rates = self.make_optimisers(rate)
        self.stats = RunStats()
        self.loss_sum = torch.zeros((), device=self.device)
        self.averaged, self.copied = self.pair_with_average()

    def make_optimisers(self, rate: float) -> dict[torch.optim.Optimizer, float]:
        # The head's last convolutions give scores and distances, and train badly under Muon.
        head = self.model.model[-1]
        outputs = {branch[-1].weight for branch in (*head.cv2, *head.cv3)}
        learned = self.learned
        matrices = {p for p in learned if p.ndim > 1} - outputs
        rates: dict[torch.optim.Optimizer, float] = {
            Muon([p for p in learned if p in matrices], weight_decay=0.05): rate,
            torch.optim.AdamW([p for p in learned if p not in matrices], weight_decay=0): rate,
        }
        if self.distillation:
            rates[torch.optim.AdamW(self.distillation.parameters(), weight_decay=0)] = (
                DISTILLATION_RATE
            )
        return rates

    def parts(self) -> list[nn.Module | torch.optim.Optimizer]:
        """The objects whose state a resumed run restores."""
        return [self.model, self.average, *self.peak_rates, *filter(None, [self.distillation])]

    def step(self, batch: Batch, progress: float) -> Tensor:
        """Trains on a batch that is on the device. Returns the box, class, edge and teacher
        losses."""
        self.follow_schedule(progress)
        clean = as_input(batch)
        images = camera.simulate(clean, batch["in_fire_box"])
        with torch.autocast(self.device.type, torch.bfloat16, self.bfloat16):
            raw = self.model(images.contiguous(memory_format=torch.channels_last))
            distilled = self.distillation(clean) if self.distillation else clean.new_zeros(())
        raw |= {name: raw[name].float() for name in ("boxes", "scores")}
        # The loss makes its anchors in the type of these maps, and reads only their shapes.
        raw["feats"] = [level[:1, :1].float() for level in raw["feats"]]
        self.class_loss.known = batch["known"]
        losses = self.loss(raw, batch)[0] / len(images)
        total = losses.sum() + TEACHER_WEIGHT * schedule.teacher_factor(progress) * distilled
        total.backward()
        self.loss_sum += total.detach()
        nn.utils.clip_grad_norm_(self.learned, 10)
        for optimiser in self.peak_rates:
            optimiser.step()
            optimiser.zero_grad()
        self.stats.steps += 1
        self.stats.pictures += len(images)
        self.update_average()
        self.note_false_alarms(raw["scores"].detach(), batch["empty_row"])
        if self.stats.steps % SYNCHRONISE_EVERY_STEPS == 0:
            self.synchronise()
        return torch.cat([losses, distilled[None]]).detach()

    def follow_schedule(self, progress: float) -> None:
        if self.from_silu:
            network.set_activation(self.model, schedule.relu_share(progress))
        for norm in self.norms:
            norm.gate.fill_(schedule.eta_gate(progress))
            norm.strength.requires_grad_(schedule.eta_learns(progress))
        # At the usual momentum, a short run would leave new batch norms near their initial values.
        for batch_norm in self.new_batch_norms:
            batch_norm.momentum = max(NORM_MOMENTUM, 4 / (self.stats.steps + 4))
        for optimiser, peak in self.peak_rates.items():
            optimiser.param_groups[0]["lr"] = peak * schedule.rate_factor(progress)

    def synchronise(self) -> None:
        """Reads results back from the device. That stalls a GPU, so most steps skip it."""
        if not self.loss_sum.isfinite():
            raise ValueError("the loss is no longer finite; the last saved weights are kept")
        self.stats.eta_peak = max([self.stats.eta_peak, *map(abs, self.etas())])
        self.shared_hardness.copy_(self.hardness)

    def etas(self) -> list[float]:
        return [round(norm.eta.item(), 4) for norm in self.norms]

    def note_false_alarms(self, logits: Tensor, empty_row: Tensor) -> None:
        """Updates the hardness of the empty picture that scored highest in each scene."""
        scores, anchors = (logits.amax(1).sigmoid() * (empty_row >= 0)).max(1, keepdim=True)
        # Slot 0 collects the scenes that show no empty picture, whose row is -1.
        slots = empty_row.gather(1, anchors).flatten().long() + 1
        highest = scores.new_full([len(self.hardness) + 1], -1)
        highest = highest.scatter_reduce(0, slots, scores.flatten(), "amax")[1:]
        # Halved, not replaced: this scene may have missed the part that looks like fire.
        self.hardness = self.hardness.where(highest < 0, highest.maximum(self.hardness / 2))

    def pair_with_average(self) -> tuple[TensorPairs, TensorPairs]:
        """The tensors that are averaged, and the counters and gates that are copied."""
        averaged: TensorPairs = ([], [])
        copied: TensorPairs = ([], [])
        means = self.average.state_dict()
        for name, value in self.model.state_dict().items():
            # An averaged gate would never quite reach zero.
            pairs = averaged if value.is_floating_point() and not name.endswith(".gate") else copied
            pairs[0].append(means[name])
            pairs[1].append(value)
        return averaged, copied

    def update_average(self) -> None:
        # A short run averages over its last fifth, so that its poor first steps are forgotten.
        share = max(1 / AVERAGE_OVER_STEPS, 10 / (self.stats.steps + 9))
        torch._foreach_lerp_(*self.averaged, share)
        for mean, value in zip(*self.copied, strict=True):
            mean.copy_(value)
