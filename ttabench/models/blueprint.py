"""A named model before it is built, and the options that all such models share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Protocol

import torch
from torch import nn

from ttabench import options
from ttabench.errors import InputError
from ttabench.models.checkpoints import Weights, load_weights, read_weights, unprefixed
from ttabench.models.normalised import Normalise, Normalised
from ttabench.models.published import Published

Statistics = tuple[tuple[float, ...], tuple[float, ...]]  # mean and std
RAW: Statistics = (0, 0, 0), (1, 1, 1)
HALVES: Statistics = (0.5, 0.5, 0.5), (0.5, 0.5, 0.5)
IMAGENET: Statistics = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
Side = Annotated[int, options.between(8, 4096)]


class Blueprint(Protocol):
    """Each method takes the side of the images, or None for the model's own."""

    def blank(self, size: int | None) -> Normalised: ...

    def trained(self, size: int | None, checkpoint: Path | None) -> Normalised: ...


@dataclass(frozen=True)
class Network:
    """The blueprint of a network that takes any size."""

    build: Callable[[], nn.Module]
    weights: Published | Path
    statistics: Statistics
    size: int | None
    tidy: Callable[[Weights], Weights] = dict  # from its authors' keys to the network's

    def blank(self, size: int | None) -> Normalised:
        return Normalised(self.build(), *self.statistics, size or self.size)

    def trained(self, size: int | None, checkpoint: Path | None) -> Normalised:
        if isinstance(self.weights, Path):
            path, member = checkpoint or self.weights, ""
        else:
            path, member = checkpoint or self.weights.file(), self.weights.member
        model = self.blank(size)
        load_weights(model, self.tidy(unprefixed(read_weights(path, member))), path)
        return model


def make(
    blueprint: Blueprint,
    checkpoint: Path | None,
    *,
    normalize: bool | Literal["imagenet"] = True,
    size: Side | None = None,
    weights: Literal["trained", "random", "tiny"] = "trained",
) -> Normalised:
    if weights == "trained":
        model = blueprint.trained(size, checkpoint)
    elif checkpoint:
        raise InputError(f"model.weights={weights} would leave the checkpoint {checkpoint} unused.")
    elif weights == "random":
        model = blueprint.blank(size)
    else:
        from ttabench.models.tiny import shrunk

        with torch.device("meta"):
            model = blueprint.blank(size)
        model.network = shrunk(model.network, model.size)
    if normalize is not True:
        model.normalise = Normalise(*(IMAGENET if normalize else RAW))
    return model


FORM_OPTIONS = options.declared(make, positional=2)
