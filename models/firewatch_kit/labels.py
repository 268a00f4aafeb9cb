"""Reads YOLO label files, with the data set's classes turned into ours."""

import logging
import re
from pathlib import Path

import numpy as np

from . import CLASSES, FIRE
from .layout import read_text

log = logging.getLogger(__name__)

ClassMap = dict[int, int | None]
"""From the data set's class number to ours, or to None for a class that is left out."""

ALIASES = {"flame": "fire", "flames": "fire"}
OVERHANG = 0.02
"""How far a box may reach outside its picture, because labelling tools round coordinates."""


def map_classes(names: dict[int, str] | None) -> ClassMap:
    names = dict(enumerate(CLASSES)) if names is None else names
    mapped: ClassMap = {}
    for number, name in names.items():
        word = ALIASES.get(name.strip().lower(), name.strip().lower())
        mapped[number] = CLASSES.index(word) if word in CLASSES else None
    others = [names[number] for number, ours in mapped.items() if ours is None]
    if unclear := [name for name in others if re.search("fire|flame|smoke", name.lower())]:
        raise ValueError(f"under names, call {unclear} fire or smoke, or other to leave them out")
    if FIRE not in mapped.values():
        raise ValueError(f"none of the classes {list(names.values())[:10]} is fire")
    if any(ours not in (None, theirs) for theirs, ours in mapped.items()):
        log.warning("the class order is %s, not fire, smoke; classes are taken by name", names)
    if others:
        log.warning("boxes of these classes are left out: %s", ", ".join(others))
    return mapped


def parse_row(line: str, classes: ClassMap) -> list[float] | None:
    """Class, left, top, right and bottom, from a box or from the corners of an outline."""
    try:
        number, *values = map(float, line.split())
    except ValueError:
        raise ValueError("expected numbers with decimal points, separated by spaces") from None
    if len(values) < 4 or len(values) % 2:
        raise ValueError("expected a class, then centre x, centre y, width and height")
    if number not in classes:
        raise ValueError(f"class {number:g} has no name; list the classes under names in data.yaml")
    ours = classes[int(number)]
    if ours is None:
        return None
    if not all(abs(value) <= 2 for value in values):
        raise ValueError("the box is outside the picture; values are shares, 0 to 1, not pixels")
    points = np.reshape(values, (-1, 2))
    if len(points) == 2:
        low, high = points[0] - points[1] / 2, points[0] + points[1] / 2
    else:
        low, high = points.min(0), points.max(0)
    if low.min() < -OVERHANG or high.max() > 1 + OVERHANG:
        raise ValueError("the box reaches outside the picture")
    if (high < low).any():
        raise ValueError("the box has a negative size")
    low, high = low.clip(0, 1), high.clip(0, 1)
    # A stray click leaves a box with no area.
    return [ours, *low, *high] if (high > low).all() else None


def read_boxes(path: Path, classes: ClassMap) -> np.ndarray:
    """A picture with no label file has nothing in it, as in every YOLO trainer."""
    rows = []
    for number, line in enumerate(read_text(path).splitlines() if path.exists() else [], 1):
        try:
            if line.strip() and (row := parse_row(line, classes)):
                rows.append(row)
        except ValueError as error:
            raise ValueError(f"{path}, line {number}: {error}") from None
    return np.unique(np.array(rows, np.float32).reshape(-1, 5), axis=0)
