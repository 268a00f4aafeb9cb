"""Runs a network or an exported graph on a picture, as the daemon does."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch import Tensor
from ultralytics.nn.tasks import DetectionModel
from ultralytics.utils.nms import non_max_suppression

from . import CLASSES, NMS_IOU
from .letterbox import letterbox

STOCK_NMS_IOU = 0.7
LOWEST_CONFIDENCE = 0.001


@dataclass(frozen=True)
class Detector:
    raw: Callable[[np.ndarray], Tensor]
    """From the network's input to its output, 1 × (4 + classes) × anchors."""
    side: int
    nms_iou: float = NMS_IOU

    def detect(self, picture: np.ndarray) -> Tensor:
        """Rows of left, top, right, bottom (in 0..1), confidence and class, best first."""
        images, size, corner = letterbox(picture, self.side)
        raw = self.raw(images)
        found = non_max_suppression(raw, LOWEST_CONFIDENCE, self.nms_iou, max_time_img=10)[0]
        corners, sizes = (torch.from_numpy(np.tile(pair, 2)) for pair in (corner, size))
        found[:, :4] = ((found[:, :4] - corners) / sizes).clip(0, 1)
        return found


def from_network(model: DetectionModel, side: int) -> Detector:
    return Detector(torch.no_grad()(lambda images: model(torch.from_numpy(images))[0]), side)


def open_session(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # PyTorch's count, so that OMP_NUM_THREADS limits both libraries.
    options.intra_op_num_threads = torch.get_num_threads()
    try:
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # The runtime's errors have no other common base.
        raise ValueError(f"{path} is not a working ONNX graph: {error}") from None


def from_graph(path: Path, side: int | None = None) -> Detector:
    session = open_session(path)
    properties, (picture, *_) = session.get_modelmeta().custom_metadata_map, session.get_inputs()
    if properties.get("names") != str(dict(enumerate(CLASSES))) or isinstance(
        picture.shape[2], int
    ):
        raise ValueError(f"{path} must have the classes fire, smoke and take any shape, as ours do")
    return Detector(
        lambda images: torch.from_numpy(session.run(None, {picture.name: images})[0]),
        side or max(json.loads(properties["imgsz"])),
        float(properties.get("nms_iou", STOCK_NMS_IOU)),
    )
