"""From what `--model` says to a module."""

import copy
import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import nn

from ttabench import options
from ttabench.errors import InputError, blame
from ttabench.models.blueprint import FORM_OPTIONS, Blueprint, make
from ttabench.models.checkpoints import load_weights, read_weights
from ttabench.registry import MODELS
from ttabench.seeding import seed_everything
from ttabench.suite.names import model_name


def load_model(model: str | nn.Module, checkpoint: Path | None, given: Mapping[str, Any]) -> nn.Module:
    """A model by name, `timm:NAME` or `FILE.py:FUNCTION`, or a copy of a module, in float32 and eval mode."""
    function, declared = _function(model), model_options(model)
    with blame(f"The model {model_name(model)}"):
        values = options.resolve(declared, given, "model")
        own = {name: values.pop(name) for name in options.declared(function, positional=0)}
        seed_everything(0)  # any weights that it leaves random are then the same each time
        is_named = _gives_blueprint(function)
        module = make(function(**own), checkpoint, **values) if is_named else _call(function, checkpoint, own)
    return module.cpu().float().eval()


def model_options(model: str | nn.Module) -> dict[str, options.Option]:
    function = _function(model)
    with blame(f"The model {model_name(model)}"):
        if isinstance(function, nn.Module) or not callable(function):
            raise InputError("it must be a function that returns an nn.Module.")
        return options.declared(function, positional=0) | (FORM_OPTIONS if _gives_blueprint(function) else {})


def _gives_blueprint(function: Any) -> bool:
    return inspect.signature(function).return_annotation is Blueprint


def _function(model: str | nn.Module) -> Any:
    if isinstance(model, nn.Module):
        return lambda: copy.deepcopy(model)
    if not model.startswith("timm:"):
        return MODELS.load(model)

    def from_timm() -> Blueprint:
        from ttabench.models.hub import Timm  # importing timm takes seconds

        return Timm(model.removeprefix("timm:"))

    return from_timm


def _call(function: Any, checkpoint: Path | None, keywords: dict[str, Any]) -> nn.Module:
    loads_itself = options.takes(function, "checkpoint_file")
    module = function(**keywords, **({"checkpoint_file": checkpoint} if loads_itself else {}))
    if not isinstance(module, nn.Module):
        raise InputError(f"its function returned a {type(module).__name__}, not an nn.Module.")
    if checkpoint and not loads_itself:
        load_weights(module, read_weights(checkpoint), checkpoint)
    return module
