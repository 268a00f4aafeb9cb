"""Scores detections against labelled pictures."""

from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor
from ultralytics.utils.metrics import ap_per_class, box_iou

from . import CLASSES
from .dataset import Sample


def matches(found: Tensor, truth: Tensor) -> np.ndarray:
    """Whether each detection is the best one on a labelled box of its class, at IoU 0.5."""
    overlap = box_iou(found[:, :4], truth[:, 1:]) * (found[:, 5:] == truth[:, 0])
    hits = np.zeros(len(found), bool)
    for index in (overlap >= 0.5).any(1).nonzero().flatten().tolist():
        if overlap[index].max() >= 0.5:
            hits[index] = True
            overlap[:, overlap[index].argmax()] = 0
    return hits


class Scores:
    def __init__(self, found: list[Tensor], samples: list[Sample]) -> None:
        """For each sample, rows of left, top, right, bottom, confidence and class, best first."""
        hits = [matches(f, torch.from_numpy(s.boxes)) for f, s in zip(found, samples, strict=True)]
        rows, labels = torch.cat(found).numpy(), np.concatenate([s.boxes[:, 0] for s in samples])
        result = ap_per_class(np.concatenate(hits)[:, None], rows[:, 4], rows[:, 5], labels)
        names = [CLASSES[number] for number in result[6]]
        self.average_precision = dict(zip(names, result[5][:, 0].tolist(), strict=True))
        self.recalls, self.precisions = result[10], dict(zip(names, result[11], strict=False))
        top = np.array([f[0, 4] if len(f) else 0 for f in found])
        self.burning = top[[len(sample.boxes) > 0 for sample in samples]]
        self.empty = top[[sample.empty for sample in samples]]

    def summary(self, confidence: float) -> dict[str, float | str | None]:
        found, flagged = self.burning >= confidence, self.empty >= confidence
        return {
            "mAP50": round(float(np.mean(list(self.average_precision.values()))), 3),
            **{name: round(value, 3) for name, value in self.average_precision.items()},
            "burning_found": f"{found.sum()} of {len(found)}",
            "empty_flagged": f"{flagged.sum()} of {len(flagged)}",
            "empty_flagged_share": round(float(flagged.mean()), 3) if len(flagged) else None,
        }


def plot(models: dict[str, Scores], path: Path) -> None:
    figure = Figure(figsize=(8, 3.6), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(CLASSES)), CLASSES, strict=True):
        axes.set(title=name, xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.01))
        axes.grid(alpha=0.3)
        for model, scores in models.items():
            if name in scores.precisions:
                label = f"{model}: AP50 {scores.average_precision[name]:.3f}"
                axes.plot(scores.recalls, scores.precisions[name], label=label)
                axes.legend(loc="lower left")
    figure.savefig(path)
