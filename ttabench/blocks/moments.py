"""The arithmetic of normalisers. Moments are a tensor [2, channels]: the mean, then the variance."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ttabench.blocks.normalisers import BatchNorm


def channel_moments(x: Tensor) -> Tensor:
    """The mean and the biased variance of each channel, over batch and space, without gradient."""
    if x.numel() == x.shape[1]:
        return torch.stack([x.detach().flatten().float(), x.new_zeros(x.shape[1], dtype=torch.float)])
    # BatchNorm's own reduction, which is several times quicker than var_mean over these axes.
    return torch.stack(torch.batch_norm_update_stats(x.detach(), None, None, 0.0))


def source_moments(layer: BatchNorm) -> Tensor:
    assert layer.running_mean is not None and layer.running_var is not None
    return torch.stack([layer.running_mean, layer.running_var])


def mix_moments(first: Tensor, second: Tensor, weight: Tensor | float, *, cross_term: bool = True) -> Tensor:
    """The moments of a mixture that is `weight` parts `first`. The cross term is the spread of the two means."""
    mixed = torch.lerp(second, first, weight)
    if cross_term:
        mixed[1] += weight * (1 - weight) * (first[0] - second[0]).square()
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
    """The layer's output for the given moments, which get no gradient."""
    mean, variance = moments.detach()
    return F.batch_norm(x, mean, variance, layer.weight, layer.bias, eps=layer.eps)


def renormalise(x: Tensor, layer: BatchNorm, moments: Tensor) -> Tensor:
    """The same value as `normalise`, with the gradient of batch statistics, rescaled (batch renormalisation)."""
    shape = (-1, *[1] * (x.dim() - 2))
    mean, variance = moments.detach().view(2, *shape)
    batch_variance, batch_mean = torch.var_mean(x, [0, *range(2, x.dim())], correction=0, keepdim=True)
    deviation, batch_deviation = (variance + layer.eps).sqrt(), (batch_variance + layer.eps).sqrt()
    x = (x - batch_mean) / batch_deviation * (batch_deviation.detach() / deviation)
    x = x + (batch_mean.detach() - mean) / deviation
    return torch.addcmul(layer.bias.view(shape), x, layer.weight.view(shape)) if layer.affine else x
