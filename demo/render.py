"""Renders demo.mp4, in which a bin in a quiet yard catches fire, and the two self-test pictures.

usage: python demo/render.py    (needs NumPy, OpenCV and ffmpeg)

Everything is drawn from seeded noise. The files test the detector, so never train on them.
"""

import subprocess
from pathlib import Path

import cv2
import numpy as np

WIDTH, HEIGHT, RATE = 640, 360, 15
SECONDS, IGNITION_S = 12, 3
HORIZON = 232
BIN_X, BIN_TOP = 400, 236
ROOT = Path(__file__).parent.parent

FLAME_HEAT = (0, 0.15, 0.35, 0.6, 0.85, 1)
FLAME_RGB = np.array(
    [(120, 20, 0), (215, 65, 8), (252, 130, 20), (255, 195, 55), (255, 238, 150), (255, 252, 225)]
)

random = np.random.default_rng(1)
Y, X = np.indices((HEIGHT, WIDTH), np.float32)


def noise(blur: float) -> np.ndarray:
    """Tileable noise with a standard deviation of 1, and features about `blur` pixels wide."""
    spectrum = np.fft.rfft2(random.standard_normal((HEIGHT, WIDTH)))
    frequency = np.hypot(np.fft.fftfreq(HEIGHT)[:, None], np.fft.rfftfreq(WIDTH))
    field = np.fft.irfft2(spectrum * np.exp(-2 * (np.pi * blur * frequency) ** 2))
    return (field / field.std()).astype(np.float32)


def yard() -> np.ndarray:
    scene = np.full((HEIGHT, WIDTH, 3), (40, 42, 40), np.float32)
    for row, top in enumerate(range(0, HORIZON, 16)):
        for left in range(-20 * (row % 2), WIDTH, 40):
            shade = np.array([92, 78, 66]) * random.uniform(0.88, 1.08)
            cv2.rectangle(scene, (left, top), (left + 38, top + 14), shade.tolist(), -1)
    scene[HORIZON:] = (72, 74, 76)
    cv2.rectangle(scene, (52, 62), (236, HORIZON), (38, 44, 50), -1)
    for top in range(68, HORIZON - 4, 9):
        cv2.rectangle(scene, (58, top), (230, top + 6), (62, 92, 124), -1)
    cv2.rectangle(scene, (520, 70), (600, 130), (190, 192, 190), -1)
    for left in (524, 562):
        cv2.rectangle(scene, (left, 74), (left + 34, 126), (34, 46, 58), -1)
    for near, far in ((-40, 52), (215, 236)):
        cv2.line(scene, (far, HORIZON + 4), (near, HEIGHT), (176, 178, 172), 3)
    cv2.ellipse(scene, (BIN_X + 8, 304), (54, 8), 0, 0, 360, (44, 45, 47), -1)
    cv2.rectangle(scene, (BIN_X - 40, BIN_TOP), (BIN_X + 40, 302), (34, 62, 48), -1)
    for top in (BIN_TOP, 258, 280):
        cv2.rectangle(scene, (BIN_X - 42, top), (BIN_X + 42, top + 3), (24, 42, 34), -1)
    weathering = 1 + 0.01 * noise(14) + 0.03 * noise(0.7)
    return cv2.GaussianBlur(scene, (0, 0), 0.6) * weathering[..., None] * 0.9


OCTAVES = [(noise(blur), weight) for blur, weight in ((9, 0.75), (4, 0.5), (1.7, 0.25))]


def turbulence(seconds: float, offset: int) -> np.ndarray:
    """Noise in vertical streaks that rise over time. Finer streaks rise faster."""
    total = np.zeros_like(X)
    for index, (field, weight) in enumerate(OCTAVES):
        rows = (Y * 0.5 + seconds * (70 + 22 * index)) % HEIGHT
        total += weight * cv2.remap(
            field, X + offset, rows, cv2.INTER_LINEAR, None, cv2.BORDER_WRAP
        )
    return total


def burn(scene: np.ndarray, seconds: float) -> np.ndarray:
    size = min(1, 0.45 + 0.4 * (seconds - IGNITION_S))
    up = (BIN_TOP - Y) / (125 * size)
    across = (X - BIN_X + 13 * up * turbulence(seconds, 200)) / (44 * size)
    body = 1 - across**2 / (1 - 0.55 * up.clip(0, 1)) - 0.95 * up
    heat = (body + (0.12 + 0.26 * up.clip(0, 1)) * turbulence(seconds, 0)).clip(0, 1) * (up > 0)
    flame = np.stack([np.interp(heat, FLAME_HEAT, channel) for channel in FLAME_RGB.T], -1)
    glow = cv2.GaussianBlur(heat, (0, 0), 22)[..., None] * (210, 85, 10)
    opacity = (heat * 5).clip(0, 1)[..., None]
    return (scene + glow) * (1 - opacity) + flame * opacity


def main() -> None:
    scene, frames = yard(), []
    for seconds in (index / RATE for index in range(SECONDS * RATE)):
        frame = burn(scene, seconds) if seconds >= IGNITION_S else scene
        frames.append((frame + random.normal(0, 1.5, (HEIGHT, WIDTH, 1))).clip(0, 255).astype("u1"))
    raw = f"-f rawvideo -pix_fmt rgb24 -s {WIDTH}x{HEIGHT} -r {RATE} -i -"
    coded = f"-pix_fmt yuv420p -colorspace smpte170m -c:v libx264 -crf 25 -bf 0 -g {2 * RATE}"
    subprocess.run(
        ["ffmpeg", "-y", "-v", "error", *raw.split(), *coded.split(), ROOT / "demo/demo.mp4"],
        input=np.stack(frames).tobytes(),
        check=True,
    )
    for name, frame in (("quiet", frames[0]), ("fire", frames[-1])):
        path = ROOT / f"models/self-test-{name}.jpg"
        cv2.imwrite(str(path), frame[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, 80))


if __name__ == "__main__":
    main()
