"""Choosing, copying and blending a model's parameters."""

import copy
from collections.abc import Iterable
from typing import TypeVar

import torch
from torch import Tensor, nn

from ttabench.blocks.normalisers import BatchNorm
from ttabench.errors import Unsupported

Model = TypeVar("Model", bound=nn.Module)


def norm_parameters(model: nn.Module) -> list[nn.Parameter]:
    """The scale and shift of every BatchNorm, LayerNorm and GroupNorm layer."""
    layers = [layer for layer in model.modules() if isinstance(layer, BatchNorm | nn.LayerNorm | nn.GroupNorm)]
    parameters = [parameter for layer in layers for parameter in layer.parameters(recurse=False)]
    if not parameters:
        raise Unsupported("it needs BatchNorm, LayerNorm or GroupNorm layers to train, and the model has none.")
    return parameters


def train_only(model: nn.Module, parameters: Iterable[nn.Parameter]) -> list[nn.Parameter]:
    """Freeze all of the model but `parameters`, so that no other gradient is computed, and return them."""
    model.requires_grad_(False)
    return [parameter.requires_grad_() for parameter in parameters]  # type: ignore[misc]


def frozen_copy(model: Model) -> Model:
    return copy.deepcopy(model).requires_grad_(False)


@torch.no_grad()
def blend(kept: Iterable[Tensor], towards: Iterable[Tensor], momentum: float) -> None:
    """kept ← momentum · kept + (1 − momentum) · towards, in place."""
    if momentum < 1:
        torch._foreach_lerp_(list(kept), list(towards), 1 - momentum)
