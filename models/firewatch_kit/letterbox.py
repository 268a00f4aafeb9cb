"""Shapes a picture for the network as the daemon does."""

import cv2
import numpy as np

from . import PAD_GREY, STRIDES


def letterbox(picture: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The 1×3×H×W input, and the size and corner (x, y) of the picture within it."""
    size = np.array(picture.shape[1::-1])
    size = (size * side / size.max()).round().astype(int)
    method = cv2.INTER_AREA if side < max(picture.shape[:2]) else cv2.INTER_LINEAR
    padding = -size % STRIDES[-1]
    corner = padding // 2
    (left, top), (right, bottom) = corner, padding - corner
    pixels = np.pad(
        cv2.resize(picture, size.tolist(), interpolation=method),
        ((top, bottom), (left, right), (0, 0)),
        constant_values=PAD_GREY,
    )
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None] / np.float32(255)), size, corner
