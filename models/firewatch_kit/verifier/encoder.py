"""Turns crops into features, with the daemon's ONNX graph or, for a GPU, with PyTorch."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..dinov2 import Dinov2
from ..predict import open_session
from .encoder_graph import GRID, LEAST_OVERLAP, PATCH, POOLED_DEPTHS

Encoder = Callable[[Tensor, Tensor], Tensor]
"""From crops and their boxes to one row of features for each crop."""


def load_encoder(name: str, device: str) -> Encoder:
    """`name` is a .onnx file, or DINOv2's folder or name on the Hugging Face hub."""
    if name.endswith(".onnx"):
        return from_graph(Path(name))
    return from_network(Dinov2(name, torch.device(device)))


def from_graph(path: Path) -> Encoder:
    session = open_session(path)
    if [value.name for value in session.get_inputs()] != ["crop", "box"]:
        raise ValueError(f"{path} is not the verifier's encoder; deploy/fetch-encoder writes one")

    def encode(crops: Tensor, boxes: Tensor) -> Tensor:
        pairs = zip(crops[:, None].cpu().numpy(), boxes[:, None].cpu().numpy(), strict=True)
        rows = [session.run(None, {"crop": crop, "box": box})[0] for crop, box in pairs]
        return torch.from_numpy(np.concatenate(rows)).to(crops.device)

    return encode


def from_network(network: Dinov2) -> Encoder:
    def encode(crops: Tensor, boxes: Tensor) -> Tensor:
        weights, parts = patch_weights(boxes)[:, None], []
        scaled = functional.interpolate(crops, PATCH * GRID, mode="bilinear")
        for tokens in network(scaled.to(network.mean.device), POOLED_DEPTHS):
            parts += [tokens[:, 0], (weights.to(tokens.device) @ tokens[:, 1:])[:, 0]]
        return torch.cat(parts, 1)

    return encode


def patch_weights(boxes: Tensor) -> Tensor:
    """Boxes × patches: the share of each box's area that lies in each patch."""
    edges = torch.linspace(0, 1, GRID + 1, device=boxes.device)
    overlap = boxes[:, 2:, None].minimum(edges[1:]) - boxes[:, :2, None].maximum(edges[:-1])
    across, down = overlap.clamp(min=LEAST_OVERLAP).unbind(1)
    areas = (down[:, :, None] * across[:, None]).flatten(1)
    return areas / areas.sum(1, keepdim=True)
