"""What changes during a run, as functions of its progress from 0 to 1."""

from . import STRIDES

ETA_FROZEN_UNTIL = 0.07
ETA_ANNEAL = (0.62, 0.82)
MORPH_UNTIL = 0.08

STAGES = (
    (0.35, ((5 / 8, 7 / 16), (1 / 2, 1 / 2))),
    (0.65, ((3 / 4, 1 / 2), (5 / 8, 5 / 8))),
    (1.00, ((1, 9 / 16), (7 / 8, 7 / 8), (1, 9 / 16), (1, 3 / 4))),
)
"""Canvas sizes as shares of the input's long side, and the progress until which they are used.
Small ones teach most a minute; the last stage has the daemon's shapes, on which the position code
and the box sizes depend."""


def ramp(progress: float, start: float, end: float) -> float:
    return min(1.0, max(0.0, (progress - start) / (end - start)))


def rate_factor(progress: float) -> float:
    return (0.05 + 0.95 * ramp(progress, 0, 0.02)) * (1 - 0.98 * ramp(progress, 0.25, 1))


def teacher_factor(progress: float) -> float:
    return 1 - 0.75 * ramp(progress, 0.5, 1)


def eta_learns(progress: float) -> bool:
    return ETA_FROZEN_UNTIL <= progress < ETA_ANNEAL[0]


def eta_gate(progress: float) -> float:
    return 1 - ramp(progress, *ETA_ANNEAL)


def relu_share(progress: float) -> float:
    return ramp(progress, 0, MORPH_UNTIL)


def canvas(progress: float, step: int, side: int) -> tuple[int, int]:
    shapes = next((shapes for until, shapes in STAGES if progress < until), STAGES[-1][1])
    stride = STRIDES[-1]
    width, height = (max(2, round(side * share / stride)) for share in shapes[step % len(shapes)])
    return width * stride, height * stride
