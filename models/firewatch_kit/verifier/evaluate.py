"""Scores the detector and the verifier together, picture by picture."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from .. import CLASSES
from ..dataset import Sample
from ..lighting import Alteration
from ..predict import Detector
from .crops import cut_crops
from .encoder import Encoder
from .head import Head

CANDIDATES_PER_CLASS = 2
THRESHOLDS = (0, 0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95)
"""At 0 every candidate passes, so that line shows the detector alone."""


@torch.no_grad()
def best_scores(picture: np.ndarray, found: Tensor, encoder: Encoder, head: Head) -> list[float]:
    """For each class, the verifier's best score among the most confident boxes, or -1."""
    images = torch.from_numpy(picture).permute(2, 0, 1)[None] / 255
    size, best = torch.tensor(picture.shape[1::-1]).tile(2), []
    for index in range(len(CLASSES)):
        boxes = found[found[:, 5] == index][:CANDIDATES_PER_CLASS, :4] * size
        if len(boxes):
            features = encoder(*cut_crops(images, torch.zeros(len(boxes)), boxes))
            best.append(head(features)[:, index].sigmoid().max().item())
        else:
            best.append(-1)
    return best


def score_verifier(
    samples: list[Sample],
    alter: Alteration,
    detector: Detector,
    confidence: float,
    encoder: Encoder,
    head: Head,
) -> Iterator[dict[str, float | str]]:
    """For each threshold and class: how many pictures with the class have a candidate that passes,
    and how many empty pictures do."""
    rows = []
    for sample in samples:
        picture = alter(sample.picture())
        found = detector.detect(picture)
        rows.append(best_scores(picture, found[found[:, 4] >= confidence], encoder, head))
    scores, is_empty = np.array(rows), [sample.empty for sample in samples]
    for threshold in THRESHOLDS:
        line: dict[str, float | str] = {"threshold": threshold}
        for index, name in enumerate(CLASSES):
            shows = [index in sample.boxes[:, 0] for sample in samples]
            for key, chosen in ((f"{name}_found", shows), (f"empty_flagged_as_{name}", is_empty)):
                line[key] = f"{(scores[chosen, index] >= threshold).sum()} of {sum(chosen)}"
        yield line
