"""The convolutional block attention module (CBAM), which weighs channels and then positions."""

import torch
from torch import Tensor, nn

REDUCTION = 16


class CBAM(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = max(8, channels // REDUCTION)
        self.squeeze = nn.Conv2d(channels, hidden, 1)
        self.excite = nn.Conv2d(hidden, channels, 1, bias=False)
        self.spatial = nn.Conv2d(2, 1, 7, padding=3, bias=False)
        # With each sigmoid doubled, the block starts as the identity.
        for last in (self.excite, self.spatial):
            nn.init.zeros_(last.weight)

    def forward(self, x: Tensor) -> Tensor:
        mean, peak = (self.squeeze(y).relu() for y in (x.mean((2, 3), True), x.amax((2, 3), True)))
        x = x * (2 * self.excite(mean + peak).sigmoid())
        return x * (2 * self.spatial(torch.cat([x.mean(1, True), x.amax(1, True)], 1)).sigmoid())
