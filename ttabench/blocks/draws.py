"""Random numbers. They come from torch's CPU generator, so `torch.manual_seed` fixes them and no device waits."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

Item = TypeVar("Item")


def uniform(low: float = 0, high: float = 1) -> float:
    return low + (high - low) * torch.rand((), dtype=torch.double, device="cpu").item()


def pick(items: Sequence[Item]) -> Item:
    return items[int(uniform(0, len(items)))]


def per_image(images: Tensor, count: int, low: float, high: float) -> Tensor:
    """Uniform numbers [count, 1, 1, 1], on the images' device."""
    return torch.empty(count, 1, 1, 1, device="cpu").uniform_(low, high).to(images, non_blocking=True)


def initial_random(init_seed: int | None) -> np.random.RandomState:
    """For a method's initial tensors. NumPy keeps this generator's stream fixed. The default is the run's seed."""
    return np.random.RandomState(torch.initial_seed() % 2**32 if init_seed is None else init_seed)


def tensor_for(model: torch.nn.Module, values: np.ndarray) -> Tensor:
    """The values on the model's device, in its floating-point type."""
    like = next(model.parameters())
    return torch.tensor(values, dtype=like.dtype, device="cpu").to(like.device, non_blocking=True)
