"""What a surveillance camera does to a scene: exposure, monochrome, blur, noise, compression.

Each effect takes and returns a batch of RGB pictures in 0..1 on the training device, and draws
its own strength for each picture.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

BLOCK = 8
"""The side of a compression block, in pixels."""


def uniform(images: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    """A random value for each picture, shaped to multiply `images`."""
    return images.new_empty(len(images), channels, 1, 1).uniform_(low, high)


def luma(images: Tensor) -> Tensor:
    red, green, blue = images.split(1, 1)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def resize(images: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(images, like.shape[2:], mode="bilinear")


def blur(images: Tensor, radius: int) -> Tensor:
    coarse = functional.avg_pool2d(images, radius, ceil_mode=True)
    return resize(functional.avg_pool2d(coarse, 3, 1, 1, count_include_pad=False), images)


def bloom(light: Tensor) -> Tensor:
    """The halo that a lens spreads around `light`."""
    spreads = ((2, 0.6), (6, 0.6), (20, 0.7))
    halos = [blur(light, radius) * uniform(light, 0, 1) ** 2 * most for radius, most in spreads]
    return halos[0] + halos[1] + halos[2]


def vary_colour(images: Tensor) -> Tensor:
    images = luma(images).lerp(images, uniform(images, 0.6, 1.25)).clamp(0, 1)
    gain = uniform(images, 0.78, 1.2) * uniform(images, 0.95, 1.05, 3)
    return images ** uniform(images, -0.25, 0.25).exp() * gain + uniform(images, -0.04, 0.05)


def clip_flames(images: Tensor, in_fire_box: Tensor) -> Tensor:
    """Exposure set for the room: flames turn white, with an orange, pink or colourless fringe.

    In a picture without fire the brightest places turn white, so that the effect is no clue.
    """
    red, _, blue = images.split(1, 1)
    warm = torch.minimum(red - uniform(red, 0.55, 0.8), red - blue - 0.08) * 7
    bright = (luma(images) - 0.82) * 9
    flames, outside = torch.maximum(warm, bright).clamp(0, 1), 1 - in_fire_box
    # Where a box's surroundings are as bright as the flame, whitening would only draw the box.
    surroundings = blur(flames * outside, 6) / (blur(outside, 6) + 0.02)
    flames = flames * blur(in_fire_box, 2) * (1 - 1.5 * surroundings).clamp(min=0)
    lamps = torch.maximum(warm * (red > 0.92), bright).clamp(0, 1)
    lit = torch.where(in_fire_box.amax((2, 3), keepdim=True) > 0, flames, lamps)
    fringe = torch.cat([torch.ones_like(red[..., :1, :1]), uniform(red, 0.5, 1, 2)], 1)
    fringe[:, 2] *= uniform(red, 0.5, 1)[:, 0]
    fringe[:, 1] = fringe[:, 1].clamp(max=0.55 + 0.45 * fringe[:, 2])
    # Many security cameras show little colour, even by day.
    images = images.lerp(luma(images), uniform(red, -0.5, 1).clamp(min=0) * 0.9)
    return images + lit * uniform(red, 0.4, 1.5) + bloom(lit) * fringe


def overexpose(images: Tensor) -> Tensor:
    """Too much exposure for the whole picture. A clipped channel spills into the others."""
    light = images**2.2 * uniform(images, 0.2, 1.1).exp()
    excess = (light - 1).clamp(0, 2).amax(1, keepdim=True)
    light = light + excess * uniform(images, 0.1, 0.8) + 0.25 * bloom(excess)
    return light ** (1 / 2.2)


def darken(images: Tensor) -> Tensor:
    """Dusk or night. In about half of the pictures, whatever shines stays bright."""
    shining = ((images.amax(1, keepdim=True) - 0.75) * 5).clamp(0, 1)
    gain = uniform(images, 0.3, 0.75)
    return images * (gain + (1 - gain) * shining * (uniform(images, 0, 1) > 0.5))


def spotlight(images: Tensor, narrowest: float) -> Tensor:
    """1 at a random place in each picture, falling towards 0 away from there."""
    height, width = images.shape[2:]
    y = torch.linspace(0, 1, height, device=images.device)[:, None] - uniform(images, 0.1, 1)
    x = torch.linspace(0, 1, width, device=images.device) - uniform(images, 0.1, 0.9)
    return (-(x**2 + y**2 * (height / width) ** 2) / uniform(images, narrowest, 0.6) ** 2).exp()


def add_glare(images: Tensor) -> Tensor:
    """Stray light from a strong lamp, which washes out the part of the picture around it."""
    spot = spotlight(images, 0.08)
    light = spot * uniform(images, 0.1, 0.45) + spot**40 * uniform(images, 0, 2)
    return images + light * uniform(images, 0.85, 1, 3)


def monochrome(images: Tensor) -> Tensor:
    return luma(images).expand_as(images)


def infrared(images: Tensor) -> Tensor:
    """Night mode: red things are pale, and the camera's own lamp lights only what is near."""
    grey = luma(images).lerp(images[:, :1], uniform(images, 0.3, 1))
    light = uniform(images, 0.3, 0.8) + uniform(images, 0.2, 1) * spotlight(images, 0.3)
    shining = ((grey - 0.85) * 8).clamp(0, 1)
    return (grey * light.lerp(light.clamp(min=1.1), shining)).expand_as(images)


def soften(images: Tensor) -> Tensor:
    """From an over-sharpened picture to one of a third of the resolution."""
    soft = resize(functional.avg_pool2d(images, 3, 2, 1, count_include_pad=False), images)
    return images.lerp(soft, uniform(images, -0.8, 1.8).clamp(max=1))


def add_noise(images: Tensor) -> Tensor:
    """A sensor at high gain: fine noise in brightness, and coarser blotches of colour."""
    is_coloured = (images[:, :1] != images[:, 2:]).any(2, keepdim=True).any(3, keepdim=True)
    blotches = resize(torch.randn_like(images[..., ::2, ::2]), images) * uniform(images, 0, 1.2)
    noise = torch.randn_like(images[:, :1]) + blotches.where(is_coloured, blotches[:, :1])
    return images + noise * uniform(images, 0.06, 0.21) ** 2


def compress(images: Tensor) -> Tensor:
    """Rounds each block's cosine transform and halves the colour resolution, as codecs do."""
    index = torch.arange(BLOCK, device=images.device)
    basis = functional.normalize(((index + 0.5) * index[:, None] * math.pi / BLOCK).cos(), dim=1)
    steps = uniform(images, 0.1, 0.33)[..., None] ** 2 * (0.6 + (index + index[:, None]) / 3)
    grey = luma(images)
    blocks = grey[:, 0].unfold(1, BLOCK, BLOCK).unfold(2, BLOCK, BLOCK).flatten(3)
    transform, steps = torch.kron(basis, basis), steps.flatten(3)
    blocks = ((blocks @ transform.T / steps).round() * steps) @ transform
    coded = blocks.unflatten(3, (BLOCK, BLOCK)).transpose(2, 3).reshape(grey.shape)
    return coded + resize(functional.avg_pool2d(images - grey, 2), images)


def apply_to_share(
    share: float, effect: Callable[..., Tensor], images: Tensor, *more: Tensor
) -> None:
    """Changes a random share of `images` in place, without waiting for the device."""
    if count := int(share * len(images) + torch.rand(()).item()):
        chosen = torch.randperm(len(images), device=images.device)[:count]
        images[chosen] = effect(images[chosen], *(x[chosen] for x in more)).clamp(0, 1)


@torch.no_grad()
def simulate(images: Tensor, in_fire_box: Tensor) -> Tensor:
    """`images` as assorted cameras show them. `in_fire_box` is a 0 or 1 map of any resolution."""
    images = images.clone(memory_format=torch.contiguous_format)
    apply_to_share(0.9, vary_colour, images)
    apply_to_share(0.25, clip_flames, images, resize(in_fire_box.float(), images))
    for share, effect in (
        (0.15, darken),
        (0.1, overexpose),
        (0.07, add_glare),
        (0.1, infrared),
        (0.25, monochrome),
        (0.3, soften),
        (0.25, add_noise),
        (0.4, compress),
    ):
        apply_to_share(share, effect, images)
    return images
