"""Cuts out the square around a candidate box that the encoder sees, as the daemon does."""

import torch
from torch import Tensor
from torchvision.ops import roi_align

from .encoder_graph import SIDE

CONTEXT = 1.5
"""A crop's side, in longer sides of its box."""
LEAST_SHARE = 1 / 6
"""The least side of a crop, as a share of the picture's longer side."""


def squares_around(boxes: Tensor, width: int, height: int) -> Tensor:
    """Boxes and squares are left, top, right and bottom in pixels, on the last axis."""
    low, high = boxes[..., :2], boxes[..., 2:]
    side = CONTEXT * (high - low).amax(-1, keepdim=True)
    side = side.clamp(min=LEAST_SHARE * max(width, height)).clamp(max=min(width, height))
    corner = ((low + high - side) / 2).clamp(min=0)
    corner = corner.minimum(boxes.new_tensor([width, height]) - side)
    return torch.cat([corner, corner + side], -1)


def cut_crops(images: Tensor, image_index: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """The encoder's two inputs for each box: the crop, and the box in fractions of the crop."""
    squares = squares_around(boxes, images.shape[3], images.shape[2])
    regions = torch.cat([image_index[:, None].to(squares), squares], 1)
    corner, side = squares[:, :2].tile(2), squares[:, 2:3] - squares[:, :1]
    return roi_align(images, regions, SIDE, aligned=True), ((boxes - corner) / side).clamp(0, 1)
