"""Says which nodes of an exported graph must stay in FP32, and makes the FP16 graph."""

import re

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def layer_with(graph: onnx.GraphProto, part: str) -> set[str]:
    """The names of all nodes in the network's layer that has a module named `part`."""
    layers = {node.name.split("/")[1] for node in graph.node if f"/{part}/" in node.name}
    return {node.name for node in graph.node if any(f"/{x}/" in node.name for x in layers)}


def matching(names: set[str], pattern: str) -> set[str]:
    return {name for name in names if re.search(pattern, name)}


def nodes_needing_floats(graph: onnx.GraphProto) -> set[str]:
    """Norms, attention weights, scores and the decoding of boxes need more than 8 bits."""
    names = {node.name for node in graph.node}
    floats = layer_with(graph, "query") | layer_with(graph, "levels.0")
    floats |= matching(names, "/(cbam|convnextv2)/")
    floats -= matching(floats, "/(enter|leave)/|/(query|key|value|mix|expand|shrink)/MatMul")
    floats -= matching(floats, r"/(boxes|scores/scores\.[01])/")
    # With only three input channels, the first convolution is no faster in integers.
    return floats | matching(names, r"^/model\.0/")


def nodes_needing_fp32(graph: onnx.GraphProto) -> set[str]:
    """Norms, whose squares overflow, and whatever counts cells or pixels, need more than FP16."""
    head = layer_with(graph, "levels.0")
    floats = head - matching(head, "/(boxes|scores)/")
    floats |= matching({node.name for node in graph.node}, "/(response|norm[12]?)/")
    # The position code is computed from a tensor of ones and from constants alone.
    positions = {tensor.name for tensor in graph.initializer} | {""}
    for node in graph.node:
        if node.op_type == "ConstantOfShape" or positions.issuperset(node.input):
            positions.update(node.output)
            floats.add(node.name)
    return floats


def to_fp16(model: onnx.ModelProto) -> onnx.ModelProto:
    """The FP16 graph, with FP32 input and output, and a Cast only where the precision changes.

    ONNX Runtime's own converter rounds to FP16 between any two nodes that it leaves in FP32.
    """
    model = onnx.shape_inference.infer_shapes(model)
    graph, kept = model.graph, nodes_needing_fp32(model.graph)
    weights = {tensor.name: tensor for tensor in graph.initializer}
    types = {v.name: v.type.tensor_type.elem_type for v in (*graph.input, *graph.value_info)}
    types |= {name: tensor.data_type for name, tensor in weights.items()}
    floats = {name for name, kind in types.items() if kind == TensorProto.FLOAT}
    nodes = []

    def converted(name: str, kind: int) -> str:
        if name not in floats or types[name] == kind:
            return name
        other = f"{name}/{TensorProto.DataType.Name(kind).lower()}"
        if other not in types and name in weights:
            values = numpy_helper.to_array(weights[name]).astype(np.float16)
            weights[other] = numpy_helper.from_array(values, other)
        elif other not in types:
            nodes.append(helper.make_node("Cast", [name], [other], other, to=kind))
        types[other] = kind
        return other

    for node in graph.node:
        kind = TensorProto.FLOAT if node.name in kept else TensorProto.FLOAT16
        # Shape reads no values, and Resize's scales are FP32 at any precision.
        count = {"Shape": 0, "Resize": 1}.get(node.op_type, len(node.input))
        node.input[:count] = [converted(name, kind) for name in node.input[:count]]
        types |= dict.fromkeys(floats.intersection(node.output), kind)
        nodes.append(node)
    used = {name for node in nodes for name in node.input}
    constants = [tensor for name, tensor in weights.items() if name in used]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, constants))
    return model
