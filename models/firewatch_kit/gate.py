"""Lets a graph skip the boxes of each level on which no score is high enough to be wanted.

The box branches are a sixth of the work, and most frames hold nothing. The least wanted score
is an optional input that defaults to 0, so a caller that omits the input gets every box.
Only ONNX Runtime's CPU provider gains, because OpenVINO does not optimise conditional branches.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper

FLOOR = "min_confidence"


def sources(graph: onnx.GraphProto, values: list[str]) -> set[str]:
    """The names of the nodes that `values` depend on."""
    needed, names = set(values), set()
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            needed.update(node.input)
            names.add(node.name)
    return names


def branch(name: str, nodes: list[onnx.NodeProto], output: str) -> onnx.GraphProto:
    """A subgraph of copies of `nodes`, with their outputs renamed so as not to shadow any."""
    own = {value: f"{name}/{value}" for node in nodes for value in node.output}
    result = helper.make_tensor_value_info(own[output], onnx.TensorProto.FLOAT, [1, 4, None])
    graph = helper.make_graph(nodes, name, [], [result])
    for node in graph.node:
        node.input[:] = [own.get(value, value) for value in node.input]
        node.output[:] = [own[value] for value in node.output]
    return graph


def gate_boxes(model: onnx.ModelProto) -> onnx.ModelProto:
    graph = model.graph
    producer = {value: node for node in graph.node for value in node.output}
    levels = [producer[value] for value in producer[graph.output[0].name].input]
    ending = [*levels, producer[graph.output[0].name]]
    scoring = sources(graph, [level.input[1] for level in levels])
    gates = []
    for level in levels:
        boxes, scores = level.input
        own = sources(graph, [boxes]) - scoring
        # The runtime makes an integer convolution only of nodes that are in one graph.
        read = {value for node in graph.node if node.name in own for value in node.input}
        own |= {producer[v].name for v in read & producer.keys() if is_dequantise(producer[v])}
        top, wanted = f"{level.name}/top", f"{level.name}/wanted"
        blank = [helper.make_node("Concat", [scores, scores], ["filler"], axis=1)]
        gates += [
            helper.make_node("ReduceMax", [scores], [top], top, keepdims=0),
            helper.make_node("GreaterOrEqual", [top, FLOOR], [wanted], wanted),
            helper.make_node(
                "If",
                [wanted],
                [boxes],
                f"{level.name}/gate",
                then_branch=branch("boxes", [n for n in graph.node if n.name in own], boxes),
                # Only the filler's shape matters, because no box on this level will be read.
                else_branch=branch("no_boxes", blank, "filler"),
            ),
        ]
    nodes = [node for node in graph.node if node.name in scoring] + gates + ending
    graph.ClearField("node")
    graph.node.extend(nodes)
    graph.ClearField("value_info")
    graph.input.append(helper.make_tensor_value_info(FLOOR, onnx.TensorProto.FLOAT, []))
    graph.initializer.append(numpy_helper.from_array(np.zeros((), np.float32), FLOOR))
    model.metadata_props.add(key="floor_input", value=FLOOR)
    return model


def is_dequantise(node: onnx.NodeProto) -> bool:
    return node.op_type == "DequantizeLinear"
