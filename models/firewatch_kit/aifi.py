"""The AIFIRepBN block: one global attention layer whose norms fold into plain layer norms."""

import torch
from torch import Tensor, nn
from torch.nn import functional

WIDTH = 256
HEADS = 8
TEMPERATURE = 10_000.0


class RepBN(nn.Module):
    """LN(x) + η·BN(x). η is a learned scalar times `gate`, which training lowers from 1 to 0."""

    gate: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.ln = nn.LayerNorm(width)
        self.bn = nn.BatchNorm1d(width)
        self.strength = nn.Parameter(torch.zeros(()))
        self.register_buffer("gate", torch.ones(()))

    @property
    def eta(self) -> Tensor:
        return self.strength * self.gate

    def forward(self, x: Tensor) -> Tensor:
        return self.ln(x) + self.eta * self.bn(x.flatten(0, 1)).view_as(x)

    @torch.no_grad()
    def folded(self) -> nn.Module:
        """The same function at inference, with no batch norm."""
        assert self.bn.running_mean is not None
        assert self.bn.running_var is not None
        slope = self.bn.weight / (self.bn.running_var + self.bn.eps).sqrt()
        ln = nn.LayerNorm(len(slope), eps=self.ln.eps)
        ln.weight.copy_(self.ln.weight)
        ln.bias.copy_(self.ln.bias + self.eta * (self.bn.bias - slope * self.bn.running_mean))
        return ln if self.eta == 0 else SkipNorm(ln, self.eta * slope)


class SkipNorm(nn.Module):
    """LN(x) + slope·x. Folding the slope into the layer before would also change LN's input."""

    def __init__(self, ln: nn.LayerNorm, slope: Tensor) -> None:
        super().__init__()
        self.ln = ln
        self.slope = nn.Parameter(slope)

    def forward(self, x: Tensor) -> Tensor:
        return self.ln(x) + self.slope * x


def position_code(grid: Tensor) -> Tensor:
    """Sines and cosines of x and y, each axis scaled to -1..1; one row a cell of `grid`."""
    # Counted from the tensor, not from Python integers, so that an exported graph takes any shape.
    ones = torch.ones_like(grid[0, 0], dtype=torch.float32)
    count = WIDTH // 4
    frequencies = TEMPERATURE ** -(torch.arange(count, device=grid.device) / count)
    parts = []
    for axis in (1, 0):
        last = (ones.sum(axis, keepdim=True) - 1).clamp(min=1)
        angle = (2 * (ones.cumsum(axis) - 1) / last - 1).reshape(-1, 1) * frequencies
        parts += [angle.sin(), angle.cos()]
    return torch.cat(parts, 1).to(grid.dtype)


class AIFIRepBN(nn.Module):
    """A post-norm encoder layer over the cells of one feature map."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        same = channels == WIDTH
        self.enter = nn.Identity() if same else nn.Conv2d(channels, WIDTH, 1)
        self.leave = nn.Identity() if same else nn.Conv2d(WIDTH, channels, 1)
        self.query, self.key, self.value, self.mix = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.expand = nn.Linear(WIDTH, 2 * WIDTH)
        self.shrink = nn.Linear(2 * WIDTH, WIDTH)
        self.norm1: nn.Module = RepBN(WIDTH)
        self.norm2: nn.Module = RepBN(WIDTH)
        # Both residual branches start at zero, so that loaded features pass through unchanged.
        for branch in (self.mix, self.shrink):
            nn.init.zeros_(branch.weight)
            nn.init.zeros_(branch.bias)

    def forward(self, features: Tensor) -> Tensor:
        grid = self.enter(features)
        x = grid.flatten(2).transpose(1, 2)
        x = self.norm1(x + self.attend(x + position_code(grid), x))
        x = self.norm2(x + self.shrink(functional.gelu(self.expand(x))))
        return self.leave(x.transpose(1, 2).reshape(grid.shape))

    def attend(self, placed: Tensor, x: Tensor) -> Tensor:
        def heads(tokens: Tensor) -> Tensor:
            return tokens.reshape(tokens.shape[0], -1, HEADS, WIDTH // HEADS).transpose(1, 2)

        query = heads(self.query(placed)) * (WIDTH // HEADS) ** -0.5
        weights = (query @ heads(self.key(placed)).transpose(2, 3)).softmax(-1)
        return self.mix((weights @ heads(self.value(x))).transpose(1, 2).flatten(2))

    @torch.no_grad()
    def pass_through(self, features: Tensor) -> None:
        """Sets the projections and the last norm so that `features` come out nearly unchanged."""
        assert isinstance(self.norm2, RepBN)
        if isinstance(self.enter, nn.Conv2d) and isinstance(self.leave, nn.Conv2d):
            cells = features.transpose(0, 1).flatten(1)
            main_axes = torch.linalg.eigh(cells @ cells.T).eigenvectors[:, -WIDTH:, None, None]
            for layer, kernel in ((self.enter, main_axes.transpose(0, 1)), (self.leave, main_axes)):
                layer.load_state_dict({"weight": kernel, "bias": torch.zeros(len(kernel))})
        grid = self.enter(features)
        self.norm2.ln.weight.fill_(grid.std(1).mean())
        self.norm2.ln.bias.fill_(grid.mean())
