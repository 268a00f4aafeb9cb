"""Says which nodes of an exported graph must stay in FP32, and makes the FP16 graph."""

import copy
import re

import onnx
from onnxruntime.transformers.float16 import convert_float_to_float16


def layer_with(graph: onnx.GraphProto, part: str) -> set[str]:
    """The names of all nodes in the network's layer that has a module named `part`."""
    layers = {node.name.split("/")[1] for node in graph.node if f"/{part}/" in node.name}
    return {node.name for node in graph.node if any(f"/{x}/" in node.name for x in layers)}


def matching(names: set[str], pattern: str) -> set[str]:
    return {name for name in names if re.search(pattern, name)}


def beyond_int8(graph: onnx.GraphProto) -> set[str]:
    """Norms, attention weights, scores and the decoding of boxes need more than 8 bits."""
    names = {node.name for node in graph.node}
    floats = layer_with(graph, "query") | layer_with(graph, "levels.0")
    floats |= matching(names, "/(cbam|convnextv2)/")
    floats -= matching(floats, "/(enter|leave)/|/(query|key|value|mix|expand|shrink)/MatMul")
    floats -= matching(floats, r"/(boxes|scores/scores\.[01])/")
    # With only three input channels, the first convolution is no faster in integers.
    return floats | matching(names, r"^/model\.0/")


def halve(model: onnx.ModelProto) -> onnx.ModelProto:
    """Input and output stay FP32. So do the norms, whose squares overflow, and boxes' positions."""
    head = layer_with(model.graph, "levels.0")
    floats = head - matching(head, "/(boxes|scores)/")
    floats |= matching({node.name for node in model.graph.node}, "/(response|norm[12]?)/")
    counting = ["ConstantOfShape", "CumSum", "Range"]
    return convert_float_to_float16(
        copy.deepcopy(model), keep_io_types=True, op_block_list=counting, node_block_list=floats
    )
