"""Folds the network and writes it as an ONNX graph that takes any shape."""

import copy
import io
import warnings

import onnx
import onnxslim
import torch
from torch import Tensor, nn
from ultralytics.nn.tasks import DetectionModel

from . import CLASSES, INPUT_SIDE, STRIDES
from .network import BLOCK

INPUT, OUTPUT = "images", "output0"

METADATA = {
    "description": "AIFIRepBN-YOLOv8n fire and smoke detector",
    "license": "AGPL-3.0-only",
    "task": "detect",
    "names": str(dict(enumerate(CLASSES))),
    "imgsz": str([INPUT_SIDE, INPUT_SIDE]),
    "stride": str(STRIDES[-1]),
    "batch": "1",
    "input": "RGB in 0..1, NCHW, letterboxed with grey 114 to a multiple of the stride",
}
"""Under Ultralytics' keys, so that its tools load these graphs too."""


class EdgeDistances(nn.Module):
    """The head's softmax over 16 distances, and their mean.

    Written out, because ONNX Runtime's own softmax is five times slower on rows this short.
    """

    def __init__(self, bins: int) -> None:
        super().__init__()
        self.bins = bins
        self.moments = nn.Parameter(torch.stack([torch.ones(bins), torch.arange(bins)]))

    def forward(self, logits: Tensor) -> Tensor:
        logits = logits.reshape(4, self.bins, -1)
        total, weighted = (self.moments @ (logits - logits.amax(1, keepdim=True)).exp()).split(1, 1)
        return (weighted / total).reshape(1, 4, -1)


class Graph(nn.Module):
    def __init__(self, model: DetectionModel) -> None:
        super().__init__()
        self.net = copy.deepcopy(model).eval()
        self.net.model[BLOCK].fold()
        self.net.fuse(verbose=False)
        head = self.net.model[-1]
        head.export, head.dynamic, head.format = True, True, "onnx"
        head.dfl = EdgeDistances(head.reg_max)

    def forward(self, images: Tensor) -> Tensor:
        return self.net(images)


def export(model: DetectionModel) -> onnx.ModelProto:
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            Graph(model).eval(),
            (torch.zeros(1, 3, 384, INPUT_SIDE),),
            file,  # type: ignore[arg-type]
            input_names=[INPUT],
            output_names=[OUTPUT],
            dynamic_axes={INPUT: {2: "height", 3: "width"}, OUTPUT: {2: "anchors"}},
            opset_version=17,
            # The tracer names nodes after their modules, which is how `quantise` picks them.
            dynamo=False,
        )
    # Left to itself, the slimmer wraps each linear layer in reshapes to make it a Gemm.
    graph = onnxslim.slim(
        onnx.load_from_string(file.getvalue()), skip_fusion_patterns=["FusionGemm"]
    )
    onnx.helper.set_model_props(graph, METADATA)
    return graph
