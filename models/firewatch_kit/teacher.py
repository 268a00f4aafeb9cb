"""Describes each training picture with DINOv2, for the network to copy.

A box says little about a picture. Copying a model that already tells cloud from smoke and a lamp
from a flame teaches something at every cell. The teacher runs once a picture and is not exported.
"""

import hashlib
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from .dataset import Sample
from .scene import Scene

SIDE = 196
BATCH = 8
IMAGENET_MEAN, IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
STRIDE = 16
"""Of the grid on which scenes are described."""


class Teacher:
    def __init__(self, name: str, samples: list[Sample], folder: Path, device: str) -> None:
        """`folder` keeps a grid of features for each picture, named by the picture's hash."""
        folder = folder / name.strip("/.").replace("/", "--")
        folder.mkdir(parents=True, exist_ok=True)
        self.files = {
            s: folder / f"{hashlib.sha256(s.path.read_bytes()).hexdigest()[:32]}.npy"
            for s in samples
        }
        if waiting := [sample for sample in samples if not self.files[sample].exists()]:
            self.describe(name, waiting, device)
        some = torch.cat([self.grid(s).flatten(0, 1) for s in samples[:: 1 + len(samples) // 300]])
        self.spread, self.mean = torch.std_mean(some, 0)

    @torch.no_grad()
    def describe(self, name: str, samples: list[Sample], device: str) -> None:
        try:
            from transformers import AutoModel
        except ImportError:
            raise ValueError("--teacher needs the kit's extra: firewatch-kit[teacher]") from None

        model = AutoModel.from_pretrained(name).to(device).eval()
        if model.config.model_type != "dinov2":
            raise ValueError(f"{name} is no DINOv2 model; try facebook/dinov2-small")
        cells = SIDE // model.config.patch_size
        for first in tqdm(range(0, len(samples), BATCH), "teacher"):
            batch, size = samples[first : first + BATCH], (SIDE, SIDE)
            pixels = [cv2.resize(s.picture(), size, interpolation=cv2.INTER_AREA) for s in batch]
            inputs = (np.stack(pixels) / 255 - IMAGENET_MEAN) / IMAGENET_SPREAD
            tokens = model(torch.from_numpy(inputs).float().permute(0, 3, 1, 2).to(device))[0]
            grids = tokens[:, 1:].unflatten(1, (cells, cells)).half().cpu().numpy()
            for sample, grid in zip(batch, grids, strict=True):
                partial = self.files[sample].with_name("partial.npy")
                np.save(partial, grid)
                partial.replace(self.files[sample])

    def grid(self, sample: Sample) -> Tensor:
        return torch.from_numpy(np.load(self.files[sample])).float()

    def lesson(self, scene: Scene) -> Tensor:
        """Standardised features, channels × rows × columns; zero where nothing is known."""
        rows, columns = (side // STRIDE for side in scene.pixels.shape[:2])
        lesson = torch.zeros(len(self.mean), rows, columns)
        indices = torch.meshgrid(torch.arange(columns), torch.arange(rows), indexing="xy")
        centres = (torch.stack(indices, 2) + 0.5) * STRIDE
        for placement in [] if scene.drawn_on else scene.placements:
            ys, xs = placement.on_grid(STRIDE)
            start, end = torch.tensor(placement.whole).split(2)
            within = 2 * (centres[ys, xs] - start) / (end - start) - 1
            grid = ((self.grid(placement.sample) - self.mean) / self.spread).permute(2, 0, 1)
            lesson[:, ys, xs] = functional.grid_sample(
                grid[None], within[None], padding_mode="border", align_corners=False
            )[0]
        return lesson
