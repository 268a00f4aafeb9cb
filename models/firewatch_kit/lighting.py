"""Fixed changes to a picture, for scoring a model on what a camera shows in hard light.

Unlike the random effects in `camera`, these are the same for every picture and read no labels.
"""

from collections.abc import Callable

import cv2
import numpy as np

Alteration = Callable[[np.ndarray], np.ndarray]
"""From RGB bytes to RGB bytes."""


def monochrome(picture: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)


def clipped(picture: np.ndarray) -> np.ndarray:
    """One stop too much exposure. What a channel can't hold spills into the others, so a flame
    turns white."""
    light = 2 * (picture / np.float32(255)) ** 2.2
    light += (light.max(2, keepdims=True) - 1).clip(0)
    return (255 * light.clip(0, 1) ** (1 / 2.2)).round().astype(np.uint8)


ALTERATIONS: dict[str, Alteration] = {
    "colour": np.asarray,
    "monochrome": monochrome,
    "clipped": clipped,
}
