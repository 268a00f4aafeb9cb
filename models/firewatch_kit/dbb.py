"""The diverse branch block: four branches in training, one convolution at inference."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from ultralytics.nn.modules import Conv

Affine = tuple[Tensor, Tensor]
"""A convolution's kernel and bias."""


def scale_and_shift(norm: nn.BatchNorm2d) -> Affine:
    assert norm.running_mean is not None
    assert norm.running_var is not None
    scale = norm.weight / (norm.running_var + norm.eps).sqrt()
    return scale, norm.bias - scale * norm.running_mean


def absorb(norm: nn.BatchNorm2d, kernel: Tensor, bias: Tensor | float = 0) -> Affine:
    scale, shift = scale_and_shift(norm)
    return kernel * scale[:, None, None, None], bias * scale + shift


class TwoStep(nn.Module):
    """A 1×1 convolution, then a K×K convolution or average, each with batch norm."""

    def __init__(self, channels: int, size: int, pool: bool) -> None:
        super().__init__()
        self.size = size
        self.first = nn.Conv2d(channels, channels, 1, bias=False)
        self.second = (
            nn.AvgPool2d(size, 1) if pool else nn.Conv2d(channels, channels, size, bias=False)
        )
        self.first_norm, self.norm = nn.BatchNorm2d(channels), nn.BatchNorm2d(channels)
        if not pool:
            nn.init.dirac_(self.first.weight)

    def forward(self, x: Tensor) -> Tensor:
        # The merged convolution pads the input, so this does too. Padding between the steps would
        # put zeros where the first norm's shift belongs, and the borders would differ.
        padded = functional.pad(x, [self.size // 2] * 4)
        return self.norm(self.second(self.first_norm(self.first(padded))))

    def merged(self) -> Affine:
        first, shift = absorb(self.first_norm, self.first.weight)
        if isinstance(self.second, nn.Conv2d):
            second: Tensor = self.second.weight
        else:
            second = torch.eye(len(first)).to(first)[..., None, None] / self.size**2
            second = second.expand(-1, -1, self.size, self.size)
        kernel = torch.einsum("omhw,mi->oihw", second, first[..., 0, 0])
        return absorb(self.norm, kernel, second.sum((2, 3)) @ shift)


class DiverseBranch(nn.Module):
    """Replaces a K×K `Conv` of equal widths, which becomes the first branch."""

    def __init__(self, plain: Conv) -> None:
        super().__init__()
        channels, self.size = plain.conv.out_channels, plain.conv.kernel_size[0]
        self.conv, self.bn, self.act = plain.conv, plain.bn, plain.act
        self.point = nn.Conv2d(channels, channels, 1, bias=False)
        self.point_norm = nn.BatchNorm2d(channels)
        self.deep, self.pooled = (TwoStep(channels, self.size, pool) for pool in (False, True))
        # The new branches start at zero, so that loaded features pass through unchanged.
        for norm in (self.point_norm, self.deep.norm, self.pooled.norm):
            nn.init.zeros_(norm.weight)

    def forward(self, x: Tensor) -> Tensor:
        direct = self.bn(self.conv(x)) + self.point_norm(self.point(x))
        return self.act(direct + self.deep(x) + self.pooled(x))

    @torch.no_grad()
    def folded(self) -> nn.Module:
        """The same function at inference, borders included."""
        kernels, biases = zip(
            absorb(self.bn, self.conv.weight),
            absorb(self.point_norm, functional.pad(self.point.weight, [self.size // 2] * 4)),
            self.deep.merged(),
            self.pooled.merged(),
            strict=True,
        )
        channels = len(biases[0])
        merged = nn.Conv2d(channels, channels, self.size, padding=self.size // 2)
        merged.weight, merged.bias = (
            nn.Parameter(torch.stack(p).sum(0)) for p in (kernels, biases)
        )
        return nn.Sequential(merged, self.act)
