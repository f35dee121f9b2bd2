"""Input normalisation as a model's first layer."""

from collections import OrderedDict
from collections.abc import Sequence

import torch
from torch import Tensor, nn


class Normalise(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        for name, values in (("mean", mean), ("std", std)):
            self.register_buffer(
                name, torch.tensor(values, dtype=torch.float, device="cpu").view(-1, 1, 1), persistent=False
            )

    def forward(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.std

    def extra_repr(self) -> str:
        return f"mean {_channels(self.mean)}, std {_channels(self.std)}"


def _channels(values: Tensor) -> str:
    texts = [f"{value:g}" for value in values.flatten()]
    return texts[0] if len(set(texts)) == 1 else "/".join(texts)


class Normalised(nn.Sequential):
    """`network` behind its input normalisation. With a `size`, the data pipeline brings images to that side."""

    network: nn.Module

    def __init__(
        self, network: nn.Module, mean: Sequence[float], std: Sequence[float], size: int | None = None
    ) -> None:
        super().__init__(OrderedDict(normalise=Normalise(mean, std), network=network))
        self.size = size


def find_normalisation(model: nn.Module) -> Normalise | None:
    """The model's input normalisation, if its mean and std can be read."""
    return next((layer for layer in model.modules() if isinstance(layer, Normalise)), None)
