"""The ConvNeXt V2 block."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class ResponseNorm(nn.Module):
    """Scales each channel by its spatial L2 norm relative to the other channels'. Channels last."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(channels))
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, x: Tensor) -> Tensor:
        # The root of a mean, not of a sum: the ratio is the same, and it fits half precision.
        norms = (x.square().mean((1, 2), True) + 1e-6).sqrt()
        return x * (1 + self.weight * norms / norms.mean(3, True)) + self.bias


class ConvNeXtV2(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.depthwise = nn.Conv2d(channels, channels, 7, padding=3, groups=channels)
        self.norm = nn.LayerNorm(channels, eps=1e-6)
        self.expand = nn.Linear(channels, 4 * channels)
        self.response = ResponseNorm(4 * channels)
        self.shrink = nn.Linear(4 * channels, channels)
        # The branch starts at zero, so that loaded features pass through unchanged.
        for weight in self.shrink.parameters():
            nn.init.zeros_(weight)

    def forward(self, x: Tensor) -> Tensor:
        wide = functional.gelu(self.expand(self.norm(self.depthwise(x).permute(0, 2, 3, 1))))
        return x + self.shrink(self.response(wide)).permute(0, 3, 1, 2)
