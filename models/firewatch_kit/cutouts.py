"""Cuts flames out of photographs, and pastes them small into other scenes."""

from random import Random

import cv2
import numpy as np

from . import FIRE
from .dataset import Sample
from .drawing import add_glow, blend, log_uniform
from .scene import Rect

STORED_SIDE = 96
WIDTH_SHARES = (0.01, 0.16)
"""The least and the greatest size of a pasted cut-out, as shares of the scene's width."""


def cut_out(patch: np.ndarray) -> np.ndarray | None:
    """The bright, warm part of `patch` as RGBA, or None if no such part stands free in it."""
    if min(patch.shape[:2]) < 14:
        return None
    scale = min(1, STORED_SIDE / max(patch.shape[:2]))
    size = [max(4, round(side * scale)) for side in patch.shape[1::-1]]
    patch = cv2.resize(patch, size)
    red, _, blue = cv2.split(patch.astype(np.float32))
    warm_or_white = np.maximum((red - blue - 25) / 50, (red - 235) / 12).clip(0, 1)
    opacity = ((red - 150) / 70).clip(0, 1) * warm_or_white
    edge = np.concatenate([opacity[0], opacity[:, 0], opacity[:, -1]])
    x, y, width, height = cv2.boundingRect((opacity > 0.5).astype(np.uint8))
    if edge.mean() > 0.1 or opacity.mean() < 0.12 or min(width, height) < 8:
        return None
    # Whatever is pasted must shine, so its brightest part is raised to full brightness.
    patch = cv2.convertScaleAbs(patch, alpha=270 / red.max())
    cutout = np.dstack([patch, (255 * opacity).astype(np.uint8)])[y : y + height, x : x + width]
    return cutout if 70 < cutout[..., 3].mean() < 200 else None


def flames_in(sample: Sample) -> list[np.ndarray]:
    picture, found = sample.picture(), []
    for box in sample.boxes[sample.boxes[:, 0] == FIRE, 1:][:2]:
        margin = 0.05 * np.tile(box[2:] - box[:2], 2) * (-1, -1, 1, 1)
        left, top, right, bottom = ((box + margin) * np.tile(picture.shape[1::-1], 2)).astype(int)
        found.append(cut_out(picture[max(0, top) : bottom, max(0, left) : right]))
    return [flame for flame in found if flame is not None]


def warm_objects_in(sample: Sample) -> list[np.ndarray]:
    """Cut-outs from a picture without fire. Pasting these too keeps a pasted look from meaning
    fire."""
    picture = sample.picture()
    warm = (picture[..., 0] > 185) & (picture[..., 0] - 60 > picture[..., 2])
    regions = cv2.connectedComponentsWithStats(warm.astype(np.uint8))[2][1:]
    largest = regions[regions[:, cv2.CC_STAT_AREA].argsort()[-3:]]
    found = (
        cut_out(picture[max(0, y - 4) : y + height + 4, max(0, x - 4) : x + width + 4])
        for x, y, width, height, _ in largest
    )
    return [thing for thing in found if thing is not None]


def paste(pixels: np.ndarray, cutout: np.ndarray, random: Random) -> Rect:
    """Pastes `cutout` at a random place and size, often with a glow. Returns its box."""
    height, width = pixels.shape[:2]
    scale = width * log_uniform(random, *WIDTH_SHARES) / np.sqrt(cutout[..., 0].size)
    scale = min(scale, 1.2)
    columns = min(width, max(4, round(cutout.shape[1] * scale)))
    rows = min(height, max(4, round(cutout.shape[0] * scale * random.uniform(0.9, 1.4))))
    method = cv2.INTER_AREA if scale < 0.7 else cv2.INTER_LINEAR
    cutout = cv2.resize(cutout, (columns, rows), interpolation=method)
    cutout = cutout[:, :: random.choice((1, -1))]
    places = [
        (random.randint(0, width - columns), random.randint(0, height - rows)) for _ in range(3)
    ]
    # A flame on a white wall can't be seen, so the darkest of three places is taken.
    x, y = min(places, key=lambda p: pixels[p[1] + rows // 2, p[0] + columns // 2].max())
    if random.random() < 0.6:
        glow = np.array([255, 140, 60]) * random.uniform(0.05, 0.5)
        radius = min(50, max(rows, columns) * random.uniform(0.5, 2))
        add_glow(pixels, x + columns // 2, y + rows // 2, radius, glow)
    blend(pixels[y : y + rows, x : x + columns], cutout[..., :3], cutout[..., 3] / 220)
    return x, y, x + columns, y + rows
