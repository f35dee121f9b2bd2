"""Choosing which of a model's parameters train."""

from collections.abc import Iterable
from typing import Any

from torch import nn

from ttabench.blocks.normalisers import BatchNorm, batch_norms
from ttabench.errors import Unsupported


def norm_parameters(model: nn.Module, *, lower: bool = False) -> list[nn.Parameter]:
    """The scale and shift of every BatchNorm, LayerNorm and GroupNorm layer.

    `lower` leaves out the top: a ResNet's `layer4`, or a ViT's last quarter of blocks and its final norm.
    """
    top = {layer for part in _top(model) for layer in part.modules()} if lower else set()
    layers = [layer for layer in model.modules() if isinstance(layer, BatchNorm | nn.LayerNorm | nn.GroupNorm)]
    parameters = [parameter for layer in layers if layer not in top for parameter in layer.parameters(recurse=False)]
    if not parameters:
        raise Unsupported("it needs BatchNorm, LayerNorm or GroupNorm layers to train, and the model has none.")
    return parameters


def batch_norm_parameters(model: nn.Module) -> list[nn.Parameter]:
    """The scale and shift of the BatchNorm layers alone."""
    return norm_parameters(nn.ModuleList(batch_norms(model)))


def layer_parameters(model: nn.Module) -> list[nn.Parameter]:
    """Every layer's weight and bias, which leaves out a ViT's class token and position embedding."""
    return [value for name, value in model.named_parameters() if name.rpartition(".")[2] in ("weight", "bias")]


def train_only(model: nn.Module, parameters: Iterable[nn.Parameter]) -> list[nn.Parameter]:
    """Freeze all of the model but `parameters`, so that no other gradient is computed, and return them."""
    model.requires_grad_(False)
    return [parameter.requires_grad_() for parameter in parameters]  # type: ignore[misc]


def _top(model: nn.Module) -> list[nn.Module]:
    module: Any
    for module in model.modules():
        if hasattr(module, "layer4"):
            return [module.layer4]
        if all(hasattr(module, name) for name in ("patch_embed", "blocks", "norm")):  # timm's ViT
            blocks, final = module.blocks, [module.norm, getattr(module, "fc_norm", module.norm)]
        elif all(hasattr(module, name) for name in ("pos_embedding", "layers", "ln")):  # torchvision's
            blocks, final = module.layers, [module.ln]
        else:
            continue
        return [*list(blocks)[len(blocks) - len(blocks) // 4 :], *final]
    return []
