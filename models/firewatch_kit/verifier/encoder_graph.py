"""Writes the verifier's encoder, DINOv2-small with pooling over a box, as an INT8 ONNX graph.

usage: python encoder_graph.py model.safetensors verifier-encoder.onnx

deploy/fetch-encoder runs this file alone, so it imports neither PyTorch nor the rest of the kit.
"""

import sys
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

PIXEL_MEAN, PIXEL_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SIDE = 168
PATCH, GRID = 14, 10
"""A crop is scaled down to `GRID` patches a side. The 12 that `SIDE` holds take half as long again,
which is over 40 ms on one core without VNNI."""
POOLED_DEPTHS = (8, 12)
"""The features are the class token and the mean patch token in the box, after each of these
numbers of layers."""
LEAST_OVERLAP = 1e-6
"""Every patch overlaps a box by this much at least, so a box without area divides by no zero."""
WIDTH, HEADS, NORM_EPSILON = 384, 6, 1e-6
WEIGHT_STEPS = 64
"""The values that a weight can take on each side of zero. With more, the 16-bit sums of processors
without VNNI overflow."""
OPSET, IR_VERSION = 20, 9


class GraphBuilder:
    """Collects nodes. Calling it adds one, with arrays as constants, and names its output."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def __call__(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        return self.node(operator, 1, *inputs, **attributes)[0]

    def node(
        self, operator: str, outputs: int, *inputs: str | np.ndarray, **attributes: Any
    ) -> list[str]:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        name = f"{operator}_{len(self.nodes)}"
        results = [f"{name}:{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(operator, names, results, name, **attributes))
        return results

    def constant(self, value: np.ndarray) -> str:
        value = value.astype(np.float32) if value.dtype.kind == "f" else value
        self.constants.append(numpy_helper.from_array(value, f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def model(self, inputs: dict[str, list[int]], output: str, size: int) -> onnx.ModelProto:
        """The last node gives the output, which is 1 × `size`."""
        self.nodes[-1].output[0] = output
        values = [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
            for name, shape in (inputs | {output: [1, size]}).items()
        ]
        graph = helper.make_graph(self.nodes, output, values[:-1], values[-1:], self.constants)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)


def bicubic_matrix(source: int, target: int) -> np.ndarray:
    """Resamples `source` values to `target` values, as PyTorch's bicubic interpolation does."""
    centres = (np.arange(target) + 0.5) * source / target - 0.5
    d = np.abs(centres[:, None] - np.arange(source))
    near, far = (1.25 * d - 2.25) * d**2 + 1, -0.75 * (d - 1) * (d - 2) ** 2
    return np.where(d < 1, near, np.where(d < 2, far, 0))


class EncoderBuilder:
    def __init__(self, tensors: dict[str, np.ndarray]) -> None:
        self.tensors, self.op = tensors, GraphBuilder()

    def layer(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self.tensors[f"{name}.weight"], self.tensors[f"{name}.bias"]

    def embed(self, crop: str) -> str:
        """Tokens × width."""
        op, (kernel, bias) = self.op, self.layer("embeddings.patch_embeddings.projection")
        mean, spread = (np.reshape(values, (3, 1, 1)) for values in (PIXEL_MEAN, PIXEL_SPREAD))
        pixels = op("Resize", crop, "", "", np.array([1, 3, *[PATCH * GRID] * 2]), mode="linear")
        pixels = op("Div", op("Sub", pixels, mean), spread)
        patches = op("Conv", pixels, kernel, bias, strides=kernel.shape[2:])
        patches = op("Transpose", op("Reshape", patches, np.array([WIDTH, -1])))
        positions = self.tensors["embeddings.position_embeddings"][0]
        resample = bicubic_matrix(round((len(positions) - 1) ** 0.5), GRID)
        patches = op("Add", patches, np.kron(resample, resample) @ positions[1:])
        return op("Concat", self.tensors["embeddings.cls_token"][0] + positions[0], patches, axis=0)

    def norm(self, x: str, weight: np.ndarray, bias: np.ndarray) -> str:
        return self.op("LayerNormalization", x, weight, bias, epsilon=NORM_EPSILON)

    def linear(self, x: str, weight: np.ndarray, bias: np.ndarray) -> str:
        """A linear layer in integers. ONNX Runtime fuses these nodes into one."""
        op, step = self.op, np.abs(weight).max(1).clip(1e-12) / WEIGHT_STEPS
        integers, scale, zero = op.node("DynamicQuantizeLinear", 3, x)
        sums = op("MatMulInteger", integers, (weight.T / step).round().astype(np.int8), zero)
        product = op("Mul", op("Cast", sums, to=TensorProto.FLOAT), op("Mul", scale, step))
        return op("Add", product, bias)

    def normed_linear(self, x: str, norm: str, weight: np.ndarray, bias: np.ndarray) -> str:
        """Rounding loses least when each channel's range is shared evenly between the norm's
        output and the weights, as in SmoothQuant."""
        gain, shift = self.layer(norm)
        reach = np.abs(gain) + np.abs(shift) / 3 + 1e-3
        balance = np.sqrt(reach / np.sqrt(np.square(weight).mean(0)))
        return self.linear(self.norm(x, gain / balance, shift / balance), weight * balance, bias)

    def add_branch(self, x: str, branch: str, layer: str, layer_scale: str) -> str:
        (weight, bias), gain = self.layer(layer), self.tensors[f"{layer_scale}.lambda1"]
        return self.op("Add", x, self.linear(branch, weight * gain[:, None], bias * gain))

    def block(self, x: str, name: str) -> str:
        op = self.op
        parts = [self.layer(f"{name}.attention.attention.{p}") for p in ("query", "key", "value")]
        weight, bias = (np.concatenate(tensors) for tensors in zip(*parts, strict=True))
        gain = np.repeat([(WIDTH // HEADS) ** -0.5, 1, 1], WIDTH)
        joined = self.normed_linear(x, f"{name}.norm1", weight * gain[:, None], bias * gain)
        heads = op("Reshape", joined, np.array([0, 3 * HEADS, -1]))
        heads = op("Transpose", heads, perm=[1, 0, 2])
        query, key, value = op.node("Split", 3, heads, num_outputs=3)
        attention = op("Softmax", op("MatMul", query, op("Transpose", key, perm=[0, 2, 1])))
        mixed = op("Transpose", op("MatMul", attention, value), perm=[1, 0, 2])
        mixed = op("Reshape", mixed, np.array([0, WIDTH]))
        x = self.add_branch(x, mixed, f"{name}.attention.output.dense", f"{name}.layer_scale1")
        hidden = op("Gelu", self.normed_linear(x, f"{name}.norm2", *self.layer(f"{name}.mlp.fc1")))
        return self.add_branch(x, hidden, f"{name}.mlp.fc2", f"{name}.layer_scale2")

    def pooling(self, box: str) -> str:
        """2 × tokens. Row 0 picks the class token. Row 1 weighs each patch by its area in `box`."""
        op, edges = self.op, np.arange(GRID + 1) / GRID
        low, high = op.node("Split", 2, op("Transpose", box), num_outputs=2)
        overlap = op("Sub", op("Min", high, edges[1:]), op("Max", low, edges[:-1]))
        overlap = op("Max", overlap, np.array(LEAST_OVERLAP))
        across, down = op.node("Split", 2, overlap, num_outputs=2)
        areas = op("Reshape", op("Mul", op("Transpose", down), across), np.array([1, -1]))
        weights = op("Pad", op("Div", areas, op("ReduceSum", areas)), np.array([0, 1, 0, 0]))
        return op("Concat", np.eye(1, 1 + GRID**2), weights, axis=0)

    def build(self) -> onnx.ModelProto:
        op, pooled = self.op, []
        x, pooling = self.embed("crop"), self.pooling("box")
        for index in range(max(POOLED_DEPTHS)):
            x = self.block(x, f"encoder.layer.{index}")
            if index + 1 in POOLED_DEPTHS:
                pooled.append(op("MatMul", pooling, self.norm(x, *self.layer("layernorm"))))
        op("Reshape", op("Concat", *pooled, axis=0), np.array([1, -1]))
        inputs = {"crop": [1, 3, SIDE, SIDE], "box": [1, 4]}
        return op.model(inputs, "features", 2 * WIDTH * len(POOLED_DEPTHS))


if __name__ == "__main__":
    onnx.save(EncoderBuilder(load_file(sys.argv[1])).build(), sys.argv[2])
