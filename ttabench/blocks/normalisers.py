"""Changing how BatchNorm layers normalise, and nothing else that they do."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm as BatchNorm
from torch.overrides import TorchFunctionMode

from ttabench.errors import Unsupported

Normaliser = Callable[[Tensor, BatchNorm], Tensor]
"""Takes a layer's input and the layer; returns the input normalised, scaled and shifted."""


def batch_norms(model: nn.Module, *, with_statistics: bool = False) -> list[BatchNorm]:
    """The model's BatchNorm layers, for a method that cannot do without them."""
    layers = [layer for layer in model.modules() if isinstance(layer, BatchNorm)]
    if not layers:
        raise Unsupported("it needs BatchNorm layers, and the model has none.")
    if with_statistics and any(layer.running_mean is None for layer in layers):
        raise Unsupported("it needs the source statistics of BatchNorm, and the model does not track them.")
    return layers


def set_normalisers(normalisers: Mapping[BatchNorm, Normaliser]) -> None:
    """Make each layer normalise its own way. It keeps its type, its parameters and any activation fused into it."""
    for layer, normaliser in normalisers.items():
        vars(layer)["forward"] = partial(_forward, layer, normaliser)


def use_batch_statistics(model: nn.Module) -> nn.Module:
    """Make BatchNorm use each batch's own statistics, except where a normaliser was set first."""
    untouched = [layer for layer in model.modules() if isinstance(layer, BatchNorm) and "forward" not in vars(layer)]
    set_normalisers(dict.fromkeys(untouched, _by_batch))
    return model


def _by_batch(x: Tensor, layer: BatchNorm) -> Tensor:
    if x.numel() == x.shape[1]:
        # PyTorch refuses one value per channel. Twice that value has the same mean, and variance 0.
        return _by_batch(x.expand(2, *x.shape[1:]), layer)[:1]
    return F.batch_norm(x, None, None, layer.weight, layer.bias, training=True, eps=layer.eps)


def _forward(layer: BatchNorm, normaliser: Normaliser, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    if type(layer).forward is BatchNorm.forward:
        return normaliser(x, layer)
    with _Divert(layer, normaliser) as divert:
        output = type(layer).forward(layer, x, *args, **kwargs)
    if not divert.reached:
        raise Unsupported(f"{type(layer).__name__} never calls batch_norm, so its normalisation cannot be replaced.")
    return output


class _Divert(TorchFunctionMode):
    """Runs a subclass's own `forward`, such as that of timm's BatchNormAct2d, with only `batch_norm` replaced."""

    def __init__(self, layer: BatchNorm, normaliser: Normaliser) -> None:
        super().__init__()
        self.layer, self.normaliser, self.reached = layer, normaliser, False

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        if func is not F.batch_norm:
            return func(*args, **(kwargs or {}))
        self.reached = True
        return self.normaliser(args[0], self.layer)
