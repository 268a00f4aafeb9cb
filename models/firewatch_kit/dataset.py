"""Reads one split of a data set, and refuses one that would train a wrong model."""

import csv
import logging
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import psutil

from . import FIRE, SMOKE
from .labels import map_classes, read_boxes
from .layout import Layout, label_file, read_lines

log = logging.getLogger(__name__)

PROBLEMS_SHOWN = 10
CACHE_SHARE = 0.4
"""The share of the free memory that decoded pictures may take."""


@dataclass(eq=False)
class Sample:
    path: Path
    boxes: np.ndarray
    """Rows of class, left, top, right, bottom, in 0..1."""
    smoke_labelled: bool
    """False where only flames were boxed, so that smoke may be there without a label."""
    longest_side: int
    cached: np.ndarray | None = None

    @property
    def empty(self) -> bool:
        return not len(self.boxes) and self.smoke_labelled

    def picture(self) -> np.ndarray:
        if self.cached is not None:
            return self.cached
        picture = cv2.imread(str(self.path), cv2.IMREAD_COLOR_RGB)
        if picture is None:
            raise ValueError(f"{self.path} is not a readable picture")
        size = np.array(picture.shape[1::-1])
        size = np.ceil(size * min(1, self.longest_side / size.max())).astype(int)
        return cv2.resize(picture, size.tolist(), interpolation=cv2.INTER_AREA)


def raise_problems(problems: list[str]) -> None:
    if problems:
        shown = "".join(f"\n  {problem}" for problem in problems[:PROBLEMS_SHOWN])
        more = "\n  ..." if len(problems) > PROBLEMS_SHOWN else ""
        raise ValueError(f"the data set has {len(problems)} problem(s):{shown}{more}")


def flames_only(root: Path) -> set[str]:
    """Names that the optional index.csv marks with `smoke_labelled` 0."""
    index = root / "index.csv"
    if not index.exists():
        return set()
    rows = [[cell.strip() for cell in row] for row in csv.reader(read_lines(index))]
    header = [cell.lower() for cell in rows[0]] if rows else []
    if "smoke_labelled" not in ",".join(header):
        return set()
    if not {"name", "smoke_labelled"} <= set(header):
        raise ValueError(f"{index} needs the columns name and smoke_labelled, separated by commas")
    records = [dict(zip(header, row, strict=False)) for row in rows[1:] if any(row)]
    if odd := [r for r in records if "name" not in r or r.get("smoke_labelled") not in ("0", "1")]:
        raise ValueError(f"{index}: smoke_labelled must be 0 or 1, in {odd[0]}")
    return {record["name"] for record in records if record["smoke_labelled"] == "0"}


def read_labels(data: Path, split: str, longest_side: int) -> list[Sample]:
    layout = Layout.of(data)
    paths = layout.pictures(split)
    names, unlabelled = layout.class_names(), flames_only(layout.root)
    classes = map_classes(names)
    expected = set(map(label_file, paths))
    problems = [f"{f} has no picture" for f in layout.label_files(split) if f not in expected]
    samples = []
    for path in paths:
        try:
            if not path.is_file():
                raise ValueError(f"the picture {path} is missing")
            smoke_labelled = not {path.stem, path.name} & unlabelled
            boxes = read_boxes(label_file(path), classes)
            samples.append(Sample(path, boxes, smoke_labelled, longest_side))
        except ValueError as error:
            problems.append(str(error))
    raise_problems(problems)
    if not any(len(sample.boxes) for sample in samples):
        raise ValueError(f"no {split} picture has a box; labels belong at {label_file(paths[0])}")
    if not any((sample.boxes[:, 0] == SMOKE).any() for sample in samples):
        log.warning("no %s picture has a smoke box, so smoke beside flames is not judged", split)
        for sample in samples:
            sample.smoke_labelled &= not len(sample.boxes)
    if names is None:
        log.info("the data set names no classes, so 0 is taken for fire and 1 for smoke")
    if bare := sum(not file.exists() for file in expected):
        log.warning("%d %s picture(s) have no label file, and count as empty", bare, split)
    return samples


def flame_colour(picture: np.ndarray, box: np.ndarray) -> float:
    """The share of a box that is bright, and much more red than blue."""
    left, top, right, bottom = (box * np.tile(picture.shape[1::-1], 2)).astype(int)
    red, _, blue = picture[top : bottom + 1 : 3, left : right + 1 : 3].astype(int).T
    return float(((red > 180) & (red - blue > 70)).mean())


def read_split(data: Path, split: str, longest_side: int) -> list[Sample]:
    """Decodes every picture once, to report broken ones before training, and caches what fits."""
    samples = read_labels(data, split, longest_side)
    room = int(CACHE_SHARE * psutil.virtual_memory().available / (3 * longest_side**2))
    colours: dict[int, list[float]] = {FIRE: [], SMOKE: []}

    def inspect(index: int, sample: Sample) -> str | None:
        try:
            picture = sample.picture()
        except (ValueError, cv2.error):
            return f"{sample.path} is not a readable picture"
        sample.cached = picture if index < room else None
        for box in sample.boxes:
            colours[int(box[0])].append(flame_colour(picture, box[1:]))
        return None

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        raise_problems(list(filter(None, pool.map(inspect, range(len(samples)), samples))))
    fire, smoke = (np.mean(shares or [0]) for shares in colours.values())
    if smoke > max(0.15, 2 * fire):
        raise ValueError(
            f"the class order looks swapped: {smoke:.0%} of a smoke box is flame-coloured, and "
            f"{fire:.0%} of a fire box; give the true order under names in data.yaml"
        )
    return samples
