"""Reads one split of a data set in YOLO layout."""

import csv
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from . import INPUT_SIDE

PICTURE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".webp"}
CACHED_PICTURES = 12_000


@dataclass(frozen=True)
class Sample:
    path: Path
    boxes: np.ndarray
    """Rows of class, left, top, right, bottom, in 0..1."""
    smoke_labelled: bool
    """False where only flames were boxed, so that smoke may be there without a label."""

    def picture(self) -> np.ndarray:
        return read_rgb(self.path)


@lru_cache(maxsize=CACHED_PICTURES)
def read_rgb(path: Path) -> np.ndarray:
    picture = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
    if picture is None:
        raise ValueError(f"{path} is not a readable picture")
    scale = INPUT_SIDE / max(picture.shape[:2])
    if scale < 1:
        return cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return picture


def read_boxes(path: Path) -> np.ndarray:
    fields = path.read_text(encoding="utf-8-sig").split() if path.exists() else []
    rows = np.array(fields, np.float32).reshape(-1, 5)
    centre, half = rows[:, 1:3], rows[:, 3:] / 2
    return np.hstack([rows[:, :1], centre - half, centre + half])


def flames_only(root: Path) -> set[str]:
    """Names that the optional index.csv marks with `smoke_labelled` 0."""
    index = root / "index.csv"
    if not index.exists():
        return set()
    with index.open(encoding="utf-8-sig", newline="") as file:
        return {row["name"] for row in csv.DictReader(file) if row["smoke_labelled"] == "0"}


def read_split(root: Path, split: str) -> list[Sample]:
    folder = root / "images" / split
    paths = sorted(p for p in folder.glob("*") if p.suffix.lower() in PICTURE_SUFFIXES)
    if not paths:
        raise ValueError(f"no pictures in {folder}")
    unlabelled = flames_only(root)
    labels = root / "labels" / split
    return [
        Sample(p, read_boxes(labels / f"{p.stem}.txt"), p.stem not in unlabelled) for p in paths
    ]
