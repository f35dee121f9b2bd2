"""Augmentation pipelines, from images [B, 3, H, W] in [0, 1] to the same."""

import math
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from ttabench.blocks.augmix import augmix
from ttabench.blocks.colours import grey, jitter, on_some
from ttabench.blocks.draws import per_image, uniform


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
        images = _blur(images, images.new_full((1, 1, 1, 1), uniform(0.001, 0.5)), margin)[
            ..., margin:-margin, margin:-margin
        ]
    return _mirror(images) if uniform() < 0.5 else images


def colour_shift(images: Tensor) -> Tensor:
    """For each image: colour jitter, then inversion and greyscale, each at even odds."""
    images = _at_odds(0.5, lambda some: 1 - some, _jitter_each(images))
    return _at_odds(0.5, _greyscale, images)


def _cotta(images: Tensor, *, soft: bool = True) -> Tensor:
    """One draw for the whole batch, but for the noise."""
    images = jitter(images.clamp(0, 1), each=False, brightness=0.4, contrast=0.3, saturation=0.5, hue=0.06, gamma=0.3)
    images = warp(images, soft=soft)
    return (images.add(torch.randn_like(images), alpha=0.005) if soft else images).clamp(0, 1)


def _strong(images: Tensor) -> Tensor:
    images = _at_odds(0.2, _greyscale, _at_odds(0.8, _jitter_each, images))
    reach = min(6, min(images.shape[-2:]) - 1)
    images = _at_odds(0.5, lambda some: _blur(some, per_image(some, len(some), 0.1, 2), reach).clamp(0, 1), images)
    return _at_odds(0.5, _mirror, images)


def _blur(images: Tensor, sigmas: Tensor, reach: int) -> Tensor:
    """Gaussian, with one sigma for all images or one for each, and mirrored edges."""
    offsets = torch.arange(-reach, reach + 1, dtype=images.dtype, device=images.device)
    taps = (-(offsets / sigmas).square() / 2).softmax(-1).to(images)
    images = F.pad(images, [reach] * 4, "reflect")
    for axis in (2, 3):
        shifted = images.unfold(axis, images.shape[axis] - 2 * reach, 1).movedim(axis, 0).movedim(-1, axis + 1)
        images = shifted[0] * taps[..., :1]
        for copy, tap in zip(shifted[1:], taps[..., 1:].split(1, -1), strict=True):
            images.addcmul_(copy, tap)
    return images


def _jitter_each(images: Tensor) -> Tensor:
    return jitter(images, each=True, brightness=0.4, contrast=0.4, saturation=0.4, hue=0.1)


def _greyscale(images: Tensor) -> Tensor:
    return grey(images).expand_as(images)


def _mirror(images: Tensor) -> Tensor:
    return images.flip(-1)


def _at_odds(odds: float, change: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
    return on_some(torch.rand(len(images), device="cpu") < odds, change, images)


_PIPELINES: dict[str, Callable[[Tensor], Tensor]] = {
    "flip": _mirror,
    "cotta": _cotta,
    "roid": partial(_cotta, soft=False),
    "augmix": augmix,
    "adacontrast": _strong,
    "adacontrast_weak": partial(_at_odds, 0.5, _mirror),
}
