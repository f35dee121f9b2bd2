"""Colour jitter with torchvision's definitions, for a whole batch at once even if each image has its own draw."""

from collections.abc import Callable

import torch
from torch import Tensor

from ttabench.blocks.draws import per_image
from ttabench.blocks.filters import which


def jitter(images: Tensor, *, each: bool, **strengths: float) -> Tensor:
    """The adjustments in a random order, each by up to its strength. Without `each`, all images share one draw."""
    names, draws = list(strengths), len(images) if each else 1
    orders = torch.rand(draws, len(names), device="cpu").argsort(1)
    amounts = {name: per_image(images, draws, -strength, strength) for name, strength in strengths.items()}
    for turn in orders.T:
        for number in turn.unique().tolist():
            adjust, amount = _ADJUSTMENTS[names[number]], amounts[names[number]]
            images = on_some(turn == number, adjust, images, amount) if each else adjust(images, amount)
    return images


def on_some(chosen: Tensor, change: Callable[..., Tensor], images: Tensor, *per_image: Tensor) -> Tensor:
    """The images, with those changed that a mask on the CPU picks."""
    rows = which(chosen).to(images.device, non_blocking=True)
    if not len(rows):
        return images
    return images.index_copy(0, rows, change(images[rows], *(values[rows] for values in per_image)).to(images))


def grey(images: Tensor) -> Tensor:
    red, green, blue = images.split(1, 1)
    return (0.2989 * red).add(green, alpha=0.587).add(blue, alpha=0.114)


def _away_from(origin: Tensor | float, images: Tensor, amount: Tensor) -> Tensor:
    return images.addcmul(images - origin, amount).clamp_(0, 1)


def _turn_hue(images: Tensor, amount: Tensor) -> Tensor:
    red, green, blue = images.split(1, 1)
    value = red.maximum(green).maximum(blue)
    chroma = value - red.minimum(green).minimum(blue)
    others = torch.where(value == green, (blue - red).add_(chroma, alpha=2), (red - green).add_(chroma, alpha=4))
    sextant = torch.where(value == red, green - blue, others).div_(chroma.clamp(min=1e-12)).add_(6 * amount)
    # A channel falls below the value as the hue moves away from its own: 0, 2 or 4 of 6.
    turns = (sextant - torch.arange(0, 6, 2, dtype=images.dtype, device=images.device).view(3, 1, 1)).div_(6)
    away = turns.sub_(turns.round()).abs_().mul_(6).sub_(1).clamp_(0, 1)
    return value.addcmul(away, chroma, value=-1)


_ADJUSTMENTS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "brightness": lambda images, amount: (images * (1 + amount)).clamp_(0, 1),
    "contrast": lambda images, amount: _away_from(grey(images).mean((1, 2, 3), keepdim=True), images, amount),
    "saturation": lambda images, amount: _away_from(grey(images), images, amount),
    "hue": _turn_hue,
    "gamma": lambda images, amount: images.clamp(1e-8, 1).log_().mul_(1 + amount).exp_(),
}
