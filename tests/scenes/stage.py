"""Makes test videos by adding small flames, posters, lamps, drawn smoke and haze to real footage.

usage: stage.py CLIPS FOLDER    writes every scene and a clips.json, for `firewatchd eval`
"""

import itertools
import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np

RATE, SECONDS = 5, 30
ONSET_S = 10
"""When a flame or a lamp appears. The 20 s that remain are the time allowed for an alarm."""
HAZE_FILLS_S = 90
"""How long haze takes to reach its full thickness."""

FLAMES = {
    "log_fire_close": (0.35, 0, 0.75, 0.85),
    "model_fire_yard": (0.3, 0, 0.7, 0.8),
    "paper_fire_dark": (0.3, 0.3, 0.6, 0.7),
}
"""Clips with one flame, and a box around it."""


@dataclass(frozen=True)
class Scene:
    name: str
    label: str
    onset_s: float | None
    frames: Callable[[], Iterator[np.ndarray]]
    """BGR, at `RATE`."""


@cache
def footage(path: Path) -> list[np.ndarray]:
    video = cv2.VideoCapture(str(path))
    frames: list[np.ndarray] = []
    step = round(video.get(cv2.CAP_PROP_FPS) / RATE)
    while len(frames) < SECONDS * RATE and all(video.grab() for _ in range(step)):
        frames.append(video.retrieve()[1])
    return frames


def looped(
    path: Path, size: tuple[int, int] = (640, 360), seconds: int = SECONDS
) -> Iterator[tuple[float, np.ndarray]]:
    """The time and picture of each frame, with the clip repeated to fill `seconds`."""
    for index, frame in zip(range(seconds * RATE), itertools.cycle(footage(path))):
        yield index / RATE, cv2.resize(frame, size)


def patch_at(frame: np.ndarray, place: tuple[float, float], like: np.ndarray) -> np.ndarray:
    x, y = int(place[0] * frame.shape[1]), int(place[1] * frame.shape[0])
    return frame[y : y + like.shape[0], x : x + like.shape[1]]


def small_flame(quiet: Path, burning: Path, place: tuple[float, float]) -> Iterator[np.ndarray]:
    """The flame is 1% of a 1080p picture's width, measured across its pixels in a usual frame."""
    height, width = footage(burning)[0].shape[:2]
    left, top, right, bottom = (np.array(FLAMES[burning.stem]) * ([width, height] * 2)).astype(int)
    crops = [frame[top:bottom, left:right].astype(np.float32) for frame in footage(burning)]
    alphas = [(np.minimum(c[..., 2] - 170, c[..., 1] - 80) / 50).clip(0, 1) for c in crops]
    scale = 0.01 * 1920 / np.median([((alpha > 0.5).sum(0) > 2).sum() for alpha in alphas])
    layers = (np.dstack([c * a[..., None], a]) for c, a in zip(crops, alphas, strict=True))
    flames = itertools.cycle(
        cv2.resize(layer, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        for layer in layers
    )
    for seconds, frame in looped(quiet, (1920, 1080)):
        if seconds >= ONSET_S:
            flame = next(flames)
            under = patch_at(frame, place, flame)
            under[:] = (under * (1 - flame[..., 3:]) + flame[..., :3]).clip(0, 255)
        yield frame


def poster(quiet: Path, burning: Path, width: int) -> Iterator[np.ndarray]:
    picture = cv2.resize(footage(burning)[9], (width, width * 3 // 4), interpolation=cv2.INTER_AREA)
    for seconds, frame in looped(quiet):
        patch_at(frame, (0.2, 0.15), picture)[:] = picture * (0.9 + 0.1 * np.sin(seconds / 2))
        yield frame


def lamp(quiet: Path, radius: int, is_on: Callable[[float], bool]) -> Iterator[np.ndarray]:
    """An orange light, taller than wide, that also lights its surroundings."""
    y, x = np.indices((360, 640), np.float32)
    spread = ((x - 400) ** 2 + (y - 150) ** 2 / 2) / radius**2
    glow = (2.5 * np.exp(-spread) + 0.4 * np.exp(-spread / 12))[..., None] * np.array(
        [25, 130, 255], np.float32
    )
    for seconds, frame in looped(quiet):
        yield (frame * np.float32(0.6) + glow * is_on(seconds)).clip(0, 255).astype(np.uint8)


def shaken(burning: Path) -> Iterator[np.ndarray]:
    random = np.random.default_rng(0)
    for _, frame in looped(burning, (680, 400)):
        x, y = random.integers(0, 40, 2)
        yield frame[y : y + 360, x : x + 640]


def filled(burning: Path, left: int, top: int) -> Iterator[np.ndarray]:
    """A part of the flames, enlarged four times."""
    for _, frame in looped(burning):
        yield cv2.resize(frame[top : top + 90, left : left + 160], (640, 360))


def slow_smoke(room: Path, grey: int) -> Iterator[np.ndarray]:
    """Puffs leave the floor, widen and thin out. The first takes 20 s to reach the ceiling."""
    random = np.random.default_rng(1)
    born, sway, phase = np.arange(0, SECONDS, 0.05), *random.normal(size=(2, SECONDS * 20))
    for seconds, frame in looped(room):
        density, age = np.zeros((180, 320), np.float32), seconds - born
        xs = 150 + 2 * age * sway + 1.2 * age * np.sin(born * 0.9) + 2 * np.sin(age + 3 * phase)
        for x, y, old in zip(xs, 165 - 8 * age + 3 * phase, age, strict=True):
            if old > 0:
                puff = np.zeros_like(density)
                density += cv2.circle(
                    puff, (int(x), int(y)), int(3 + old), (0.35 / (1 + old / 4),), -1
                )
        alpha = 0.9 * (1 - np.exp(-cv2.resize(cv2.GaussianBlur(density, (0, 0), 2), (640, 360))))
        yield (frame * (1 - alpha[..., None]) + grey * alpha[..., None]).astype(np.uint8)


def haze(room: Path, grey: int) -> Iterator[np.ndarray]:
    """An even veil with no outline thickens steadily, until it takes 80% of the contrast."""
    for seconds, frame in looped(room, seconds=ONSET_S + HAZE_FILLS_S + 20):
        kept = 0.2 ** min(max(seconds - ONSET_S, 0) / HAZE_FILLS_S, 1)
        yield cv2.convertScaleAbs(frame, alpha=kept, beta=grey * (1 - kept))


def scenes(clips: Path) -> Iterator[Scene]:
    def scene(
        label: str, onset_s: float | None, name: str, make: Callable, *parts: object
    ) -> Scene:
        paths = [clips / f"{part}.mp4" if isinstance(part, str) else part for part in parts]
        name = "-".join([name, *(part for part in parts if isinstance(part, str))])
        return Scene(name, label, onset_s, lambda: make(*paths))

    views = {
        "london_junction_1": (0.7, 0.6),
        "car_park_1": (0.3, 0.4),
        "city_jam_night": (0.5, 0.3),
    }
    for (view, place), flame in itertools.product(views.items(), FLAMES):
        yield scene("fire", ONSET_S, "small", small_flame, view, flame, place)
    for view, burning, width in (
        ("office_walking", "campfire_night", 160),
        ("london_junction_1", "van_fire_roadside", 260),
        ("brick_plaza", "house_fire_night", 90),
    ):
        yield scene("none", None, "poster", poster, view, burning, width)
    for view, radius, period in (
        ("car_park_1", 6, 0.7),
        ("office_tv_1", 14, 1.0),
        ("slip_road", 9, 2.4),
    ):
        yield scene("none", None, "beacon", lamp, view, radius, lambda t, p=period: t % p < p / 2)
        yield scene("none", None, "switched", lamp, view, 2 * radius, lambda t: t >= ONSET_S)
    for burning in ("roadside_car_fire", "controlled_burn_crew"):
        yield scene("fire", 0, "shaken", shaken, burning)
    for burning, left, top in (("log_fire_close", 280, 40), ("roadside_car_fire", 360, 95)):
        yield scene("fire", 0, "filled", filled, burning, left, top)
    for room, grey in (
        ("lab_red_bag_1", 205),
        ("office_tv_1", 200),
        ("corridor_ir_1", 190),
        ("office_walking", 60),
    ):
        yield scene("smoke", 0, "smoke", slow_smoke, room, grey)
    for room, grey in (("lab_red_bag_1", 190), ("office_tv_1", 170), ("corridor_ir_1", 160)):
        yield scene("smoke", ONSET_S, "haze", haze, room, grey)


def write(chosen: list[Scene], folder: Path) -> Path:
    """Writes the videos and their clips.json, and returns the path of clips.json."""
    entries = []
    for scene in chosen:
        frames, file = scene.frames(), f"{scene.name}.mp4"
        first = next(frames)
        raw = f"-f rawvideo -pix_fmt bgr24 -s {first.shape[1]}x{first.shape[0]} -r {RATE} -i -"
        coded = "-vf format=yuv420p,noise=alls=3:allf=t -preset ultrafast -crf 23 -g 10"
        command = ["ffmpeg", "-v", "error", "-y", *raw.split(), *coded.split(), str(folder / file)]
        with subprocess.Popen(command, stdin=subprocess.PIPE) as ffmpeg:
            assert ffmpeg.stdin
            ffmpeg.stdin.writelines(frame.tobytes() for frame in itertools.chain([first], frames))
        entries.append({"file": file, "label": scene.label, "onset_s": scene.onset_s})
    (folder / "clips.json").write_text(json.dumps(entries))
    return folder / "clips.json"


if __name__ == "__main__":
    Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
    write(list(scenes(Path(sys.argv[1]))), Path(sys.argv[2]))
