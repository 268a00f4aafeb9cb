"""Makes the INT8 graph for CPUs."""

from collections.abc import Iterator
from pathlib import Path
from random import Random

import numpy as np
import onnx
from onnxruntime import quantization

from .dataset import Sample
from .export import INPUT
from .letterbox import letterbox
from .precision import nodes_needing_floats

CALIBRATION_PICTURES = 192
WEIGHT_STEPS = 64
"""How many values a weight can take on each side of zero, with `reduce_range`."""


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, samples: list[Sample], side: int) -> None:
        chosen = Random(0).sample(samples, min(len(samples), CALIBRATION_PICTURES))
        self.feeds: Iterator[dict[str, np.ndarray]] = (
            {INPUT: letterbox(sample.picture(), side)[0]} for sample in chosen
        )

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.feeds, None)


def round_evenly(weights: np.ndarray) -> np.ndarray:
    """Rounds to the INT8 steps so that each kernel keeps its sum.

    Neighbouring pixels are alike, so what matters most is the sum of a kernel's errors.
    """
    step = np.abs(weights).max((1, 2, 3), keepdims=True).clip(1e-12) / WEIGHT_STEPS
    exact = (weights / step).reshape(*weights.shape[:2], -1)
    floor = np.floor(exact)
    rises = (exact - floor).sum(2, keepdims=True).round()
    rank = (floor - exact).argsort(2).argsort(2)
    return ((floor + (rank < rises)).reshape(weights.shape) * step).astype(np.float32)


def quantise(source: Path, target: Path, samples: list[Sample], side: int) -> None:
    model = onnx.load(source)
    properties, floats = (
        {p.key: p.value for p in model.metadata_props},
        nodes_needing_floats(model.graph),
    )
    convolutions = [n for n in model.graph.node if n.op_type == "Conv" and n.name not in floats]
    kernels = {node.input[1] for node in convolutions}
    for tensor in model.graph.initializer:
        if tensor.name in kernels:
            tensor.raw_data = round_evenly(onnx.numpy_helper.to_array(tensor)).tobytes()
    quantization.quantize_static(
        model,
        target,
        Calibration(samples, side),
        nodes_to_exclude=sorted(floats),
        per_channel=True,
        # Full-range weights overflow the 16-bit sums of CPUs without VNNI.
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        # Ranges are averaged over the pictures, so that one outlier can't coarsen every step.
        extra_options={"CalibMovingAverage": True},
    )
    graph = onnx.load(target)
    onnx.helper.set_model_props(graph, properties)
    onnx.save(graph, target)
