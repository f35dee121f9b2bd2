"""Where random numbers come from."""

import random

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
