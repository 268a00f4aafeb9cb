import json
from collections import Counter

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest
from conftest import CHECKPOINT, MODELS
from firewatch_kit import FIRE, STRIDES, network, predict
from firewatch_kit.checkpoint import Checkpoint
from firewatch_kit.letterbox import letterbox
from firewatch_kit.precision import to_fp16

STORED = Checkpoint.read(CHECKPOINT)


@pytest.mark.parametrize("name", ["firewatch", "firewatch-int8", "firewatch-int8-gated"])
def test_the_graph_holds_the_attention_block_and_no_batch_norm(name):
    nodes = onnx.load(MODELS / f"{name}.onnx").graph.node
    assert "BatchNormalization" not in {node.op_type for node in nodes}
    block = Counter(node.op_type for node in nodes if f"/model.{network.BLOCK}/" in node.name)
    assert (block["LayerNormalization"], block["Softmax"], block["MatMul"]) == (2, 1, 8)


@pytest.mark.parametrize("size", [(640, 360), (360, 640), (640, 640), (640, 20)])
def test_the_graph_matches_the_unfolded_network(fire_picture, size):
    images = letterbox(cv2.resize(fire_picture, size), STORED.side)[0]
    expected = predict.from_network(STORED.model(), STORED.side).raw(images)
    error = (predict.from_graph(MODELS / "firewatch.onnx").raw(images) - expected).abs()
    assert error[:, 4:].max() < 1e-4
    assert error[:, :4].max() < 0.05


def test_the_block_was_trained_and_eta_annealed():
    assert json.loads(STORED.metadata["run"])["eta_peak"] > 0.01
    block = STORED.model().model[network.BLOCK]
    assert block.norm1.eta == block.norm2.eta == 0
    # Both start at zero.
    assert min(block.mix.weight.std(), block.shrink.weight.std()) > 0.005


def test_the_floor_skips_exactly_the_levels_that_score_below_it(fire_picture):
    session = onnxruntime.InferenceSession(MODELS / "firewatch-int8-gated.onnx")
    feed = {"images": letterbox(fire_picture, STORED.side)[0]}
    whole = session.run(None, feed)[0][0]
    plain = predict.from_graph(MODELS / "firewatch-int8.onnx").raw(feed["images"])[0]
    np.testing.assert_allclose(whole, plain, atol=1e-3)
    ends = np.cumsum([feed["images"][0, 0].size // stride**2 for stride in STRIDES])
    levels = np.split(np.arange(ends[-1]), ends[:-1])
    tops = [whole[4:, level].max() for level in levels]
    for floor in [*tops, 1]:
        gated = session.run(None, feed | {"min_confidence": np.array(floor, np.float32)})[0][0]
        assert np.array_equal(gated[4:], whole[4:])
        has_boxes = [np.array_equal(gated[:4, level], whole[:4, level]) for level in levels]
        assert has_boxes == [top >= floor for top in tops]


def test_the_fp16_graph_casts_only_around_norms_and_positions():
    graph = to_fp16(onnx.load(MODELS / "firewatch.onnx"))
    onnx.checker.check_model(graph, full_check=True)
    casts = {node.output[0] for node in graph.graph.node if node.op_type == "Cast"}
    assert not any(casts & set(node.input) for node in graph.graph.node if node.op_type == "Cast")
    # The input, the position code, two at each norm, and the boxes and scores of three levels.
    assert len(casts) == 1 + 1 + 2 * 2 + 2 * 3


@pytest.mark.parametrize("variant", ["", "-fp16", "-int8", "-int8-gated"])
def test_each_graph_passes_the_self_test_with_room_to_spare(variant):
    """The daemon asks for a fire of 0.25 or more in one picture, and for none in the other."""
    detector, best = predict.from_graph(MODELS / f"firewatch{variant}.onnx"), {}
    for name in ("fire", "quiet"):
        found = detector.detect(cv2.imread(MODELS / f"self-test-{name}.jpg", cv2.IMREAD_COLOR_RGB))
        best[name] = max(found[found[:, 5] == FIRE, 4].tolist(), default=0)
    assert best["fire"] > 0.45
    assert best["quiet"] < 0.1


def test_the_kit_and_the_daemon_find_the_same_boxes(firewatchd, shared):
    pictures = sorted((shared / "images/images/val").iterdir())[::30]
    graph = MODELS / "firewatch.onnx"
    detector, counts = predict.from_graph(graph), []
    lines = firewatchd(graph, "detect", "--min-confidence", "0.05", *pictures)
    for picture, line in zip(pictures, lines, strict=True):
        found = detector.detect(cv2.imread(str(picture), cv2.IMREAD_COLOR_RGB))
        counts.append((int((found[:, 4] >= 0.05).sum()), len(line["detections"])))
    assert sum(abs(a - b) for a, b in counts) <= 0.1 * sum(a for a, _ in counts), counts
