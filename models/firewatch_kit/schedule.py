"""What changes during a run, as functions of its progress from 0 to 1."""

import math

from . import STRIDES

ETA_FROZEN_UNTIL = 0.07
ETA_ANNEAL = (0.62, 0.82)
SILU_UNTIL = 0.08

AWAKE_SCALE = 640 / 448
"""The daemon looks at an awake camera at this multiple of the model's input size."""
CLOSE_SCALE = 256 / 448
"""The daemon looks closely at one place of a picture at this multiple."""
CANVASES = (
    (1, 9 / 16),
    (AWAKE_SCALE, 9 / 16),
    (1, 1),
    (CLOSE_SCALE, 1),
    (1, 9 / 16),
    (AWAKE_SCALE, 3 / 4),
)
"""Used in turn: the width in input sizes, and the height in widths. These are the daemon's shapes,
because the position code and the sizes of boxes depend on the shape."""


def ramp(progress: float, start: float, end: float) -> float:
    return min(1.0, max(0.0, (progress - start) / (end - start)))


def rate_factor(progress: float) -> float:
    return (0.05 + 0.95 * ramp(progress, 0, 0.02)) * (1 - 0.98 * ramp(progress, 0.25, 1))


def teacher_factor(progress: float) -> float:
    return 1 - 0.75 * ramp(progress, 0.5, 1)


def eta_learns(progress: float) -> bool:
    return ETA_FROZEN_UNTIL <= progress < ETA_ANNEAL[0]


def eta_gate(progress: float) -> float:
    """The factor on RepBN's η, which ends at 0 so that the norms export as plain layer norms."""
    return 1 - ramp(progress, *ETA_ANNEAL)


def relu_share(progress: float) -> float:
    return ramp(progress, 0, SILU_UNTIL)


def canvas(step: int, side: int) -> tuple[int, int]:
    stride, (scale, aspect) = STRIDES[-1], CANVASES[step % len(CANVASES)]
    columns = round(side * scale / stride)
    return columns * stride, max(2, math.ceil(columns * aspect)) * stride


def widest_canvas(side: int) -> int:
    return max(canvas(step, side)[0] for step in range(len(CANVASES)))
