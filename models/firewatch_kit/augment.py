"""Turns labelled photographs into pictures more like those of a surveillance camera."""

import math
from dataclasses import dataclass, field
from random import Random

import cv2
import numpy as np

from . import INPUT_SIDE, PAD_GREY, SMOKE
from .dataset import Sample

Cell = tuple[int, int, int, int]
LAMP_COLOURS = ((255, 160, 50), (255, 200, 110), (255, 240, 210), (255, 60, 30), (225, 235, 255))


@dataclass
class Scene:
    pixels: np.ndarray
    smoke_known: np.ndarray
    """True at each pixel where a missing smoke box means that there is no smoke."""
    boxes: np.ndarray = field(default_factory=lambda: np.zeros((0, 5), np.float32))
    """Rows of class, left, top, right, bottom, in pixels."""


class Composer:
    def __init__(self, samples: list[Sample], seed: int) -> None:
        self.random = Random(seed)
        # Smoke is the rarer and harder class.
        self.pool = samples + [s for s in samples if (s.boxes[:, 0] == SMOKE).any()]
        self.empty = [s for s in samples if not len(s.boxes) and s.smoke_labelled]
        self.flames = [s for s in samples if len(s.boxes) and (s.boxes[:, 0] != SMOKE).all()]

    def scene(self, width: int, height: int) -> Scene:
        scene = Scene(
            np.full((height, width, 3), PAD_GREY, np.uint8), np.ones((height, width), bool)
        )
        whole, side, uniform = (0, 0, width, height), max(width, height), self.random.uniform
        kind = self.random.random()
        if kind < 0.10 and self.empty and self.flames:
            self.place(scene, whole, self.random.choice(self.empty), side * uniform(1, 1.3))
            self.add_lamps(scene)
            self.add_distant_fires(scene)
        elif kind < 0.55:
            zoom = min(side * uniform(0.8, 1.3), INPUT_SIDE * 1.1)
            self.place(scene, whole, self.random.choice(self.pool), zoom)
        else:
            for cell in self.cells(width, height):
                longest = max(cell[2] - cell[0], cell[3] - cell[1])
                self.place(scene, cell, self.random.choice(self.pool), longest * uniform(1, 1.5))
        scene.pixels = self.degrade(self.recolour(scene.pixels))
        return scene

    def cells(self, width: int, height: int) -> list[Cell]:
        x, y = (round(length * self.random.uniform(0.35, 0.65)) for length in (width, height))
        if self.random.random() < 0.5:
            return [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)]
        if width >= height:
            return [(0, 0, x, height), (x, 0, width, height)]
        return [(0, 0, width, y), (0, y, width, height)]

    def resized(self, sample: Sample, long_side: float) -> tuple[np.ndarray, np.ndarray]:
        """The picture stretched a little and perhaps mirrored, with its boxes in pixels."""
        picture, boxes = sample.picture(), sample.boxes.copy()
        scale = long_side / max(picture.shape[:2])
        stretch = math.exp(self.random.uniform(-0.18, 0.18))
        width = max(8, round(picture.shape[1] * scale * stretch))
        height = max(8, round(picture.shape[0] * scale / stretch))
        method = cv2.INTER_AREA if scale < 0.4 else cv2.INTER_LINEAR
        picture = cv2.resize(picture, (width, height), interpolation=method)
        if self.random.random() < 0.5:
            picture, boxes[:, [1, 3]] = cv2.flip(picture, 1), 1 - boxes[:, [3, 1]]
        boxes[:, 1:] *= (width, height, width, height)
        return picture, boxes

    def place(self, scene: Scene, cell: Cell, sample: Sample, long_side: float) -> None:
        picture, boxes = self.resized(sample, long_side)
        start, end, size = np.array(cell[:2]), np.array(cell[2:]), np.array(picture.shape[1::-1])
        slack = (end - start - size) * (self.random.random(), self.random.random())
        corner = start + slack.astype(int)
        low, high = np.maximum(corner, start), np.minimum(corner + size, end)
        target = np.s_[low[1] : high[1], low[0] : high[0]]
        (left, top), (right, bottom) = low - corner, high - corner
        scene.pixels[target] = picture[top:bottom, left:right]
        scene.smoke_known[target] = sample.smoke_labelled
        full_area = (boxes[:, 3:] - boxes[:, 1:3]).prod(1)
        boxes[:, 1:] = (boxes[:, 1:] + np.tile(corner, 2)).clip(np.tile(low, 2), np.tile(high, 2))
        sides = boxes[:, 3:] - boxes[:, 1:3]
        visible = (sides.min(1) > 3) & (sides.prod(1) > 0.12 * full_area)
        scene.boxes = np.vstack([scene.boxes, boxes[visible]])

    def add_distant_fires(self, scene: Scene) -> None:
        """Shrinks flames into the scene, one to a strip, and fades out their surroundings."""
        height, width = scene.smoke_known.shape
        for strip in self.random.sample(range(3), self.random.randint(0, 3)):
            size = min(height, width / 3) * self.random.uniform(0.2, 0.75)
            picture, boxes = self.resized(self.random.choice(self.flames), size)
            rows, columns = picture.shape[:2]
            mask = np.zeros((rows, columns), np.float32)
            for left, top, right, bottom in boxes[:, 1:].clip(0).round().astype(int):
                mask[top:bottom, left:right] = 1
            lit = (picture[..., 0] / np.float32(110) - 1).clip(0, 1)
            alpha = cv2.GaussianBlur(mask * lit, (0, 0), 0.8)
            x = strip * width // 3 + self.random.randint(0, max(0, width // 3 - columns))
            y = self.random.randint(0, height - rows)
            under = scene.pixels[y : y + rows, x : x + columns]
            if alpha.sum() > 0.2 * mask.sum():
                under[:] = cv2.blendLinear(picture, under, alpha, 1 - alpha)
                boxes[:, 1:] += (x, y, x, y)
                large_enough = (boxes[:, 3:] - boxes[:, 1:3]).min(1) > 3
                scene.boxes = np.vstack([scene.boxes, boxes[large_enough]])

    def add_lamps(self, scene: Scene) -> None:
        """Round lights with a glow, often at night: bright and warm, but not fire."""
        height, width = scene.smoke_known.shape
        if self.random.random() < 0.5:
            scene.pixels = cv2.convertScaleAbs(scene.pixels, alpha=self.random.uniform(0.2, 0.6))
        for _ in range(self.random.randint(0, 5)):
            radius = self.random.randint(2, max(3, min(height, width) // 24))
            x, y = self.random.randrange(width), self.random.randrange(height)
            left, top = max(0, x - 5 * radius), max(0, y - 5 * radius)
            under = scene.pixels[top : y + 5 * radius, left : x + 5 * radius]
            dy, dx = np.indices(under.shape[:2], np.float32)
            spread = ((dx + left - x) ** 2 + (dy + top - y) ** 2) / radius**2
            glow = self.random.uniform(1, 4) * np.exp(-spread) + 0.4 * np.exp(-spread / 6)
            under[:] = (under + glow[..., None] * self.random.choice(LAMP_COLOURS)).clip(0, 255)

    def recolour(self, pixels: np.ndarray) -> np.ndarray:
        uniform = self.random.uniform
        infrared = self.random.random() < 0.03
        grey = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        colour = 0 if infrared else uniform(0.6, 1.25)
        pixels = cv2.addWeighted(pixels, colour, grey, 1 - colour, 0)
        balance = np.array([1 if infrared else uniform(0.95, 1.05) for _ in range(3)])
        curve = np.linspace(0, 1, 256)[:, None] ** math.exp(uniform(-0.25, 0.25))
        table = 255 * curve * balance * uniform(0.72, 1.25) + uniform(-10, 15)
        return cv2.LUT(pixels, table.clip(0, 255).astype(np.uint8)[None])

    def degrade(self, pixels: np.ndarray) -> np.ndarray:
        if self.random.random() < 0.1:
            pixels = cv2.GaussianBlur(pixels, (0, 0), self.random.uniform(0.5, 1.4))
        if self.random.random() < 0.2:
            quality = (cv2.IMWRITE_JPEG_QUALITY, self.random.randint(20, 70))
            decoded = cv2.imdecode(cv2.imencode(".jpg", pixels, quality)[1], cv2.IMREAD_COLOR)
            assert decoded is not None
            return decoded
        return pixels
