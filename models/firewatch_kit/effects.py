"""What cameras add to a scene and photographs lack. Each effect draws on `pixels` in place."""

import math
from random import Random

import cv2
import numpy as np

LAMP_COLOURS = ((255, 160, 50), (255, 200, 110), (255, 240, 210), (255, 60, 30), (225, 235, 255))


def clouds(random: Random, width: int, height: int, octaves: int) -> np.ndarray:
    """Smooth noise around 0, with a spread of about 1."""
    generator = np.random.default_rng(random.getrandbits(32))
    total = np.zeros((height, width), np.float32)
    for octave in range(octaves):
        coarse = generator.standard_normal((3 * 2**octave,) * 2, np.float32)
        total += cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC) * 0.55**octave
    return total


def veil(pixels: np.ndarray, colour: np.ndarray, alpha: np.ndarray) -> None:
    alpha = alpha.clip(0, 1)[..., None]
    pixels[:] = (pixels * (1 - alpha) + colour * alpha).clip(0, 255)


def add_lamps(pixels: np.ndarray, random: Random) -> None:
    """Round lights with a glow: bright and warm, but not fire."""
    height, width = pixels.shape[:2]
    for _ in range(random.randint(0, 5)):
        radius = random.randint(2, max(3, min(height, width) // 20))
        x, y = random.randrange(width), random.randrange(height)
        left, top = max(0, x - 5 * radius), max(0, y - 5 * radius)
        under = pixels[top : y + 5 * radius, left : x + 5 * radius]
        dy, dx = np.indices(under.shape[:2], np.float32)
        spread = ((dx + left - x) ** 2 + (dy + top - y) ** 2) / radius**2
        glow = random.uniform(1, 4) * np.exp(-spread) + 0.4 * np.exp(-spread / 6)
        under[:] = (under + glow[..., None] * random.choice(LAMP_COLOURS)).clip(0, 255)


def add_sign(pixels: np.ndarray, random: Random) -> None:
    """Lit lettering, in the colours of a flame."""
    height, width = pixels.shape[:2]
    strokes = np.zeros((height, width), np.uint8)
    word = "".join(random.choices("ABCDEGHKMNOPRSTUZaegmos0258&", k=random.randint(1, 6)))
    corner = (random.randrange(width * 3 // 4), random.randrange(height // 8, height))
    scale = random.uniform(0.4, max(0.5, height / 130))
    cv2.putText(strokes, word, corner, random.randrange(8), scale, (255,), round(1 + scale))
    core = strokes / np.float32(255)
    glow = 1.5 * cv2.GaussianBlur(core, (0, 0), 3 * scale) + random.uniform(0.7, 2.5) * core
    pixels[:] = (pixels + glow[..., None] * random.choice(LAMP_COLOURS[:4])).clip(0, 255)


def shows_sky(pixels: np.ndarray) -> bool:
    red, _, blue = pixels[: len(pixels) // 6].mean((0, 1))
    return blue > max(140, red + 10)


def add_fog(pixels: np.ndarray, random: Random) -> None:
    """It thickens with distance, so upwards. For outdoor scenes: indoors, that would be smoke."""
    height, width = pixels.shape[:2]
    depth = np.linspace(random.uniform(0.5, 1.1), random.uniform(0, 0.4), height, dtype=np.float32)
    alpha = depth[:, None] + 0.06 * clouds(random, width, height, 2)
    veil(pixels, np.full(3, random.uniform(120, 235), np.float32), alpha)


def add_plume(pixels: np.ndarray, random: Random) -> tuple[int, int, int, int]:
    """Smoke that rises from a point, from billowing to soft and thin. Gives the box of its body."""
    height, width = pixels.shape[:2]
    rows = round(height * random.uniform(0.3, 1))
    columns = min(width, round(rows * random.uniform(0.5, 1.7)))
    left, top = random.randint(0, width - columns), random.randint(0, height - rows)
    y, x = np.indices((rows, columns), np.float32)
    octaves = random.randint(2, 5)
    rise = 1 - y / rows + 0.04 * clouds(random, columns, rows, octaves)
    across = 2 * x / columns - 1 - random.uniform(-0.6, 0.6) * (rise - 0.6)
    across += random.uniform(0.05, 0.16) * rise * clouds(random, columns, rows, octaves)
    reach = random.uniform(0.05, 0.25) + 0.45 * rise.clip(0)
    body = np.exp(-(np.abs(across / reach) ** random.uniform(2, 4)))
    body *= (random.uniform(2.5, 6) * (0.95 - rise)).clip(0, 1) * (20 * rise).clip(0, 1)
    body *= (12 * np.minimum(x, columns - x) / columns).clip(0, 1)
    under = pixels[top : top + rows, left : left + columns]
    behind = float(np.average(under.mean(2), weights=body))
    is_dark = behind > random.uniform(80, 190)
    grey = random.uniform(20, behind - 45) if is_dark else random.uniform(behind + 45, 245)
    billows = clouds(random, columns, rows, octaves) * random.uniform(0.3, 1)
    veil(under, (grey + 14 * billows)[..., None], body * (random.uniform(0.5, 0.95) + billows / 8))
    dx, dy, dense_width, dense_height = cv2.boundingRect((body > 0.3).astype(np.uint8))
    return left + dx, top + dy, left + dx + dense_width, top + dy + dense_height


def overexpose(pixels: np.ndarray, flames: np.ndarray, random: Random) -> None:
    """A camera set for the room shows the flames in these boxes as white, in a glow."""
    lit = np.zeros(pixels.shape[:2], np.float32)
    for left, top, right, bottom in flames.round().astype(int):
        red, _, blue = cv2.split(pixels[top:bottom, left:right].astype(np.float32))
        lit[top:bottom, left:right] = (np.minimum(red - 160, red - blue - 10) / 50).clip(0, 1)
    reach = float(np.clip((flames[:, 2] - flames[:, 0]).mean() / 4, 1.5, 10))
    core = cv2.GaussianBlur(lit, (0, 0), random.uniform(0.5, 1.5)) * random.uniform(100, 330)
    glow = cv2.GaussianBlur(lit, (0, 0), reach) * random.uniform(0.2, 1.1)
    pixels[:] = (
        pixels + core[..., None] + glow[..., None] * np.array([255, 130, 80], np.float32)
    ).clip(0, 255)


def light_by_infrared(pixels: np.ndarray, random: Random) -> None:
    """Grey and grainy, glaring near the camera's own lamp and dark away from it."""
    height, width = pixels.shape[:2]
    y, x = np.indices((height, width), np.float32)
    away = (x / width - random.uniform(0.3, 0.7)) ** 2 + (y / height - random.uniform(0.5, 1)) ** 2
    light = 0.15 + random.uniform(0.8, 2) * np.exp(-away * random.uniform(1, 7))
    grain = np.random.default_rng(random.getrandbits(32)).standard_normal(x.shape, np.float32)
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) * light + grain * random.uniform(1, 8)
    pixels[:] = cv2.GaussianBlur(grey, (0, 0), random.uniform(0.4, 1.2)).clip(0, 255)[..., None]


def recolour(pixels: np.ndarray, random: Random) -> None:
    uniform = random.uniform
    grey = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    colour = uniform(0.65, 1.2)
    cv2.addWeighted(pixels, colour, grey, 1 - colour, 0, pixels)
    balance = np.array([uniform(0.96, 1.04) for _ in range(3)])
    curve = np.linspace(0, 1, 256)[:, None] ** math.exp(uniform(-0.25, 0.25))
    table = 255 * curve * balance * uniform(0.72, 1.2) + uniform(-10, 15)
    cv2.LUT(pixels, table.clip(0, 255).astype(np.uint8)[None], pixels)


def add_grain(pixels: np.ndarray, random: Random) -> None:
    """A sensor at high gain: fine noise in brightness, and coarser blotches of colour."""
    height, width = pixels.shape[:2]
    generator = np.random.default_rng(random.getrandbits(32))
    strength, planes = random.uniform(1, 9), []
    for share, size in (
        (1, random.uniform(1, 1.5)),
        *[(random.random(), random.uniform(1, 3))] * 2,
    ):
        coarse = generator.standard_normal((round(height / size), round(width / size)), np.float32)
        planes.append(cv2.resize(coarse, (width, height)) * 1.3 * strength * share)
    noisy = cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb) + cv2.merge(planes) + 0.5
    cv2.cvtColor(noisy.clip(0, 255).astype(np.uint8), cv2.COLOR_YCrCb2RGB, pixels)


def degrade(pixels: np.ndarray, random: Random) -> None:
    if random.random() < 0.1:
        cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.5, 1.4), pixels)
    if random.random() < 0.35:
        add_grain(pixels, random)
    if random.random() < 0.2:
        quality = (cv2.IMWRITE_JPEG_QUALITY, random.randint(20, 70))
        pixels[:] = cv2.imdecode(cv2.imencode(".jpg", pixels, quality)[1], cv2.IMREAD_COLOR)
