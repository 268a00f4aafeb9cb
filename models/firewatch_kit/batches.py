"""An endless stream of scenes, as the tensors that a training step needs."""

import itertools
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info
from ultralytics.utils.ops import xyxy2xywh

from . import CLASSES, SMOKE, STRIDES, schedule
from .compose import Composer
from .scene import Scene
from .teacher import Teacher

Batch = dict[str, Tensor]
"""Ultralytics' `batch_idx`, `cls` and `bboxes`, and:
- `pixels`: bytes, scenes × height × width × 3
- `known`: for each scene, anchor and class, whether the labels are complete there
- `empty_row`: for each scene and anchor, the composer's row for the empty picture there, or -1
- `lessons`: the teacher's features, if there is a teacher
"""


class Batches(IterableDataset[Batch]):
    def __init__(self, composer: Composer, teacher: Teacher | None, side: int, size: int) -> None:
        self.composer, self.teacher, self.side, self.size = composer, teacher, side, size
        self.progress = torch.zeros(()).share_memory_()
        """Set by the trainer, and read by each worker."""
        self.first_step = 0

    def __iter__(self) -> Iterator[Batch]:
        worker = get_worker_info()
        first, stride = (worker.id, worker.num_workers) if worker else (0, 1)
        return map(self.batch, itertools.count(self.first_step + first, stride))

    def batch(self, step: int) -> Batch:
        self.composer.random.seed(step)
        width, height = schedule.canvas(self.progress.item(), step, self.side)
        scenes = [self.composer.scene(width, height) for _ in range(self.size)]
        boxes = torch.from_numpy(np.vstack([scene.boxes for scene in scenes])).float()
        counts = torch.tensor([len(scene.boxes) for scene in scenes])
        known, empty_row = map(torch.stack, zip(*map(self.anchors, scenes), strict=True))
        batch = {
            "pixels": torch.from_numpy(np.stack([scene.pixels for scene in scenes])),
            "batch_idx": torch.arange(self.size).repeat_interleave(counts).float(),
            "cls": boxes[:, 0],
            "bboxes": xyxy2xywh(boxes[:, 1:] / torch.tensor([width, height, width, height])),
            "known": known,
            "empty_row": empty_row,
        }
        if self.teacher:
            batch["lessons"] = torch.stack([self.teacher.lesson(scene) for scene in scenes])
        return batch

    def anchors(self, scene: Scene) -> tuple[Tensor, Tensor]:
        knowns, rows = [], []
        for stride in STRIDES:
            shape = [side // stride for side in scene.pixels.shape[:2]]
            known, row = torch.ones(*shape, len(CLASSES)), torch.full(shape, -1)
            for placement in [] if scene.drawn_on else scene.placements:
                ys, xs = placement.on_grid(stride)
                known[ys, xs, SMOKE] = placement.sample.smoke_labelled
                row[ys, xs] = self.composer.row_of.get(placement.sample, -1)
            knowns.append(known.flatten(0, 1))
            rows.append(row.flatten())
        return torch.cat(knowns), torch.cat(rows)


def as_input(batch: Batch) -> Tensor:
    return batch["pixels"].permute(0, 3, 1, 2) / 255
