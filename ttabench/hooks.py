"""Telling what a method has done to a model's layers from what the harness has."""

from collections.abc import Callable
from typing import Any, TypeVar

from torch import nn

Hook = TypeVar("Hook", bound=Callable)
HARNESS_PREFIX = "_ttabench_"  # of the attributes that the harness gives a model, which are no part of its state


def is_altered(layer: nn.Module) -> bool:
    """Whether a method has hooked this layer or replaced its `forward`, so that no shortcut may pass it by."""
    hooks = (*layer._forward_pre_hooks.values(), *layer._forward_hooks.values(), *layer._backward_hooks.values())
    if layer._backward_pre_hooks or not all(getattr(hook, "is_harness", False) for hook in hooks):
        return True
    forward: Any = vars(layer).get("forward")
    if forward is None or (function := getattr(forward, "func", forward)) is type(layer).forward:
        return False
    return not str(getattr(function, "__module__", "")).startswith(("ttabench.blocks.", "ttabench.speed."))


def harness_hook(hook: Hook) -> Hook:
    """Marks a hook of the harness's own, which `is_altered` passes over."""
    vars(hook)["is_harness"] = True
    return hook
