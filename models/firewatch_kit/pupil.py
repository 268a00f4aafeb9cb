"""The loss by which the network copies the teacher."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Pupil(nn.Module):
    """Linear read-outs of the maps that the neck upsamples: those with the most context."""

    def __init__(self, model: nn.Module, width: int) -> None:
        super().__init__()
        self.maps: dict[nn.Module, Tensor] = {}
        for layer in model.modules():
            if isinstance(layer, nn.Upsample):
                layer.register_forward_pre_hook(self.keep)
        with torch.no_grad():
            model.eval()(torch.zeros(1, 3, 64, 64, device=next(model.parameters()).device))
        self.readers = nn.ModuleList(nn.Conv2d(x.shape[1], width, 1) for x in self.maps.values())
        # Silent at first: a random read-out would push good features about.
        for weight in self.parameters():
            nn.init.zeros_(weight)

    def keep(self, layer: nn.Module, inputs: tuple[Tensor]) -> None:
        self.maps[layer] = inputs[0]

    def forward(self, lessons: Tensor) -> Tensor:
        """The mean squared error on the batch that the network saw last."""
        known = (lessons[:, :1] != 0).float()
        errors = []
        for reader, features in zip(self.readers, self.maps.values(), strict=True):
            size = (features.shape[2], features.shape[3])
            target, weight = (functional.adaptive_avg_pool2d(x, size) for x in (lessons, known))
            errors.append(((reader(features.float()) - target).square() * (weight == 1)).mean())
        return torch.stack(errors).mean()
