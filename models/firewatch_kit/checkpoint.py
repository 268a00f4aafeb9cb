"""Reads and writes weights: ours, and Ultralytics' own as a place to start from."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor
from ultralytics.nn.tasks import DetectionModel, torch_safe_load

from . import network
from .aifi import AIFIRepBN
from .network import Design

STOCK_SIDE = 640
"""The input's long side, where a file does not state one."""
STEM_KERNELS = dict(zip((3, 6), network.FAMILIES, strict=True))
STEM_WIDTHS = dict(zip((16, 32, 48, 64, 80), network.SCALES, strict=True))


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    weights: dict[str, Tensor]
    metadata: dict[str, str]

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        if not path.is_file():
            raise ValueError(f"{path} does not exist")
        if path.suffix == ".pt":
            return cls(path, read_ultralytics(path), {})
        try:
            with safe_open(path, "pt") as file:
                return cls(path, load_file(path), file.metadata() or {})
        except SafetensorError as error:
            raise ValueError(f"{path} is not a .safetensors or .pt checkpoint: {error}") from None

    @property
    def is_from_kit(self) -> bool:
        """Whether this kit trained the weights. If so they expect ReLU, and otherwise SiLU."""
        return "run" in self.metadata

    @property
    def side(self) -> int:
        return int(self.metadata.get("side", STOCK_SIDE))

    @property
    def design(self) -> Design:
        try:
            width, _, kernel, _ = self.weights["model.0.conv.weight"].shape
            plain = not any(".query." in name or ".cbam." in name for name in self.weights)
            return Design(STEM_KERNELS[kernel], STEM_WIDTHS[width], plain)
        except KeyError:
            raise ValueError(f"{self.path} holds neither a YOLOv8 nor a YOLOv5") from None

    def load_into(self, model: DetectionModel, other_classes: bool = False) -> DetectionModel:
        """Loads the weights into `model`. With `other_classes`, as for COCO weights, `model` keeps
        those of its own class layers whose shape differs."""
        weights, scores = dict(self.weights), f"model.{len(model.model) - 1}.cv3."
        if other_classes:
            for name, own in model.state_dict().items():
                if name.startswith(scores) and weights.get(name, own).shape != own.shape:
                    weights[name] = own
        try:
            model.load_state_dict(weights)
        except RuntimeError:
            raise ValueError(f"{self.path} does not hold the layers of {self.design}") from None
        return model.eval()

    def model(self) -> DetectionModel:
        """The network as it was trained."""
        return self.load_into(
            network.build(self.design) if self.is_from_kit else network.stock(self.design)
        )

    @torch.no_grad()
    def extended_to(self, design: Design, pictures: Tensor) -> DetectionModel:
        """These weights in `design`, with any new blocks set to change little on `pictures`."""
        if self.design == design and self.is_from_kit:
            return self.model()
        if self.design != replace(design, plain=True):
            raise ValueError(f"{self.path} holds {self.design}, which can't start {design}")
        model = self.load_into(network.stock(design), other_classes=True)
        network.set_activation(model, float(self.is_from_kit))
        block = network.add_blocks(model, design).model[network.BLOCK]
        if isinstance(block, AIFIRepBN):
            block.pass_through(model.model[: network.BLOCK](pictures))
        return model


def read_ultralytics(path: Path) -> dict[str, Tensor]:
    try:
        stored = torch_safe_load(str(path), safe_only=True)[0]
        return (stored.get("ema") or stored["model"]).float().state_dict()
    except Exception as error:  # Unpickling can raise anything.
        raise ValueError(f"{path} is not an Ultralytics checkpoint: {error}") from None


def save(model: DetectionModel, path: Path, side: int, run: dict[str, float]) -> None:
    weights = {name: value.cpu().contiguous() for name, value in model.state_dict().items()}
    save_file(weights, path, {"side": str(side), "run": json.dumps(run)})
