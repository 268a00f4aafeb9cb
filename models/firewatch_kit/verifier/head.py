"""The verifier's head: a small network from the encoder's features to fire and smoke."""

from pathlib import Path

import onnx
import torch
from google.protobuf.message import DecodeError
from torch import Tensor, nn
from torch.nn import functional

from .. import CLASSES
from .candidates import UNKNOWN
from .encoder import Encoder
from .encoder_graph import SIDE, GraphBuilder
from .examples import Examples

HIDDEN = 256
BATCH = 512
EPOCHS = 20
LEAST_STEPS = 100
RATE, WEIGHT_DECAY = 1e-3, 0.1
REFIT_RATE = 1e-4
"""The learning rate from a fitted head, low so that the head keeps what it has learned."""
FEATURE_NOISE = 1.5
"""Noise on the features while fitting, in standard deviations. It keeps the head from memorising
pictures, and from minding the INT8 encoder's rounding."""


class Head(nn.Module):
    def __init__(self, features: int, hidden: int = HIDDEN) -> None:
        super().__init__()
        self.hidden, self.output = nn.Linear(features, hidden), nn.Linear(hidden, len(CLASSES))

    def forward(self, features: Tensor) -> Tensor:
        """Logits."""
        return self.output(functional.dropout(self.hidden(features).relu(), 0.3, self.training))

    @torch.no_grad()
    def absorb(self, scale: Tensor, shift: Tensor) -> None:
        """Afterwards the head gives for `x` what it gave for `x * scale + shift`."""
        self.hidden.bias.add_(self.hidden.weight @ shift)
        self.hidden.weight.mul_(scale)

    def check_fits(self, encoder: Encoder) -> None:
        given = encoder(torch.zeros(1, 3, SIDE, SIDE), torch.zeros(1, 4)).shape[1]
        if given != self.hidden.in_features:
            raise ValueError(
                f"the head takes {self.hidden.in_features} features, and the encoder gives "
                f"{given}; use the encoder that the head was fitted with"
            )

    def save(self, path: Path) -> None:
        op, weights = GraphBuilder(), [p.detach().cpu().numpy() for p in self.parameters()]
        hidden = op("Relu", op("Gemm", "features", *weights[:2], transB=1))
        op("Sigmoid", op("Gemm", hidden, *weights[2:], transB=1))
        graph = op.model({"features": [1, self.hidden.in_features]}, "scores", len(CLASSES))
        properties = {"names": str(dict(enumerate(CLASSES))), "license": "AGPL-3.0-only"}
        onnx.helper.set_model_props(graph, properties)
        onnx.save(graph, path)

    @classmethod
    def read(cls, path: Path) -> "Head":
        try:
            stored = onnx.load(path, "protobuf").graph.initializer
            weights = [torch.tensor(onnx.numpy_helper.to_array(tensor)) for tensor in stored]
            hidden, features = weights[0].shape
            head = cls(features, hidden)
            head.load_state_dict(dict(zip(head.state_dict(), weights, strict=True)))
        except (DecodeError, IndexError, RuntimeError, ValueError):
            raise ValueError(f"{path} is not a verifier's head from this kit") from None
        return head.eval()


def loss_weights(labels: Tensor) -> Tensor:
    """In each class, the examples with it weigh as much as those without it."""
    weights = [(labels == value) / (labels == value).sum(0).clamp(min=1) for value in (0, 1)]
    return (weights[0] + weights[1]) * len(labels) / 2


def fit(examples: Examples, start: Head | None = None) -> Head:
    """Fits a new head, or fits `start` further."""
    torch.manual_seed(0)
    features, labels = examples.features, examples.labels
    spread, mean = torch.std_mean(features.float(), 0)
    spread = spread.clamp(min=1e-3)
    head = (start or Head(features.shape[1])).to(features.device).train()
    if start:
        head.absorb(spread, mean)
    targets, weights = labels.masked_fill(labels == UNKNOWN, 0).float(), loss_weights(labels)
    steps = max(LEAST_STEPS, EPOCHS * len(labels) // BATCH)
    rate, decay = (REFIT_RATE, 0) if start else (RATE, WEIGHT_DECAY)
    optimiser = torch.optim.AdamW(head.parameters(), rate, weight_decay=decay)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)
    for _ in range(steps):
        rows = torch.randint(len(labels), [BATCH], device=features.device)
        inputs = (features[rows] - mean) / spread
        logits = head(inputs + FEATURE_NOISE * torch.randn_like(inputs))
        functional.binary_cross_entropy_with_logits(logits, targets[rows], weights[rows]).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    head.absorb(1 / spread, -mean / spread)
    return head.eval()
