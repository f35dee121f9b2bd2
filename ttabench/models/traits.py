"""What the harness needs to know of a model."""

from torch import nn

from ttabench.blocks.features import PrototypeHead, last_stage
from ttabench.blocks.normalisers import BatchNorm
from ttabench.models.normalised import Normalised, find_normalisation


def model_tags(model: nn.Module) -> set[str]:
    """The words by which presets name this kind of model."""
    layers = list(model.modules())
    attends = any("Attention" in type(layer).__name__ for layer in layers)
    backbone = "vit" if attends and not any(isinstance(layer, BatchNorm) for layer in layers) else "cnn"
    return {backbone, "prototype" if isinstance(last_stage(model), PrototypeHead) else "linear"}


def input_side(model: nn.Module) -> int | None:
    return next((layer.size for layer in model.modules() if isinstance(layer, Normalised)), None)


def input_normalisation(model: nn.Module) -> str:
    return layer.extra_repr() if (layer := find_normalisation(model)) else "left to the model"


def is_headless(model: nn.Module) -> bool:
    """Whether the model says, as timm's do, that it returns features."""
    return getattr(last_stage(model), "num_classes", None) == 0
