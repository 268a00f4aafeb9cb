"""The verifier's installed encoder, and heads with known scores."""

from pathlib import Path

import numpy as np
import onnx

from . import BINARY, ROOT


def installed_encoder() -> Path:
    """The encoder that the binary under test finds by itself."""
    folders = BINARY.parents[1] / "lib/firewatchd", Path("/usr/local/lib/firewatchd")
    return next(path for each in folders if (path := each / "verifier-encoder.onnx").exists())


def scaled_head(file: Path, factor: float) -> Path:
    """Writes the bundled head with its scores multiplied by `factor`.

    At 0.1 the head rejects every fire, but passes the self-test. At 0 it fails the self-test.
    """
    model = onnx.load(ROOT / "models/verifier-head.onnx")
    graph = model.graph
    graph.node[-1].output[0] = "unscaled"
    graph.initializer.append(onnx.numpy_helper.from_array(np.array(factor, np.float32), "factor"))
    graph.node.append(onnx.helper.make_node("Mul", ["unscaled", "factor"], [graph.output[0].name]))
    onnx.save(model, file)
    return file
