"""Makes the examples that the head is fitted on: features of labelled crops from camera scenes."""

import logging
from contextlib import closing
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from .. import CLASSES, camera
from ..batches import Batch, Batches, as_input, stream
from ..compose import Composer
from ..dataset import Sample
from . import candidates
from .crops import cut_crops
from .encoder import Encoder

log = logging.getLogger(__name__)

SCENES_PER_BATCH = {"cpu": 8, "cuda": 96}
MOSAIC_SHARE = 0.2
"""Less than for the detector, because a crop should seldom show a seam between two pictures."""


@dataclass(frozen=True)
class Examples:
    features: Tensor
    labels: Tensor
    """Examples × classes: 1, 0 or `candidates.UNKNOWN`."""

    def counts(self) -> dict[str, int]:
        return {"crops": len(self.labels)} | {
            f"{prefix}{name}": int((self.labels[:, index] == value).sum())
            for index, name in enumerate(CLASSES)
            for prefix, value in (("", 1), ("not_", 0))
        }


@torch.no_grad()
def examples_in(batch: Batch, detector: nn.Module, encoder: Encoder) -> Examples:
    images = camera.simulate(as_input(batch), batch["in_fire_box"])
    raw = detector(images)[0]
    scenes, boxes = candidates.propose(images, raw, batch)
    seen = candidates.seen_scores(raw, scenes, boxes)
    labels = candidates.label(scenes, boxes, seen, batch)
    is_useful = candidates.worth_encoding(scenes, boxes, seen, labels)
    features = encoder(*cut_crops(images, scenes[is_useful], boxes[is_useful]))
    return Examples(features.half(), labels[is_useful])


def make_examples(
    samples: list[Sample], side: int, detector: nn.Module, encoder: Encoder, count: int
) -> Examples:
    """At least `count` examples, on the detector's device."""
    torch.manual_seed(0)
    device = next(detector.parameters()).device
    batches = Batches(Composer(samples, MOSAIC_SHARE), side, SCENES_PER_BATCH[device.type])
    parts, made = [], 0
    with closing(stream(batches, 0, device)) as source:
        while made < count:
            parts.append(examples_in(next(source), detector, encoder))
            before, made = made, made + len(parts[-1].labels)
            if 10 * made // count > 10 * before // count:
                log.info("%d of %d crops", min(made, count), count)
    return Examples(torch.cat([p.features for p in parts]), torch.cat([p.labels for p in parts]))
