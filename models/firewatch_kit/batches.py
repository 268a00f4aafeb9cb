"""An endless stream of scenes, as the tensors that a training step needs."""

import itertools
import os
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from ultralytics.utils.ops import xyxy2xywh

from . import CLASSES, FIRE, SMOKE, STRIDES, schedule
from .compose import Composer
from .scene import Scene

Batch = dict[str, Tensor]
"""Ultralytics' `batch_idx`, `cls` and `bboxes`, and:
- `pixels`: bytes, scenes × height × width × 3
- `in_fire_box`: scenes × 1 × rows × columns, true inside the fire boxes
- `known`: for each scene, anchor and class, whether the labels are complete there
- `empty_row`: for each scene and anchor, the composer's row for the empty picture there, or -1
- `drawn_on`: for each scene, whether it is an empty picture with fire or smoke added
"""

FIRE_MAP_STRIDE = 4
MAX_WORKERS = 14
REPLAY_BATCHES = 32


class Batches(Dataset[Batch]):
    """The batch for each step number."""

    def __init__(self, composer: Composer, side: int, size: int) -> None:
        self.composer, self.side, self.size = composer, side, size

    def __getitem__(self, step: int) -> Batch:
        self.composer.random.seed(step)
        width, height = schedule.canvas(step, self.side)
        scenes = [self.composer.scene(width, height) for _ in range(self.size)]
        boxes = torch.from_numpy(np.vstack([scene.boxes for scene in scenes])).float()
        counts = torch.tensor([len(scene.boxes) for scene in scenes])
        known, empty_row = map(np.stack, zip(*map(self.anchors, scenes), strict=True))
        return {
            "pixels": torch.from_numpy(np.stack([scene.pixels for scene in scenes])),
            "in_fire_box": torch.from_numpy(np.stack([fire_map(scene) for scene in scenes])),
            "batch_idx": torch.arange(self.size).repeat_interleave(counts).float(),
            "cls": boxes[:, 0].clone(),
            "bboxes": xyxy2xywh(boxes[:, 1:] / torch.tensor([width, height, width, height])),
            "known": torch.from_numpy(known),
            "empty_row": torch.from_numpy(empty_row),
            "drawn_on": torch.tensor([scene.drawn_on for scene in scenes]),
        }

    def anchors(self, scene: Scene) -> tuple[np.ndarray, np.ndarray]:
        """One scene's part of `known` and of `empty_row`."""
        knowns, rows = [], []
        for stride in STRIDES:
            shape = [side // stride for side in scene.pixels.shape[:2]]
            known, row = np.ones((*shape, len(CLASSES)), bool), np.full(shape, -1, np.int32)
            for placement in [] if scene.drawn_on else scene.placements:
                ys, xs = placement.on_grid(stride)
                known[ys, xs, SMOKE] = placement.sample.smoke_labelled
                row[ys, xs] = self.composer.row_of.get(placement.sample, -1)
            knowns.append(known.reshape(-1, len(CLASSES)))
            rows.append(row.ravel())
        return np.concatenate(knowns), np.concatenate(rows)


def fire_map(scene: Scene) -> np.ndarray:
    """True inside the fire boxes and one cell beyond, because flames often cross their boxes."""
    inside = np.zeros([1, *(side // FIRE_MAP_STRIDE for side in scene.pixels.shape[:2])], bool)
    cells = scene.boxes[scene.boxes[:, 0] == FIRE, 1:] // FIRE_MAP_STRIDE + (-1, -1, 2, 2)
    for left, top, right, bottom in cells.clip(0).astype(int):
        inside[0, top:bottom, left:right] = True
    return inside


def as_input(batch: Batch) -> Tensor:
    return batch["pixels"].permute(0, 3, 1, 2) / 255


def stream(batches: Batches, first_step: int, device: torch.device) -> Generator[Batch, None, None]:
    """The batches from `first_step` on, on `device`."""
    steps = itertools.count(first_step)
    if device.type == "cpu":
        # Worker processes would only take cores from the network.
        yield from map(batches.__getitem__, steps)
        return
    # Each worker has one core, and OpenCV's thread pool does not survive a fork.
    cv2.setNumThreads(0)
    loader = DataLoader(
        batches,
        batch_size=None,
        sampler=steps,
        num_workers=min(MAX_WORKERS, os.cpu_count() or 1),
        multiprocessing_context="fork",  # Forked workers share the decoded pictures.
        pin_memory=True,
    )
    on_device = (
        {name: value.to(device, non_blocking=True) for name, value in batch.items()}
        for batch in loader
    )
    yield from replay_while_waiting(on_device)


def replay_while_waiting(source: Iterator[Batch]) -> Iterator[Batch]:
    """Gives a GPU a recent batch again while the CPUs make the next one. The camera effects come
    later, so they differ each time."""
    recent: deque[Batch] = deque(maxlen=REPLAY_BATCHES)
    with ThreadPoolExecutor(1) as thread:
        recent.append(next(source))
        while True:
            coming = thread.submit(source.__next__)
            yield recent[-1]
            while len(recent) == REPLAY_BATCHES and not coming.done():
                yield recent[0]
                recent.rotate(-1)
            recent.append(coming.result())
