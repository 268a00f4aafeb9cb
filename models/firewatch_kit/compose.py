"""Turns labelled photographs into scenes more like those of a surveillance camera."""

import math
from random import Random

import cv2
import numpy as np
import torch

from . import FIRE, PAD_GREY, SMOKE, effects
from .dataset import Sample
from .scene import Cell, Placement, Scene

CAMERA_SHARE = 0.2
MOSAIC_SHARE = 0.40
HARDNESS_FLOOR = 0.03
"""Added to each empty picture's weight, so that easy ones are still drawn now and then."""


class Composer:
    def __init__(self, samples: list[Sample]) -> None:
        self.random = Random(0)
        # Smoke is the rarer and harder class, and complete labels teach more than partial ones.
        self.pool = samples + [s for s in samples if len(s.boxes) and s.smoke_labelled]
        self.flames = [s for s in samples if len(s.boxes) and (s.boxes[:, 0] != SMOKE).all()]
        self.empty = [s for s in samples if s.empty]
        self.hardness = torch.full([len(self.empty)], 0.1).share_memory_()
        """The highest score lately given to each empty picture. The trainer writes it."""
        self.row_of = {sample: row for row, sample in enumerate(self.empty)}

    def scene(self, width: int, height: int) -> Scene:
        scene = Scene(np.full((height, width, 3), PAD_GREY, np.uint8))
        kind, uniform = self.random.random(), self.random.uniform
        if kind < CAMERA_SHARE and self.empty:
            self.stage_camera_view(scene)
        elif kind < 1 - MOSAIC_SHARE:
            self.place(scene, (0, 0, width, height), self.draw(), uniform(0.8, 1.25))
        else:
            for cell in self.cells(width, height):
                self.place(scene, cell, self.draw(), uniform(0.9, 1.4))
        effects.recolour(scene.pixels, self.random)
        flames = scene.boxes[scene.boxes[:, 0] == FIRE, 1:]
        if len(flames) and self.random.random() < 0.15:
            effects.overexpose(scene.pixels, flames, self.random)
        if self.random.random() < (0.15 if scene.drawn_on or not len(scene.boxes) else 0.04):
            effects.light_by_infrared(scene.pixels, self.random)
        effects.degrade(scene.pixels, self.random)
        return scene

    def draw(self) -> Sample:
        sample = self.random.choice(self.pool)
        return self.draw_empty() if sample.empty else sample

    def draw_empty(self) -> Sample:
        """Mostly one that the network has been taking for fire or smoke."""
        rows = self.random.choices(range(len(self.empty)), k=32)
        weights = (self.hardness[rows] + HARDNESS_FLOOR).tolist()
        return self.empty[self.random.choices(rows, weights)[0]]

    def stage_camera_view(self, scene: Scene) -> None:
        """An empty view with look-alikes in it, and perhaps small flames or a plume."""
        random, pixels = self.random, scene.pixels
        whole = (0, 0, pixels.shape[1], pixels.shape[0])
        self.place(scene, whole, self.draw_empty(), 1.05 + 1.5 * random.random() ** 2)
        weather = random.random()
        if weather > 0.6 and effects.shows_sky(pixels):
            effects.add_fog(pixels, random)
        elif weather < 0.4:
            cv2.convertScaleAbs(pixels, pixels, random.uniform(0.15, 0.6))
            if random.random() < 0.4:
                effects.add_sign(pixels, random)
        if random.random() < 0.7:
            effects.add_lamps(pixels, random)
        danger = random.random()
        if danger < 0.32 and self.flames:
            self.add_distant_fires(scene)
        elif danger < 0.62:
            scene.add_boxes(np.array([[SMOKE, *effects.add_plume(pixels, random)]], np.float32))
        scene.drawn_on = danger < 0.62

    def cells(self, width: int, height: int) -> list[Cell]:
        x, y = (round(length * self.random.uniform(0.35, 0.65)) for length in (width, height))
        if self.random.random() < 0.5:
            return [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)]
        if width >= height:
            return [(0, 0, x, height), (x, 0, width, height)]
        return [(0, 0, width, y), (0, y, width, height)]

    def resized(
        self, sample: Sample, long_side: float, mirrored: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """The picture stretched a little, with its boxes in pixels."""
        picture, boxes = sample.picture(), sample.boxes.copy()
        scale = long_side / max(picture.shape[:2])
        stretch = math.exp(self.random.uniform(-0.18, 0.18))
        width = max(8, round(picture.shape[1] * scale * stretch))
        height = max(8, round(picture.shape[0] * scale / stretch))
        method = cv2.INTER_AREA if scale < 0.4 else cv2.INTER_LINEAR
        picture = cv2.resize(picture, (width, height), interpolation=method)
        if mirrored:
            picture, boxes[:, [1, 3]] = cv2.flip(picture, 1), 1 - boxes[:, [3, 1]]
        boxes[:, 1:] *= (width, height, width, height)
        return picture, boxes

    def place(self, scene: Scene, cell: Cell, sample: Sample, zoom: float) -> None:
        start, end, mirrored = np.array(cell[:2]), np.array(cell[2:]), self.random.random() < 0.5
        picture, boxes = self.resized(sample, zoom * (end - start).max(), mirrored)
        size = np.array(picture.shape[1::-1])
        slack = (end - start - size) * (self.random.random(), self.random.random())
        corner = start + slack.astype(int)
        low, high = np.maximum(corner, start), np.minimum(corner + size, end)
        (left, top), (right, bottom) = low - corner, high - corner
        scene.pixels[low[1] : high[1], low[0] : high[0]] = picture[top:bottom, left:right]
        (x0, y0), (x1, y1) = corner, corner + size
        whole = (x1, y0, x0, y1) if mirrored else (x0, y0, x1, y1)
        scene.placements.append(Placement(sample, whole, (low[0], low[1], high[0], high[1])))
        full_area = (boxes[:, 3:] - boxes[:, 1:3]).prod(1)
        boxes[:, 1:] = (boxes[:, 1:] + np.tile(corner, 2)).clip(np.tile(low, 2), np.tile(high, 2))
        scene.add_boxes(boxes[(boxes[:, 3:] - boxes[:, 1:3]).prod(1) > 0.12 * full_area])

    def add_distant_fires(self, scene: Scene) -> None:
        """Shrinks flames into the scene, one to a strip, and fades out their surroundings."""
        height, width = scene.pixels.shape[:2]
        for strip in self.random.sample(range(3), self.random.randint(1, 3)):
            size = min(height, width / 3) * self.random.uniform(0.15, 0.7)
            picture, boxes = self.resized(self.random.choice(self.flames), size, strip == 1)
            rows, columns = picture.shape[:2]
            mask = np.zeros((rows, columns), np.float32)
            for left, top, right, bottom in boxes[:, 1:].round().astype(int):
                mask[top:bottom, left:right] = 1
            lit = (picture[..., 0] / np.float32(110) - 1).clip(0, 1)
            alpha = cv2.GaussianBlur(mask * lit, (0, 0), 0.8)
            x = strip * width // 3 + self.random.randint(0, max(0, width // 3 - columns))
            y = self.random.randint(0, height - rows)
            under = scene.pixels[y : y + rows, x : x + columns]
            if alpha.sum() > 0.2 * mask.sum():
                under[:] = cv2.blendLinear(picture, under, alpha, 1 - alpha)
                boxes[:, 1:] += (x, y, x, y)
                scene.add_boxes(boxes)
