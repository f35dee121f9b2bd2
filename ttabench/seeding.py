"""Where random numbers come from."""

import random
from typing import Any

import numpy as np

from ttabench.storage import digest


def generator(*key: object) -> np.random.Generator:
    """A private generator that depends on `key` alone."""
    return np.random.default_rng(int(digest(key), 16))


def seed_everything(seed: int) -> None:
    """Seed the global generators that a method or a model may draw from."""
    import torch  # the workers that corrupt images use this module, and need no torch

    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def global_generators(device: str) -> list[Any]:
    """The objects behind `random`, `np.random` and `torch.rand`."""
    import torch

    functions: list[Any] = [random.random, np.random.random]
    generators = [*(function.__self__ for function in functions), torch.default_generator]
    if (place := torch.device(device)).type == "cuda":
        generators.append(torch.cuda.default_generators[torch.empty(0, device=place).device.index])
    return generators
