"""Hendrycks and Dietterich's 15 corruptions and 4 held-out ones, with the constants of ImageNet-C and of CIFAR-C."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ttabench.data.corruptions.filters import to_bytes
from ttabench.data.corruptions.table import TABLE
from ttabench.errors import unknown
from ttabench.seeding import generator

CORRUPTIONS = tuple(TABLE)[:15]  # in the standard order
HELD_OUT = tuple(TABLE)[15:]  # for choosing options on, never for scoring
SEVERITIES = (1, 2, 3, 4, 5)


def check_corruptions(names: Iterable[str]) -> None:
    for name in names:
        if name not in TABLE:
            raise unknown("corruption", name, TABLE)


def corrupt(
    pixels: np.ndarray, corruption: str, severity: int, family: str, key: object, frost_photos: Path | None = None
) -> np.ndarray:
    """A corrupted copy of a square uint8 image, with the constants of `family`: "imagenet" or "cifar".

    The same `key` gives the same result.
    """
    function, imagenet, cifar = TABLE[corruption]
    constants = {"imagenet": imagenet, "cifar": cifar}[family][severity - 1]
    constants = constants if isinstance(constants, tuple) else (constants,)
    extra = {"photos": frost_photos} if corruption == "frost" else {}
    return to_bytes(function(pixels / 255, generator(key, corruption, severity), *constants, **extra))
