"""Draws smoke, weather and fire look-alikes, which the photographs lack, on `pixels` in place."""

import math
from random import Random

import cv2
import numpy as np

from .scene import Rect

WARM_LIGHTS = ((255, 160, 50), (255, 200, 110), (255, 60, 30), (255, 220, 40))
WHITE_LIGHTS = ((255, 240, 210), (225, 235, 255), (255, 255, 255))
SMOKE_GRID = 80
"""Smoke is computed on a grid of this many cells a side and scaled up, which is much faster."""


def log_uniform(random: Random, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def smooth_noise(random: Random, octaves: int) -> np.ndarray:
    """A smoke grid of cloud-like values around 0, with a spread of about 1."""
    generator = np.random.default_rng(random.getrandbits(32))
    total = np.zeros((SMOKE_GRID, SMOKE_GRID), np.float32)
    for octave in range(octaves):
        coarse = generator.standard_normal((3 * 2**octave,) * 2, np.float32)
        total += cv2.resize(coarse, total.shape, interpolation=cv2.INTER_CUBIC) * 0.55**octave
    return total


def blend(pixels: np.ndarray, layer: np.ndarray, opacity: np.ndarray) -> None:
    """Lays an RGB `layer` over `pixels`. The layer and its opacity are stretched to fit."""
    size = pixels.shape[1::-1]
    layer = cv2.resize(layer.clip(0, 255).astype(np.uint8), size)
    opacity = cv2.resize(opacity.clip(0, 1).astype(np.float32), size)
    pixels[:] = cv2.blendLinear(layer, pixels, opacity, 1 - opacity)


def add_glow(pixels: np.ndarray, x: int, y: int, radius: float, colour: np.ndarray) -> None:
    """Adds light that fades with distance from (x, y)."""
    reach = math.ceil(2.5 * radius)
    left, top = max(0, x - reach), max(0, y - reach)
    under = pixels[top : y + reach, left : x + reach]
    if under.size:
        down = np.exp(-(((np.arange(under.shape[0]) + top - y) / radius) ** 2))
        across = np.exp(-(((np.arange(under.shape[1]) + left - x) / radius) ** 2))
        light = np.outer(down.astype(np.float32), np.outer(across, colour).astype(np.float32))
        under[:] = cv2.add(under, cv2.convertScaleAbs(light).reshape(under.shape))


def random_point(pixels: np.ndarray, random: Random) -> tuple[int, int]:
    return random.randrange(pixels.shape[1]), random.randrange(pixels.shape[0])


def add_lamps(pixels: np.ndarray, random: Random) -> None:
    """Round lights with a halo, single or paired as headlights, some with a streak below."""
    for _ in range(random.randint(1, 3)):
        (x, y), radius = random_point(pixels, random), log_uniform(random, 1.2, 14)
        colour = np.array(random.choice(WARM_LIGHTS + WHITE_LIGHTS), np.float32)
        core, halo = log_uniform(random, 1, 8), random.uniform(0.1, 0.6)
        spacing, streak = round(radius * random.uniform(4, 8)), random.random() < 0.15
        for centre in (x, x + spacing)[: random.randint(1, 2)]:
            add_glow(pixels, centre, y, radius, colour * core)
            add_glow(pixels, centre, y, radius * 2.5, colour * halo)
            for step in range(3, 9) if streak else ():
                add_glow(pixels, centre, round(y + step * radius), radius, colour * halo / 2)


def add_window(pixels: np.ndarray, random: Random) -> None:
    """A window, screen or strip light that is clipped to white, seen at a slant."""
    corner = np.array(random_point(pixels, random))
    across = log_uniform(random, 4, 50) * np.array([1, random.uniform(-0.3, 0.3)])
    down = log_uniform(random, 3, 60) * np.array([random.uniform(-0.2, 0.2), 1])
    colour = random.choice(WHITE_LIGHTS * 2 + WARM_LIGHTS[:2])
    for pane in range(random.randint(1, 3)):
        start = corner + 1.15 * pane * across
        outline = np.array([start, start + across, start + across + down, start + down], np.int32)
        cv2.fillConvexPoly(pixels, outline, colour, cv2.LINE_AA)
    x, y = (corner + (across + down) / 2).astype(int).clip(0).tolist()
    add_glow(pixels, x, y, max(across[0], down[1]), np.array(colour) * random.uniform(0, 0.4))


def add_sign(pixels: np.ndarray, random: Random) -> None:
    """A lit panel with dark marks on it, or a bank of small lamps, blurred by its own glare."""
    rows, columns = random.randint(1, 4), random.randint(2, 7)
    cells = np.array([[random.random() for _ in range(columns)] for _ in range(rows)], np.float32)
    if random.random() < 0.5:
        light = np.pad(np.where(cells < 0.35, 2 * cells, 1), 1, constant_values=1)
    else:
        light = np.kron(cells.clip(0, 0.4) / 0.4, np.pad(np.ones((2, 2)), (0, 1)))
    light = np.pad(np.kron(light, np.ones((3, 3))), 4).astype(np.float32)
    light = cv2.GaussianBlur(light, (0, 0), random.uniform(0.6, 2))
    width = min(pixels.shape[1], round(log_uniform(random, 8, 70)))
    height = min(pixels.shape[0], max(4, round(width * log_uniform(random, 0.25, 1.8))))
    x, y = random.randint(0, pixels.shape[1] - width), random.randint(0, pixels.shape[0] - height)
    colour = np.array(random.choice(WARM_LIGHTS + WHITE_LIGHTS), np.float32)
    glow = colour * random.uniform(0, 0.4)
    add_glow(pixels, x + width // 2, y + height // 2, max(width, height), glow)
    layer = light[..., None] * colour * log_uniform(random, 1, 4)
    blend(pixels[y : y + height, x : x + width], layer, 1.5 * light)


def add_cones(pixels: np.ndarray, random: Random) -> None:
    """Orange traffic cones with a white band."""
    for _ in range(random.randint(1, 3)):
        tip, height = np.array(random_point(pixels, random)), log_uniform(random, 7, 60)
        half_width, light = height * random.uniform(0.18, 0.3), random.uniform(0.65, 1)
        orange = (255 * light, random.uniform(50, 140) * light, random.uniform(0, 70) * light)
        bands = [(0.1, 1, orange), (0.95, 1.05, orange), (0.4, 0.6, (240 * light,) * 3)]
        for top, bottom, colour in bands[: random.randint(2, 3)]:
            corners = np.array([(-top, top), (top, top), (bottom, bottom), (-bottom, bottom)])
            outline = (tip + corners * (half_width, height)).astype(np.int32)
            cv2.fillConvexPoly(pixels, outline, colour, cv2.LINE_AA)


def add_lettering(pixels: np.ndarray, random: Random) -> None:
    """A caption, a time stamp or a lit sign, in white or in the colours of a flame."""
    letters = random.choice(("0123456789:-", "ABCDEGHKMNOPRSTUZaegmos0148& "))
    text = "".join(random.choices(letters, k=random.randint(1, 12)))
    (x, y), scale = random_point(pixels, random), log_uniform(random, 0.3, 1.6)
    font, thickness = random.choice((0, 2, 3, 4, 6)), random.randint(1, round(1 + 2 * scale))
    colour = random.choice(WARM_LIGHTS + WHITE_LIGHTS)
    if random.random() < 0.4:
        cv2.putText(pixels, text, (x + 1, y + 1), font, scale, (0, 0, 0), thickness, cv2.LINE_AA)
    elif random.random() < 0.4:
        add_glow(pixels, round(x + 20 * scale), y, 25 * scale, np.array(colour) * 0.4)
    cv2.putText(pixels, text, (x, y), font, scale, colour, thickness, cv2.LINE_AA)


LOOK_ALIKES = (add_lamps, add_lamps, add_lamps, add_window, add_sign, add_cones, add_lettering)
"""Lamps are listed three times so that they are chosen most often."""


def shows_sky(pixels: np.ndarray) -> bool:
    red, _, blue, _ = cv2.mean(pixels[: len(pixels) // 6])
    return blue > max(140, red + 5)


def add_fog(pixels: np.ndarray, random: Random) -> None:
    """Outdoor fog, which thickens with distance and so towards the top. Fog gets no label."""
    depth = np.linspace(random.uniform(0.5, 1.1), random.uniform(0, 0.4), SMOKE_GRID)
    opacity = depth[:, None] + 0.04 * smooth_noise(random, 2)
    blend(pixels, np.full((1, 1, 3), random.uniform(120, 235)), opacity)


def smoke_colours(random: Random, behind: float, billows: np.ndarray) -> np.ndarray:
    """A slightly tinted grey that stands out from a background of brightness `behind`."""
    is_dark = behind > random.uniform(90, 200)
    grey = random.uniform(20, behind - 45) if is_dark else random.uniform(behind + 45, 245)
    tint = 1 + random.uniform(-0.05, 0.05) * np.array([1, 0, -1], np.float32)
    return (grey + 14 * billows)[..., None] * tint


def add_haze(pixels: np.ndarray, random: Random) -> Rect:
    """Indoor smoke that gathers under the ceiling, or fills the room. Returns its box."""
    height, width = pixels.shape[:2]
    depth = min(1.3, random.uniform(0.3, 1.8))
    down = np.linspace(0, 1, SMOKE_GRID)[:, None] + 0.07 * smooth_noise(random, 4)
    billows = smooth_noise(random, random.randint(2, 4)) * random.uniform(0.2, 0.8)
    opacity = (0.5 + 3 * (depth - down)).clip(0, 1) * (random.uniform(0.4, 0.88) + billows / 10)
    bottom = round(height * min(1, depth))
    blend(pixels, smoke_colours(random, cv2.mean(pixels[:bottom])[1], billows), opacity)
    return 0, 0, width, bottom


def add_plume(pixels: np.ndarray, random: Random) -> Rect:
    """Smoke that rises from a point, from billowing to soft and thin. Returns its body's box."""
    height, width = pixels.shape[:2]
    rows = round(height * random.uniform(0.2, 1))
    columns = min(width, round(rows * random.uniform(0.4, 1.7)))
    left, top = random.randint(0, width - columns), random.randint(0, height - rows)
    y, x = np.indices((SMOKE_GRID, SMOKE_GRID), np.float32) / (SMOKE_GRID - 1)
    octaves = random.randint(2, 5)
    rise = 1 - y + 0.04 * smooth_noise(random, octaves)
    across = 2 * x - 1 - random.uniform(-0.6, 0.6) * (rise - 0.6)
    across += random.uniform(0.05, 0.2) * rise * smooth_noise(random, octaves)
    reach = random.uniform(0.05, 0.25) + 0.45 * rise.clip(0)
    body = np.exp(-(np.abs(across / reach) ** random.uniform(2, 4)))
    body *= (random.uniform(2.5, 6) * (0.95 - rise)).clip(0, 1) * (20 * rise).clip(0, 1)
    body *= (12 * np.minimum(x, 1 - x)).clip(0, 1) * (20 * np.minimum(y, 1 - y)).clip(0, 1)
    under = pixels[top : top + rows, left : left + columns]
    behind = float(np.average(cv2.resize(under, body.shape)[..., 1], weights=body))
    billows = smooth_noise(random, octaves) * random.uniform(0.3, 1)
    opacity = body * random.uniform(0.3, 0.95) * (1 + billows * random.uniform(0.1, 0.35))
    blend(under, smoke_colours(random, behind, billows), opacity)
    dense = cv2.resize(body, (columns, rows)) > 0.3
    dx, dy, dense_width, dense_height = cv2.boundingRect(dense.astype(np.uint8))
    return left + dx, top + dy, left + dx + dense_width, top + dy + dense_height
