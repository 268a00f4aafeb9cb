"""A training picture, and where each part of it came from."""

from dataclasses import dataclass, field

import numpy as np

from .dataset import Sample

Rect = tuple[int, int, int, int]
"""Left, top, right and bottom, in the scene's pixels."""


@dataclass(frozen=True)
class Placement:
    sample: Sample
    shown: Rect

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
        """Leaves out boxes that are too small to see."""
        self.boxes = np.vstack([self.boxes, boxes[(boxes[:, 3:] - boxes[:, 1:3]).min(1) > 2.5]])

    def add_drawn(self, class_index: int, box: Rect) -> None:
        self.add_boxes(np.array([[class_index, *box]], np.float32))
        self.drawn_on = True
