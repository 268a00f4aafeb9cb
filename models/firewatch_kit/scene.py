"""A training picture, and where each part of it came from."""

from dataclasses import dataclass, field

import numpy as np

from .dataset import Sample

Cell = tuple[int, int, int, int]
"""Left, top, right and bottom, in the scene's pixels."""


@dataclass(frozen=True)
class Placement:
    sample: Sample
    whole: Cell
    """Where the picture's edges would lie, had it not been cut. Mirrored, left is past right."""
    shown: Cell

    def on_grid(self, stride: int) -> tuple[slice, slice]:
        """The rows and columns of a feature map whose centres show this picture."""
        left, top, right, bottom = ((edge + stride // 2 - 1) // stride for edge in self.shown)
        return slice(top, bottom), slice(left, right)


@dataclass
class Scene:
    pixels: np.ndarray
    boxes: np.ndarray = field(default_factory=lambda: np.zeros((0, 5), np.float32))
    """Rows of class, left, top, right, bottom, in pixels."""
    placements: list[Placement] = field(default_factory=list)
    drawn_on: bool = False
    """Fire or smoke was added, so the placements no longer say what the scene holds."""

    def add_boxes(self, boxes: np.ndarray) -> None:
        """Leaves out those too small to see."""
        self.boxes = np.vstack([self.boxes, boxes[(boxes[:, 3:] - boxes[:, 1:3]).min(1) > 3]])
