"""Augmentation pipelines, from images [B, 3, H, W] in [0, 1] to the same."""

import math
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
import torchvision.transforms.v2.functional as T
from torch import Tensor

from ttabench.blocks.augmix import augmix
from ttabench.blocks.draws import shuffled, uniform


def augment(name: str, images: Tensor, view: int = 1) -> Tensor:
    """The `view`-th view of a step, counted from 1. `flip` and `roll` have nothing random, and serve the traces."""
    if name == "roll":
        return images.roll(view, -1)
    return _PIPELINES[name](images)


def warp(images: Tensor, *, soft: bool = True) -> Tensor:
    """One rotation, shift, scaling and mirroring for the whole batch. `soft` repeats the edges and blurs a little."""
    height, width = images.shape[-2:]
    pads = [side // 2 for side in (width, height)]
    margin = 2 if soft else 0  # what the blur reads beyond the crop
    padded = F.pad(images, [pads[0]] * 2 + [pads[1]] * 2, "replicate" if soft else "reflect")
    # Only the pixels that the final crop keeps are sampled: a quarter of the padded image.
    angle, scale = math.radians(uniform(-15, 15)), uniform(0.9, 1.1)
    cos, sin = math.cos(angle) / scale, math.sin(angle) / scale
    x, y = (
        torch.arange(-margin, side + margin, dtype=images.dtype, device=images.device)
        - ((side - 1) / 2 + round(uniform(-1, 1) * full / 16))
        for side, full in ((width, padded.shape[-1]), (height, padded.shape[-2]))
    )
    grid = torch.stack(
        [(cos * x + sin * y[:, None]) / padded.shape[-1], (cos * y[:, None] - sin * x) / padded.shape[-2]], -1
    )
    images = F.grid_sample(padded, 2 * grid.expand(len(images), -1, -1, -1), align_corners=False)
    if soft:
        images = T.gaussian_blur(images, [5, 5], [uniform(0.001, 0.5)] * 2)[..., margin:-margin, margin:-margin]
    return _maybe_mirror(images)


def colour_shift(images: Tensor) -> Tensor:
    """For each image: colour jitter, then inversion and greyscale, each at even odds."""

    def shift(image: Tensor) -> Tensor:
        image = _jitter(image, brightness=0.4, contrast=0.4, saturation=0.4, hue=0.1)
        image = 1 - image if uniform() < 0.5 else image
        return T.rgb_to_grayscale(image, 3) if uniform() < 0.5 else image

    return _each(shift, images)


def _cotta(images: Tensor, *, soft: bool = True) -> Tensor:
    """One draw for the whole batch, but for the noise."""
    images = _jitter(images.clamp(0, 1), brightness=0.4, contrast=0.3, saturation=0.5, hue=0.06, gamma=0.3)
    images = warp(images, soft=soft)
    return (images + 0.005 * torch.randn_like(images) if soft else images).clamp(0, 1)


def _strong(image: Tensor) -> Tensor:
    if uniform() < 0.8:
        image = _jitter(image, brightness=0.4, contrast=0.4, saturation=0.4, hue=0.1)
    if uniform() < 0.2:
        image = T.rgb_to_grayscale(image, 3)
    if uniform() < 0.5:
        sigma = uniform(0.1, 2)
        taps = 2 * min(int(3 * sigma) + 1, min(image.shape[-2:]) - 1) + 1
        image = T.gaussian_blur(image, [taps, taps], [sigma, sigma]).clamp(0, 1)
    return _maybe_mirror(image)


def _jitter(images: Tensor, **strengths: float) -> Tensor:
    """The adjustments in a random order, each by up to its strength."""
    for name in shuffled(list(strengths)):
        amount = uniform(-strengths[name], strengths[name]) + (name != "hue")
        images = getattr(T, f"adjust_{name}")(images.clamp(1e-8, 1) if name == "gamma" else images, amount)
    return images


def _maybe_mirror(images: Tensor) -> Tensor:
    return images.flip(-1) if uniform() < 0.5 else images


def _each(transform: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    return torch.stack([transform(image) for image in images])


_PIPELINES: dict[str, Callable[[Tensor], Tensor]] = {
    "flip": lambda images: images.flip(-1),
    "cotta": _cotta,
    "roid": partial(_cotta, soft=False),
    "augmix": partial(_each, augmix),
    "adacontrast": partial(_each, _strong),
    "adacontrast_weak": partial(_each, _maybe_mirror),
}
