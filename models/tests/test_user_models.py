"""The binary on models as users bring them."""

import numpy as np
import onnx
import pytest
import torch
from conftest import MODELS, ROOT
from firewatch_kit.letterbox import letterbox
from onnxruntime.transformers.float16 import convert_float_to_float16
from ultralytics import YOLO
from ultralytics.utils.metrics import box_iou

FIRE = MODELS / "self-test-fire.jpg"


def agreement(firewatchd, model, pictures, floor):
    """The share of confident boxes, on either side, that the other side has too."""
    lines = firewatchd(model, "detect", "--min-confidence", str(floor - 0.03), *pictures)
    peer, agreed = YOLO(model, task="detect"), []
    for picture, line in zip(pictures, lines, strict=True):
        (result,) = peer.predict(picture, conf=floor - 0.03, verbose=False)
        theirs, ours = result.boxes, line["detections"]
        scores = torch.tensor([box["confidence"] for box in ours])
        names = np.array([result.names[int(index)].lower() for index in theirs.cls], str)
        same = (
            (box_iou(torch.tensor([b["box"] for b in ours]).reshape(-1, 4), theirs.xyxyn) >= 0.95)
            & ((scores[:, None] - theirs.conf).abs() <= 0.03)
            & torch.from_numpy(np.array([box["class"] for box in ours], str)[:, None] == names)
        )
        agreed += [same.any(1)[scores >= floor], same.any(0)[theirs.conf >= floor]]
    agreed = torch.cat(agreed)
    print(f"{agreed.sum()} of {len(agreed)} boxes agree")
    return agreed.float().mean()


def test_the_reference_model_gives_the_boxes_that_ultralytics_gives(firewatchd, shared):
    pictures = sorted((shared / "images/images/val").iterdir())[::12]
    assert len(pictures) == 50
    assert agreement(firewatchd, shared / "reference/yolov8n.onnx", pictures, 0.25) >= 0.95


@pytest.mark.parametrize(
    ("architecture", "options"),
    [("yolo11n", {"dynamic": True}), ("yolov5n", {"imgsz": (384, 640)})],
)
def test_ultralytics_exports_load(firewatchd, fire_picture, tmp_path, architecture, options):
    torch.manual_seed(0)
    model = YOLO(f"{architecture}.yaml")
    model.model = net = type(model.model)(f"{architecture}.yaml", nc=2, verbose=False)
    net.names, net.args, net.task = {0: "Smoke", 1: "FIRE"}, {"data": None, "imgsz": 640}, "detect"
    # Untrained weights fade every picture to nothing, unless the norms are fitted to one.
    for module in net.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
            module.weight.data.fill_(0.2)
    for branch in net.model[-1].cv3:
        branch[-1].weight.data.mul_(10)
        branch[-1].bias.data.fill_(-3)
    net.train()(torch.from_numpy(letterbox(fire_picture, 640)[0]))
    net.pt_path = tmp_path / "model.pt"
    path = model.export(format="onnx", simplify=False, **options)
    assert agreement(firewatchd, path, [FIRE], 0.25) >= 0.9


def altered(tmp_path, names=None, tail=None):
    """The bundled graph with other class names, or with ONNX text that makes `y` from `x`."""
    model = onnx.load(MODELS / "firewatch.onnx")
    if tail:
        header = f'<ir_version: {model.ir_version}, opset_import: ["" : 17]>'
        last = onnx.parser.parse_model(f"{header} g (float[1,6,n] x) => (float[] y) {{ {tail} }}")
        model.graph.node.extend([onnx.helper.make_node("Identity", ["output0"], ["x"])])
        model.graph.node.extend(last.graph.node)
        model.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info("y", 1, None))
    properties = {prop.key: prop.value for prop in model.metadata_props if prop.key != "names"}
    onnx.helper.set_model_props(model, properties | ({"names": names} if names else {}))
    onnx.save(model, tmp_path / "altered.onnx")
    return tmp_path / "altered.onnx"


def best(firewatchd, model, **options):
    return firewatchd(model, "detect", FIRE, **options)[0]["detections"][0]


def test_an_anchor_based_yolov5_layout_gives_the_same_box(firewatchd, tmp_path):
    tail = """
        columns = Constant <value = int64[6] {0, 1, 2, 3, 4, 4}> ()
        thrice = Concat <axis = 2> (x, x, x)
        picked = Gather <axis = 1> (thrice, columns)
        y = Transpose <perm = [0, 2, 1]> (picked)
    """
    expected = best(firewatchd, MODELS / "firewatch.onnx")
    found = best(firewatchd, altered(tmp_path, "['fire']", tail))
    assert found["box"] == expected["box"]
    assert found["confidence"] == pytest.approx(expected["confidence"] ** 2, abs=1e-4)


def test_half_precision_gives_the_same_box(firewatchd, tmp_path):
    casts = convert_float_to_float16(
        onnx.load(MODELS / "firewatch.onnx"), keep_io_types=False, op_block_list=["Range", "CumSum"]
    )
    onnx.save(casts, tmp_path / "half.onnx")
    expected = best(firewatchd, MODELS / "firewatch.onnx")["box"]
    assert best(firewatchd, tmp_path / "half.onnx")["box"] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    ("names", "cause"),
    [(None, "names no classes"), ("{0: 'flame', 1: 'haze'}", "neither a fire nor a smoke")],
)
def test_a_model_without_our_classes_is_refused_and_the_cure_works(
    firewatchd, tmp_path, names, cause
):
    model = altered(tmp_path, names)
    log = firewatchd(model, "detect", FIRE, code=78)
    assert cause in log
    assert "model.classes" in log
    assert best(firewatchd, model, more="classes = ['fire', 'smoke']")["class"] == "fire"


@pytest.mark.parametrize(
    ("tail", "cause"),
    [
        ("y = Concat <axis = 1> (x, x)", "unknown model layout"),
        ("y = Flatten (x)", "unknown model layout"),
        ("y = Sub (x, x)", "scores are zero"),
        ("z = Sub (x, x) y = Div (z, z)", "NaN"),
    ],
)
def test_an_unfit_model_is_refused_and_never_means_no_fire(firewatchd, tmp_path, tail, cause):
    model = altered(tmp_path, "['fire', 'smoke']", tail)
    assert cause in firewatchd(model, "scan", ROOT / "demo/demo.mp4", code=78)
