"""The arithmetic of normalisers. Moments are a tensor [2, channels], or [2, images, channels]: mean, then variance."""

from typing import TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ttabench.blocks.normalisers import BatchNorm, training_pass

Moments = TypeVar("Moments", Tensor, np.ndarray)


def channel_moments(x: Tensor, *, unbiased: bool = False, gradient: bool = False) -> Tensor:
    """Each channel's mean and variance, over batch and space. One value alone has variance 0."""
    count, x = x.numel() // x.shape[1], x.float() if x.itemsize < 4 else x
    if count == 1:
        mean = (x if gradient else x.detach()).flatten()
        return torch.stack([mean, torch.zeros_like(mean)])
    if gradient and x.requires_grad:
        mean, variance = _ChannelMoments.apply(x)
    else:
        mean, variance = _ChannelMoments.forward(x.detach())
    return torch.stack([mean, variance * (count / (count - 1)) if unbiased else variance])


def image_moments(x: Tensor) -> Tensor:
    """Each image's own mean and unbiased variance in each channel, with gradient."""
    as_channels = x.reshape(1, len(x) * x.shape[1], -1)
    return channel_moments(as_channels, unbiased=True, gradient=True).view(2, *x.shape[:2])


class _ChannelMoments(torch.autograd.Function):
    """BatchNorm's own reduction, which is several times quicker than `var_mean`, with the gradient that it lacks."""

    @staticmethod
    def forward(x: Tensor) -> tuple[Tensor, Tensor]:
        return torch.batch_norm_update_stats(x, None, None, 0.0)

    @staticmethod
    def setup_context(ctx, inputs, output) -> None:  # type: ignore[no-untyped-def]
        ctx.save_for_backward(inputs[0], output[0])

    @staticmethod
    def backward(ctx, by_mean: Tensor, by_variance: Tensor) -> Tensor:  # type: ignore[no-untyped-def]
        x, mean = ctx.saved_tensors
        count = x.numel() // x.shape[1]
        return torch.addcmul(_spread(by_mean / count, x), x - _spread(mean, x), _spread(2 * by_variance / count, x))


def running_moments(layer: BatchNorm) -> Tensor:
    """The layer's running statistics, which are the source's until something moves them."""
    assert layer.running_mean is not None and layer.running_var is not None
    return torch.stack([layer.running_mean, layer.running_var])


def store_moments(layer: BatchNorm, moments: Tensor) -> None:
    layer.running_mean, layer.running_var = moments.detach()


def mix_moments(first: Moments, second: Moments, weight: Moments | float, *, cross_term: bool = True) -> Moments:
    """The moments of a mixture that is `weight` parts `first`. The cross term is the spread of the two means."""
    mixed = second + weight * (gap := first - second)
    if cross_term:
        mixed[1] += weight * (1 - weight) * gap[0] ** 2
    return mixed


def shrink_moments(observed: Tensor, reference: Tensor, values: int, k: float, eps: float) -> Tensor:
    """Leave `reference` only by as much as `observed`, from `values` values each, is beyond k standard errors."""
    if values == 1:
        return reference
    variance = reference[1] + eps
    noise = k * torch.stack([(variance / values).sqrt(), variance * (2 / (values - 1)) ** 0.5])
    gap = observed - reference
    mean, variance = reference + gap.sign() * (gap.abs() - noise).relu()
    return torch.stack([mean, variance.relu()])


def normalise(x: Tensor, layer: BatchNorm, moments: Tensor) -> Tensor:
    """The layer's output for the given moments. If they have a gradient, it flows."""
    mean, variance = moments.unbind()
    if moments.dim() == 2 and not moments.requires_grad:
        return F.batch_norm(x, mean, variance, layer.weight, layer.bias, eps=layer.eps)
    scale, shift = _affine(layer, (variance + layer.eps).rsqrt(), 0)
    return torch.addcmul(_spread(shift, x), x - _spread(mean, x), _spread(scale, x))


def renormalise(x: Tensor, layer: BatchNorm, moments: Tensor, batch: Tensor) -> Tensor:
    """The value of `normalise`, with the rescaled gradient of the `batch`'s moments (batch renormalisation)."""
    deviation = (moments[1] + layer.eps).sqrt()
    correction = (batch[1] + layer.eps).sqrt() / deviation, (batch[0] - moments[0]) / deviation
    return training_pass(x, *_affine(layer, *correction), layer.eps)


def _affine(layer: BatchNorm, scale: Tensor, shift: Tensor | float) -> tuple[Tensor, Tensor]:
    """One scale and shift that do what these do, followed by the layer's own."""
    if not layer.affine:
        return scale, torch.zeros_like(scale) + shift
    return layer.weight * scale, layer.weight * shift + layer.bias


def _spread(values: Tensor, x: Tensor) -> Tensor:
    """Values by channel, or by image and channel, shaped to broadcast over `x`."""
    return values.view(*values.shape, *[1] * (x.dim() - 2))
