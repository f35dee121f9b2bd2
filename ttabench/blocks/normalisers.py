"""Changing how BatchNorm layers normalise, and nothing else that they do."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm as BatchNorm
from torch.overrides import TorchFunctionMode

from ttabench.errors import Unsupported

Normaliser = Callable[[Tensor, BatchNorm], Tensor]
"""Takes a layer's input and the layer; returns the input normalised, scaled and shifted."""

_READ_ONLY = ContextVar("read_only", default=False)


def batch_norms(model: nn.Module) -> list[BatchNorm]:
    return [layer for layer in model.modules() if isinstance(layer, BatchNorm)]


def require_batch_norms(model: nn.Module, *, with_statistics: bool = True) -> list[BatchNorm]:
    """The model's BatchNorm layers, for a method that cannot do without them."""
    layers = batch_norms(model)
    if not layers:
        raise Unsupported("it needs BatchNorm layers, and the model has none.")
    if with_statistics and any(layer.running_mean is None for layer in layers):
        raise Unsupported("it needs the source statistics of BatchNorm, and the model does not track them.")
    return layers


def set_normaliser(model: nn.Module, normaliser: Normaliser) -> nn.Module:
    """Make the BatchNorm layers of a model, or one layer, normalise this way from now on.

    A layer keeps its type, its parameters and any activation that is fused into it.
    """
    for layer in batch_norms(model):
        vars(layer)["forward"] = partial(_forward, layer, normaliser)
    return model


def normaliser_of(layer: nn.Module) -> Normaliser | None:
    """What `set_normaliser` gave this layer."""
    forward = vars(layer).get("forward")
    return forward.args[1] if isinstance(forward, partial) and forward.func is _forward else None


def is_memoryless(model: nn.Module) -> bool:
    """Whether the model normalises only with the source's statistics, or with the batch's own."""
    normalisers = (normaliser_of(layer) for layer in batch_norms(model))
    return all(getattr(each, "func", each) in (None, by_batch, by_each_batch) for each in normalisers)


def use_batch_statistics(model: nn.Module) -> nn.Module:
    """Make BatchNorm use each batch's own statistics, except where a normaliser was set first."""
    for layer in batch_norms(model):
        if "forward" not in vars(layer):
            set_normaliser(layer, by_batch)
    return model


def keep_normalisation(model: nn.Module) -> None:
    """Make `use_batch_statistics` leave every layer as it is now, however a normaliser has changed it."""
    for layer in batch_norms(model):
        vars(layer).setdefault("forward", partial(type(layer).forward, layer))


def plain_copy(model: nn.Module) -> nn.Module:
    """A frozen copy without any normaliser, for set-up that must not touch the method's state."""
    twin = copy.deepcopy(model).requires_grad_(False)
    for layer in batch_norms(twin):
        vars(layer).pop("forward", None)
    return twin


@contextmanager
def read_only() -> Iterator[None]:
    """Inside, normalisers that have a memory use it and leave it unchanged."""
    token = _READ_ONLY.set(True)
    try:
        yield
    finally:
        _READ_ONLY.reset(token)


def is_read_only() -> bool:
    return _READ_ONLY.get()


def by_running(x: Tensor, layer: BatchNorm) -> Tensor:
    """With the layer's running statistics, which are the source's until something moves them."""
    return F.batch_norm(x, layer.running_mean, layer.running_var, layer.weight, layer.bias, eps=layer.eps)


def by_batch(x: Tensor, layer: BatchNorm) -> Tensor:
    """With the batch's own statistics, and gradients through them."""
    return training_pass(x, layer.weight, layer.bias, layer.eps)


def by_each_batch(size: int, x: Tensor, layer: BatchNorm) -> Tensor:
    """As `by_batch`, for several batches of `size` that are joined. No gradient can flow."""
    if len(x) <= size:
        return by_batch(x, layer)
    batches, within = x.unflatten(0, (-1, size)), [1, *range(3, x.dim() + 1)]
    centred = batches - batches.mean(within, keepdim=True, dtype=torch.promote_types(x.dtype, torch.float))
    scale = (centred * centred).mean(within, keepdim=True).add_(layer.eps).rsqrt_()
    if not layer.affine:
        return centred.mul_(scale).flatten(0, 1).to(x.dtype)
    weight, bias = (values.view(-1, *[1] * (x.dim() - 2)) for values in (layer.weight, layer.bias))
    return centred.mul_(scale * weight).add_(bias).flatten(0, 1).to(x.dtype)


def by_batch_tracking(x: Tensor, layer: BatchNorm) -> Tensor:
    """As `by_batch`, and the running statistics move a tenth of the way, as in ordinary training."""
    return training_pass(x, layer.weight, layer.bias, layer.eps, layer.running_mean, layer.running_var)


def training_pass(
    x: Tensor, scale: Tensor, shift: Tensor, eps: float, mean: Tensor | None = None, variance: Tensor | None = None
) -> Tensor:
    if x.numel() == x.shape[1]:
        # PyTorch refuses one value per channel. Twice that value has the same mean, and variance 0.
        return training_pass(x.expand(2, *x.shape[1:]), scale, shift, eps, mean, variance)[:1]
    return F.batch_norm(x, mean, variance, scale, shift, training=True, momentum=0.1, eps=eps)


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
