"""Folds the network and writes it as an ONNX graph that takes any shape."""

import copy
import io
import warnings

import onnx
import onnxslim
import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Detect
from ultralytics.nn.tasks import DetectionModel

from . import CLASSES, NMS_IOU, STRIDES
from .aifi import RepBN
from .checkpoint import Checkpoint
from .dbb import DiverseBranch

INPUT, OUTPUT = "images", "output0"


def metadata(stored: Checkpoint, side: int) -> dict[str, str]:
    """The graph's metadata, under Ultralytics' keys so that its tools load the graph too."""
    return {
        "description": f"{stored.design} fire and smoke detector",
        "license": "AGPL-3.0-only",
        "task": "detect",
        "names": str(dict(enumerate(CLASSES))),
        "imgsz": str([side, side]),
        "stride": str(STRIDES[-1]),
        "batch": "1",
        "nms_iou": str(NMS_IOU),
        "input": "RGB in 0..1, NCHW, letterboxed with grey 114 to a multiple of the stride",
    }


class Level(nn.Module):
    """One level of the head, with boxes and scores kept apart until its last node."""

    def __init__(self, boxes: nn.Module, scores: nn.Module, stride: int, bins: int) -> None:
        super().__init__()
        self.boxes, self.scores, self.stride, self.bins = boxes, scores, stride, bins
        self.moments = nn.Parameter(torch.stack([torch.ones(bins), torch.arange(bins)]))

    def forward(self, features: Tensor) -> Tensor:
        grid = self.boxes(features)
        ones = torch.ones_like(grid[:, 0])
        cells = torch.stack([ones.cumsum(2), ones.cumsum(1)], 1).flatten(2) - 0.5
        # The mean under a softmax, written out: ONNX Runtime's Softmax is slow on short rows.
        logits = grid.reshape(4, self.bins, -1)
        total, weighted = (self.moments @ (logits - logits.amax(1, True)).exp()).split(1, 1)
        before, after = (weighted / total).reshape(1, 4, -1).split(2, 1)
        boxes = torch.cat([cells + (after - before) / 2, before + after], 1) * self.stride
        return torch.cat([boxes, self.scores(features).flatten(2).sigmoid()], 1)


class Head(nn.Module):
    def __init__(self, head: Detect) -> None:
        super().__init__()
        self.i, self.f = head.i, head.f
        parts = zip(head.cv2, head.cv3, STRIDES, strict=True)
        self.levels = nn.ModuleList(Level(*level, head.reg_max) for level in parts)

    def forward(self, maps: list[Tensor]) -> Tensor:
        return torch.cat([level(x) for level, x in zip(self.levels, maps, strict=True)], 2)


def fold_blocks(module: nn.Module) -> None:
    """Swaps each part that has a simpler form for inference for that form."""
    for name, child in module.named_children():
        if isinstance(child, RepBN | DiverseBranch):
            setattr(module, name, child.folded())
        else:
            fold_blocks(child)


def fold(model: DetectionModel) -> DetectionModel:
    model = copy.deepcopy(model).eval()
    fold_blocks(model)
    model.fuse(verbose=False)
    model.model[-1] = Head(model.model[-1])
    return model.eval()


def export(stored: Checkpoint, side: int) -> onnx.ModelProto:
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            fold(stored.model()),
            (torch.zeros(1, 3, 384, 640),),
            file,  # type: ignore[arg-type]
            input_names=[INPUT],
            output_names=[OUTPUT],
            dynamic_axes={INPUT: {2: "height", 3: "width"}, OUTPUT: {2: "anchors"}},
            opset_version=17,
            # The tracer names nodes after their modules, which is how `precision` picks them.
            dynamo=False,
        )
    # FusionGemm would wrap each linear layer in reshapes, to make the layer a Gemm.
    graph = onnxslim.slim(
        onnx.load_from_string(file.getvalue()), skip_fusion_patterns=["FusionGemm"]
    )
    onnx.helper.set_model_props(graph, metadata(stored, side))
    return graph
