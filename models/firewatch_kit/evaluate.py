"""Scores a detector on labelled pictures, shaped as the daemon shapes them."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch import Tensor
from ultralytics.nn.tasks import DetectionModel
from ultralytics.utils.metrics import ap_per_class, box_iou
from ultralytics.utils.nms import non_max_suppression

from . import CLASSES
from .dataset import Sample
from .export import INPUT
from .letterbox import letterbox

Predictor = Callable[[np.ndarray], Tensor]
"""From the network's input to its raw output, 1 × (4 + classes) × anchors."""

NMS_IOU = 0.7
FLAG_CONFIDENCE = 0.25


def torch_predictor(model: DetectionModel) -> Predictor:
    return torch.no_grad()(lambda images: model(torch.from_numpy(images))[0])


def onnx_predictor(graph: Path | bytes) -> Predictor:
    session = onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    return lambda images: torch.from_numpy(session.run(None, {INPUT: images})[0])


def detect(predict: Predictor, picture: np.ndarray) -> Tensor:
    """Rows of left, top, right, bottom (in 0..1), confidence and class, best first."""
    images, size, corner = letterbox(picture)
    found = non_max_suppression(predict(images), 0.001, NMS_IOU, max_time_img=10)[0]
    found[:, :4] = ((found[:, :4] - torch.tensor([*corner] * 2)) / torch.tensor([*size] * 2)).clip(
        0, 1
    )
    return found


def matches(found: Tensor, truth: Tensor) -> np.ndarray:
    """Whether each detection is the best one on a labelled box of its class, at IoU 0.5."""
    overlap = box_iou(found[:, :4], truth[:, 1:]) * (found[:, 5:] == truth[:, 0])
    hits = np.zeros(len(found), bool)
    for index in (overlap >= 0.5).any(1).nonzero().flatten().tolist():
        if overlap[index].max() >= 0.5:
            hits[index] = True
            overlap[:, overlap[index].argmax()] = 0
    return hits


def evaluate(predict: Predictor, samples: list[Sample]) -> dict[str, float | str]:
    found = [detect(predict, sample.picture()) for sample in samples]
    hits = [matches(f, torch.from_numpy(s.boxes)) for f, s in zip(found, samples, strict=True)]
    rows, labels = torch.cat(found).numpy(), np.concatenate([s.boxes[:, 0] for s in samples])
    precisions, present = ap_per_class(
        np.concatenate(hits)[:, None], rows[:, 4], rows[:, 5], labels
    )[5:7]
    flagged = np.array([bool((f[:, 4] >= FLAG_CONFIDENCE).any()) for f in found])
    burning = np.array([len(s.boxes) > 0 for s in samples])
    return {
        "mAP50": round(float(precisions.mean()), 3),
        **{CLASSES[c]: round(float(p[0]), 3) for c, p in zip(present, precisions, strict=True)},
        "burning_found": f"{flagged[burning].sum()} of {burning.sum()}",
        "empty_flagged": f"{flagged[~burning].sum()} of {(~burning).sum()}",
    }
