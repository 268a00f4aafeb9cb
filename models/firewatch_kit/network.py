"""Builds the two architectures, by adding our blocks to Ultralytics' YOLOv8 and YOLOv5."""

from collections import OrderedDict
from dataclasses import dataclass

from torch import Tensor, nn
from torch.nn import functional
from ultralytics.nn.modules import Bottleneck, Conv
from ultralytics.nn.tasks import DetectionModel, yaml_model_load

from . import CLASSES
from .aifi import AIFIRepBN
from .cbam import CBAM
from .convnext import ConvNeXtV2
from .dbb import DiverseBranch

FAMILIES = ("yolov8", "yolov5")
SCALES = ("n", "s", "m", "l", "x")
BLOCK = 10
"""Index of YOLOv8's attention block, straight after SPPF."""
YOLOV5_BLOCKS = {4: (CBAM,), 6: (ConvNeXtV2, CBAM), 8: (ConvNeXtV2,), 9: (CBAM,)}
"""The blocks that follow each of these layers: CBAM on each map that the neck reads, and
ConvNeXt V2 on the two coarsest stages."""


@dataclass(frozen=True)
class Design:
    family: str = "yolov8"
    scale: str = "n"
    plain: bool = False
    """True for the stock network, without the added blocks."""

    def __str__(self) -> str:
        blocks = "AIFIRepBN-" if self.family == "yolov8" else "CBAM-DBB-ConvNeXtV2-"
        return f"{'' if self.plain else blocks}YOLO{self.family[4:]}{self.scale}"


class BlendedActivation(nn.Module):
    """A mix of SiLU and ReLU, by which weights trained with SiLU move gradually to ReLU."""

    def __init__(self, relu_share: float) -> None:
        super().__init__()
        self.relu_share = relu_share

    def forward(self, x: Tensor) -> Tensor:
        return functional.silu(x).lerp(functional.relu(x), self.relu_share)


def set_activation(model: nn.Module, relu_share: float) -> None:
    """ReLU is the goal: INT8 runtimes merge it into the convolution, and can't merge SiLU."""
    for module in model.modules():
        if isinstance(module, Conv | DiverseBranch) and not isinstance(module.act, nn.Identity):
            module.act = nn.ReLU(inplace=True) if relu_share >= 1 else BlendedActivation(relu_share)


def stock(design: Design) -> DetectionModel:
    plan = yaml_model_load(f"{design.family}{design.scale}.yaml") | {"nc": len(CLASSES)}
    return DetectionModel(plan, verbose=False)


def add_yolov8_block(model: DetectionModel) -> None:
    """Puts the block after SPPF, and adds one to every index of SPPF or a later layer."""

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


def add_yolov5_blocks(model: DetectionModel) -> None:
    """Each block joins the layer that it follows, so no index moves."""
    for module in list(model.modules()):
        if isinstance(module, Bottleneck):
            module.cv2 = DiverseBranch(module.cv2)
    for index, kinds in YOLOV5_BLOCKS.items():
        layer = model.model[index]
        channels = getattr(layer, "cv3", layer.cv2).conv.out_channels
        blocks = {kind.__name__.lower(): kind(channels) for kind in kinds}
        joined = nn.Sequential(OrderedDict(stage=layer, **blocks))
        vars(joined).update(i=index, f=layer.f, type=layer.type)
        model.model[index] = joined


def add_blocks(model: DetectionModel, design: Design) -> DetectionModel:
    if not design.plain:
        (add_yolov8_block if design.family == "yolov8" else add_yolov5_blocks)(model)
    return model


def build(design: Design) -> DetectionModel:
    model = add_blocks(stock(design), design)
    set_activation(model, 1)
    return model


def bypass_block(model: DetectionModel) -> DetectionModel:
    if not isinstance(model.model[BLOCK], AIFIRepBN):
        raise ValueError("this model has no attention block to bypass")
    skip = nn.Identity()
    vars(skip).update(i=BLOCK, f=-1)
    model.model[BLOCK] = skip
    return model
