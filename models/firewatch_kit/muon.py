"""Muon for convolutions in float32. PyTorch's own takes only matrices, and needs fast bfloat16."""

from typing import Any

import torch
from torch import Tensor, nn

QUINTIC = (3.4445, -4.7750, 2.0315)
"""Newton-Schulz coefficients, from Keller Jordan's description of Muon."""


def orthogonalise(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    first, third, fifth = QUINTIC
    matrix = nn.functional.normalize(matrix, dim=(0, 1))
    for _ in range(5):
        square = matrix @ matrix.T
        higher = torch.addmm(square, square, square, beta=third, alpha=fifth)
        matrix = torch.addmm(matrix, higher, matrix, beta=first)
    return matrix


class Muon(torch.optim.Optimizer):
    def __init__(self, weights: list[nn.Parameter], weight_decay: float) -> None:
        super().__init__(weights, {"lr": 0.0, "momentum": 0.95, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
                velocity.mul_(group["momentum"]).add_(weight.grad)
                ahead = weight.grad.add(velocity, alpha=group["momentum"]).flatten(1)
                # Sized like an AdamW step, so that one learning rate serves both optimisers.
                size = 0.2 * max(ahead.shape) ** 0.5
                change = size * orthogonalise(ahead).reshape(weight.shape)
                weight.sub_(change + group["weight_decay"] * weight, alpha=group["lr"])
