"""From what `--model` says to a module."""

import copy
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from torch import nn

from ttabench import options
from ttabench.errors import InputError, blame
from ttabench.models.checkpoints import load_weights, read_weights
from ttabench.registry import MODELS
from ttabench.seeding import seed_everything


def load_model(model: str | nn.Module, checkpoint: Path | None, given: Mapping[str, Any]) -> nn.Module:
    """A model by name, `timm:NAME` or `FILE.py:FUNCTION`, or a copy of a module, in float32 and eval mode."""
    if isinstance(model, nn.Module):
        build: Any = lambda: copy.deepcopy(model)  # noqa: E731
    elif model.startswith("timm:"):
        from ttabench.models.hub import timm_model

        build = partial(timm_model, model.removeprefix("timm:"))
    else:
        build = MODELS.load(model)
    with blame(f"The model {model_name(model)}"):
        if isinstance(build, nn.Module) or not callable(build):
            raise InputError("it must be a function that returns an nn.Module.")
        keywords = options.resolve(options.declared(build, positional=0), given, "model")
        if loads_itself := options.takes(build, "checkpoint_file"):
            keywords["checkpoint_file"] = checkpoint
        seed_everything(0)  # any weights that it leaves random are then the same each time
        module = build(**keywords)
        if not isinstance(module, nn.Module):
            raise InputError(f"its function returned a {type(module).__name__}, not an nn.Module.")
    if checkpoint and not loads_itself:
        load_weights(module, read_weights(checkpoint), checkpoint)
    return module.cpu().float().eval()


def model_name(model: str | nn.Module) -> str:
    if isinstance(model, nn.Module):
        return type(model).__name__
    return model if model.startswith("timm:") else Path(model).name
