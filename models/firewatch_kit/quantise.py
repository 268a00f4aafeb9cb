"""Makes the INT8 graph that the daemon runs on a CPU."""

import re
from collections.abc import Iterator
from pathlib import Path
from random import Random

import numpy as np
import onnx
from onnxruntime import quantization

from .dataset import Sample
from .export import INPUT, METADATA
from .letterbox import letterbox
from .network import BLOCK

CALIBRATION_PICTURES = 192
HEAD = 23


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, samples: list[Sample]) -> None:
        chosen = Random(0).sample(samples, min(len(samples), CALIBRATION_PICTURES))
        self.feeds: Iterator[dict[str, np.ndarray]] = (
            {INPUT: letterbox(sample.picture())[0]} for sample in chosen
        )

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self.feeds, None)


def stays_float(node: onnx.NodeProto) -> bool:
    """Norms, attention weights, scores and the decoding of boxes need more than 8 bits."""
    if node.name.startswith(f"/net/model.{BLOCK}/"):
        return not re.search(r"/(query|key|value|mix|expand|shrink)/MatMul", node.name)
    if node.name.startswith(f"/net/model.{HEAD}/"):
        return not re.search(r"/(cv2\.\d|cv3\.\d/cv3\.\d\.[01])/", node.name)
    return False


def quantise(source: Path, target: Path, samples: list[Sample]) -> None:
    quantization.quantize_static(
        source,
        target,
        Calibration(samples),
        nodes_to_exclude=[node.name for node in onnx.load(source).graph.node if stays_float(node)],
        per_channel=True,
        # Full-range weights overflow the 16-bit sums of CPUs without VNNI.
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType.QInt8,
        # The mean of each picture's extremes: one outlier must not coarsen every step.
        extra_options={"CalibMovingAverage": True},
    )
    graph = onnx.load(target)
    onnx.helper.set_model_props(graph, METADATA)
    onnx.save(graph, target)
