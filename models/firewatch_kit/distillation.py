"""Teaches the detector to predict DINOv2's features, besides boxes.

A box says little about a picture, while DINOv2's features tell cloud from smoke and a lamp from a
flame at every cell. The teacher sees each scene before the camera effects and the detector sees it
after them, so the detector learns that a white or grey flame is the same thing as an orange one.
Nothing here is exported.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .dinov2 import Dinov2

STRIDE = 16
"""The teacher describes each square of this many pixels."""
SCENES_SHARE = 0.5
"""The teacher costs more than the detector, so it describes only this share of each batch."""


class Teacher:
    def __init__(self, name: str, images: Tensor) -> None:
        """`images` are typical scenes on the training device, by which features are scaled."""
        self.encoder = Dinov2(name, images.device)
        self.spread, self.mean = torch.std_mean(self.features(images), (0, 2, 3), keepdim=True)

    def features(self, images: Tensor) -> Tensor:
        """Pictures × channels × rows × columns."""
        grid = [side // STRIDE for side in images.shape[2:]]
        size = [cells * self.encoder.model.config.patch_size for cells in grid]
        (tokens,) = self.encoder(functional.interpolate(images, size, mode="bilinear"))
        return tokens[:, 1:].unflatten(1, grid).permute(0, 3, 1, 2)

    def targets(self, images: Tensor) -> Tensor:
        return (self.features(images) - self.mean) / self.spread


class DistillationLoss(nn.Module):
    """Predicts the teacher's features linearly from the two maps that the neck upsamples."""

    def __init__(self, model: nn.Module, teacher: Teacher) -> None:
        super().__init__()
        self.teacher = teacher
        self.maps: dict[nn.Module, Tensor] = {}
        for layer in model.modules():
            if isinstance(layer, nn.Upsample):
                layer.register_forward_pre_hook(self.keep)
        with torch.no_grad():
            model.eval()(torch.zeros(1, 3, 64, 64, device=next(model.parameters()).device))
        width = teacher.mean.shape[1]
        self.readers = nn.ModuleList(nn.Conv2d(x.shape[1], width, 1) for x in self.maps.values())
        # Zero at first, because the gradients of a random projection would damage good features.
        for weight in self.parameters():
            nn.init.zeros_(weight)

    def keep(self, layer: nn.Module, inputs: tuple[Tensor]) -> None:
        self.maps[layer] = inputs[0]

    def forward(self, clean_images: Tensor) -> Tensor:
        """The mean squared error on the batch that the detector saw last."""
        count = round(SCENES_SHARE * len(clean_images))
        targets, errors = self.teacher.targets(clean_images[:count]), []
        for reader, features in zip(self.readers, self.maps.values(), strict=True):
            target = functional.avg_pool2d(targets, targets.shape[2] // features.shape[2])
            errors.append(functional.mse_loss(reader(features[:count]).float(), target))
        return torch.stack(errors).mean()
