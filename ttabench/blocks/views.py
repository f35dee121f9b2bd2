"""Views of a model that share its layers and leave it whole."""

import copy

from torch import nn


def replaced(model: nn.Module, layer: nn.Module, by: nn.Module) -> nn.Module:
    """A view of `model` with `by` in place of `layer`. Only the modules on the way down are copied, shallowly."""
    if model is layer:
        return by
    if layer not in model.modules():
        return model
    view = copy.copy(model)
    view._modules = {
        name: None if child is None else replaced(child, layer, by) for name, child in model._modules.items()
    }
    return view
