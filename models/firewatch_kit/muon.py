"""The Muon optimiser for convolutions. PyTorch's own takes only matrices, one at a time."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

QUINTIC = (3.4445, -4.7750, 2.0315)
"""Newton-Schulz coefficients, from Keller Jordan's description of Muon."""


def orthogonalise(matrices: Tensor) -> Tensor:
    """Moves the singular values of each matrix in a stack towards 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    first, third, fifth = QUINTIC
    x = nn.functional.normalize(matrices, dim=(1, 2))
    x = x.bfloat16() if x.is_cuda and torch.cuda.is_bf16_supported() else x
    for _ in range(5):
        square = x @ x.mT
        higher = torch.baddbmm(square, square, square, beta=third, alpha=fifth)
        x = torch.baddbmm(x, higher, x, beta=first)
    return x.float()


class Muon(torch.optim.Optimizer):
    def __init__(self, weights: list[nn.Parameter], weight_decay: float) -> None:
        super().__init__(weights, {"lr": 0.0, "momentum": 0.95, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for weight in group["params"]:
                if "velocity" not in self.state[weight]:
                    self.state[weight]["velocity"] = torch.zeros_like(weight)
                by_shape[weight.shape].append(weight)
            weights = [weight for alike in by_shape.values() for weight in alike]
            velocities = [self.state[weight]["velocity"] for weight in weights]
            gradients = [weight.grad for weight in weights]
            torch._foreach_mul_(velocities, group["momentum"])
            torch._foreach_add_(velocities, gradients)
            torch._foreach_add_(gradients, velocities, alpha=group["momentum"])
            torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
            for shape, alike in by_shape.items():
                ahead = torch.stack([weight.grad for weight in alike]).flatten(2)
                # Sized like an AdamW step, so that one learning rate serves both optimisers.
                size = 0.2 * max(ahead.shape[1:]) ** 0.5
                changes = orthogonalise(ahead).reshape(-1, *shape).unbind()
                torch._foreach_sub_(alike, changes, alpha=size * group["lr"])
