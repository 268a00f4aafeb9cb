"""Arranges labelled photographs into scenes more like those of a surveillance camera."""

import math
from random import Random

import cv2
import numpy as np
import torch

from . import FIRE, PAD_GREY, SMOKE, cutouts, drawing
from .dataset import Sample
from .scene import Placement, Rect, Scene

STAGED_SHARE = 0.28
MOSAIC_SHARE = 0.36
HARDNESS_FLOOR = 0.03
"""Added to each empty picture's weight, so that easy ones are still drawn now and then."""


class Composer:
    def __init__(self, samples: list[Sample], mosaic_share: float = MOSAIC_SHARE) -> None:
        self.random, self.mosaic_share = Random(0), mosaic_share
        # Smoke is the rarer and harder class, and complete labels teach more than partial ones.
        self.pool = samples + [s for s in samples if len(s.boxes) and s.smoke_labelled]
        self.empty = [s for s in samples if not len(s.boxes)]
        self.flames = [flame for s in samples for flame in cutouts.flames_in(s)]
        self.warm_objects = [thing for s in self.empty for thing in cutouts.warm_objects_in(s)]
        self.hardness = torch.full([len(self.empty)], 0.1).share_memory_()
        """The highest score lately given to each empty picture. The trainer updates the scores."""
        self.row_of = {sample: row for row, sample in enumerate(self.empty)}

    def scene(self, width: int, height: int) -> Scene:
        scene = Scene(np.full((height, width, 3), PAD_GREY, np.uint8))
        kind, uniform, whole = self.random.random(), self.random.uniform, (0, 0, width, height)
        if kind < STAGED_SHARE and self.empty:
            self.stage_empty_view(scene)
        elif kind < 1 - self.mosaic_share:
            self.place(scene, whole, self.pick(), uniform(0.8, 1.35))
        else:
            for cell in self.split(whole):
                # Splitting again shrinks real fires to the size of distant ones.
                for part in self.split(cell) if self.random.random() < 0.15 else [cell]:
                    self.place(scene, part, self.pick(), uniform(0.9, 1.5))
        if self.random.random() < 0.15:
            drawing.add_lettering(scene.pixels, self.random)
        return scene

    def pick(self) -> Sample:
        sample = self.random.choice(self.pool)
        return sample if len(sample.boxes) else self.pick_empty()

    def pick_empty(self) -> Sample:
        """Prefers the pictures that the network has been taking for fire or smoke."""
        rows = self.random.choices(range(len(self.empty)), k=32)
        weights = (self.hardness.numpy()[rows] + HARDNESS_FLOOR).tolist()
        return self.empty[self.random.choices(rows, weights)[0]]

    def stage_empty_view(self, scene: Scene) -> None:
        """An empty view with look-alikes in it, and perhaps small flames or drawn smoke."""
        random, pixels = self.random, scene.pixels
        whole = (0, 0, pixels.shape[1], pixels.shape[0])
        # Several pictures side by side have the fine detail of a wide view.
        for cell in self.split(whole) if random.random() < 0.25 else [whole]:
            self.place(scene, cell, self.pick_empty(), 1.1 + 0.9 * random.random() ** 2)
        weather, outdoors = random.random(), drawing.shows_sky(pixels)
        if weather > 0.6 and outdoors:
            drawing.add_fog(pixels, random)
        elif weather < 0.3:
            cv2.convertScaleAbs(pixels, pixels, random.uniform(0.15, 0.6))
        for add in random.choices(drawing.LOOK_ALIKES, k=random.randint(0, 3)):
            add(pixels, random)
        if self.warm_objects and random.random() < 0.4:
            cutouts.paste(pixels, random.choice(self.warm_objects), random)
        danger = random.random()
        if danger < 0.4 and self.flames:
            for flame in random.choices(self.flames, k=random.randint(1, 3)):
                scene.add_drawn(FIRE, cutouts.paste(pixels, flame, random))
        elif danger < 0.6:
            scene.add_drawn(SMOKE, drawing.add_plume(pixels, random))
        elif danger < 0.69 and not outdoors:
            scene.add_drawn(SMOKE, drawing.add_haze(pixels, random))

    def split(self, cell: Rect) -> list[Rect]:
        """Into two or four cells of unequal size."""
        left, top, right, bottom = cell
        x = round(left + (right - left) * self.random.uniform(0.35, 0.65))
        y = round(top + (bottom - top) * self.random.uniform(0.35, 0.65))
        columns, rows = [(left, x), (x, right)], [(top, y), (y, bottom)]
        if self.random.random() < 0.5:
            is_wide = right - left >= bottom - top
            columns, rows = (columns, [(top, bottom)]) if is_wide else ([(left, right)], rows)
        return [(x0, y0, x1, y1) for y0, y1 in rows for x0, x1 in columns]

    def resized(
        self, sample: Sample, long_side: float, mirrored: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """The picture stretched a little, with its boxes in pixels."""
        picture, boxes = sample.picture(), sample.boxes.copy()
        scale = long_side / max(picture.shape[:2])
        stretch = math.exp(self.random.uniform(-0.18, 0.18))
        width = max(8, round(picture.shape[1] * scale * stretch))
        height = max(8, round(picture.shape[0] * scale / stretch))
        if scale < 0.5:
            # Halving first avoids aliasing, and is much faster than averaging at any other ratio.
            picture = cv2.pyrDown(picture)
        picture = cv2.resize(picture, (width, height))
        if mirrored:
            picture, boxes[:, [1, 3]] = cv2.flip(picture, 1), 1 - boxes[:, [3, 1]]
        boxes[:, 1:] *= (width, height, width, height)
        return picture, boxes

    def place(self, scene: Scene, cell: Rect, sample: Sample, zoom: float) -> None:
        start, end, mirrored = np.array(cell[:2]), np.array(cell[2:]), self.random.random() < 0.5
        picture, boxes = self.resized(sample, zoom * (end - start).max(), mirrored)
        size = np.array(picture.shape[1::-1])
        slack = (end - start - size) * (self.random.random(), self.random.random())
        corner = start + slack.astype(int)
        low, high = np.maximum(corner, start), np.minimum(corner + size, end)
        (left, top), (right, bottom) = low - corner, high - corner
        scene.pixels[low[1] : high[1], low[0] : high[0]] = picture[top:bottom, left:right]
        scene.placements.append(Placement(sample, (low[0], low[1], high[0], high[1])))
        full_area = (boxes[:, 3:] - boxes[:, 1:3]).prod(1)
        boxes[:, 1:] = (boxes[:, 1:] + np.tile(corner, 2)).clip(np.tile(low, 2), np.tile(high, 2))
        scene.add_boxes(boxes[(boxes[:, 3:] - boxes[:, 1:3]).prod(1) > 0.12 * full_area])
