"""Builds AIFIRepBN-YOLOv8n, and reads and writes its weights."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional
from ultralytics.nn.modules import Conv
from ultralytics.nn.tasks import DetectionModel

from . import CLASSES
from .aifi import AIFIRepBN

BLOCK = 10
"""Index of the attention block, straight after SPPF."""


class Morph(nn.Module):
    """SiLU turning into ReLU, so that weights trained with the first survive the change."""

    def __init__(self, relu_share: float) -> None:
        super().__init__()
        self.relu_share = relu_share

    def forward(self, x: Tensor) -> Tensor:
        return functional.silu(x).lerp(functional.relu(x), self.relu_share)


def set_activation(model: nn.Module, relu_share: float) -> None:
    """ReLU is the goal: INT8 runtimes merge it into the convolution, and can't merge SiLU."""
    for module in model.modules():
        if isinstance(module, Conv) and not isinstance(module.act, nn.Identity):
            module.act = nn.ReLU(inplace=True) if relu_share >= 1 else Morph(relu_share)


def stock() -> DetectionModel:
    return DetectionModel("yolov8n.yaml", nc=len(CLASSES), verbose=False)


def insert_block(model: DetectionModel) -> DetectionModel:
    """Puts the block after SPPF, and points everything that read SPPF or later one layer on."""

    def moved(index: int) -> int:
        return index + 1 if index >= BLOCK - 1 else index

    layers = list(model.model)
    for layer in layers[BLOCK:]:
        layer.i += 1
        layer.f = moved(layer.f) if isinstance(layer.f, int) else [moved(f) for f in layer.f]
    block = AIFIRepBN(layers[BLOCK - 1].cv2.conv.out_channels)
    vars(block).update(i=BLOCK, f=-1, type=AIFIRepBN.__name__)
    model.model = nn.Sequential(*layers[:BLOCK], block, *layers[BLOCK:])
    model.save = [moved(index) for index in model.save]
    return model


def build() -> DetectionModel:
    model = insert_block(stock())
    set_activation(model, 1)
    return model


def is_stock(path: Path) -> bool:
    return f"model.{BLOCK}.query.weight" not in load_file(path)


def load(path: Path) -> DetectionModel:
    model = build()
    model.load_state_dict(load_file(path))
    return model.eval()


@torch.no_grad()
def adopt_stock(path: Path, pictures: Tensor) -> DetectionModel:
    """A stock YOLOv8n's weights, plus a block that changes little on `pictures`."""
    model = stock().eval()
    model.load_state_dict(load_file(path))
    features = model.model[:BLOCK](pictures)
    insert_block(model).model[BLOCK].match_scale(features)
    return model


def bypass_block(model: DetectionModel) -> DetectionModel:
    skip = nn.Identity()
    vars(skip).update(i=BLOCK, f=-1)
    model.model[BLOCK] = skip
    return model


def save(model: DetectionModel, path: Path, notes: dict[str, str]) -> None:
    weights = {name: value.cpu().contiguous() for name, value in model.state_dict().items()}
    save_file(weights, path, notes)
