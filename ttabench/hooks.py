"""Telling the harness's own hooks on a model from a method's."""

from collections.abc import Callable
from typing import TypeVar

from torch import nn

Hook = TypeVar("Hook", bound=Callable)


def is_hooked(layer: nn.Module) -> bool:
    """Whether a method's hook sees what goes in or out of this layer."""
    hooks = (*layer._forward_pre_hooks.values(), *layer._forward_hooks.values(), *layer._backward_hooks.values())
    return bool(layer._backward_pre_hooks) or not all(getattr(hook, "is_harness", False) for hook in hooks)


def harness_hook(hook: Hook) -> Hook:
    """Marks a hook of the harness's own, which `is_hooked` passes over."""
    vars(hook)["is_harness"] = True
    return hook
