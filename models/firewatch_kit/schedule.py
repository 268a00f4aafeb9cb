"""What changes during a run, as functions of its progress from 0 to 1."""

ETA_FROZEN_UNTIL = 0.07
ETA_ANNEAL = (0.62, 0.82)
MORPH_UNTIL = 0.08

STAGES = (
    (0.30, ((320, 256), (288, 288))),
    (0.60, ((448, 288), (384, 384))),
    (1.00, ((640, 384), (640, 384), (576, 576))),
)
"""Canvas sizes, and the progress until which they are used. Small ones teach most a minute; the
last stage has the daemon's shapes, on which the position code and the box sizes depend."""


def ramp(progress: float, start: float, end: float) -> float:
    return min(1.0, max(0.0, (progress - start) / (end - start)))


def rate_factor(progress: float) -> float:
    return (0.05 + 0.95 * ramp(progress, 0, 0.02)) * (1 - 0.98 * ramp(progress, 0.25, 1))


def eta_learns(progress: float) -> bool:
    return ETA_FROZEN_UNTIL <= progress < ETA_ANNEAL[0]


def eta_gate(progress: float) -> float:
    return 1 - ramp(progress, *ETA_ANNEAL)


def relu_share(progress: float) -> float:
    return ramp(progress, 0, MORPH_UNTIL)


def canvas(progress: float, step: int) -> tuple[int, int]:
    shapes = next((shapes for until, shapes in STAGES if progress < until), STAGES[-1][1])
    return shapes[step % len(shapes)]
