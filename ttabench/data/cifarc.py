"""CIFAR-10-C and CIFAR-100-C: `<corruption>.npy` with the five severities in turn, and `labels.npy`."""

from pathlib import Path

import numpy as np

from ttabench.data.classes import Classes
from ttabench.data.copies import FOLDERS, require_copy
from ttabench.data.corruptions import CORRUPTIONS, HELD_OUT, SEVERITIES
from ttabench.data.domain_set import DomainSet
from ttabench.data.images import ImageArray
from ttabench.errors import InputError, blame

IMAGES = 10_000  # per severity


def open_cifarc(root: Path | None, classes: int) -> DomainSet:
    dataset = f"cifar{classes}c"
    copy, manifest = require_copy(dataset, root)
    count = manifest.images if manifest else IMAGES

    def read(name: str, *shape: int) -> np.ndarray:
        path, expected = copy / f"{name}.npy", (len(SEVERITIES) * count, *shape)
        if not path.is_file():
            raise InputError(f"This copy of {FOLDERS[dataset]} is incomplete: {path} is missing.")
        with blame(f"{path} is damaged"):
            array = np.load(path, mmap_mode="r")
        if array.shape != expected or (array.dtype != np.uint8 if shape else array.dtype.kind not in "iu"):
            raise InputError(
                f"{path} should hold {count:,} rows for each of five severities, as uint8 of shape {expected}, "
                f"but is {array.dtype} of shape {array.shape}."
            )
        return array

    def load(corruption: str, severity: int | None) -> ImageArray:
        assert severity is not None
        if manifest:
            manifest.require(copy, corruption, severity)
        rows = np.arange((severity - 1) * count, severity * count)
        labels = read("labels")[rows].astype(np.int64)
        if labels.min() < 0 or labels.max() >= classes or (not manifest and labels.max() != classes - 1):
            raise InputError(f"{copy} is not {FOLDERS[dataset]}: its labels run from {labels.min()} to {labels.max()}.")
        return ImageArray(rows, labels, read(corruption, 32, 32, 3))

    return DomainSet(
        domains=CORRUPTIONS,
        extra_domains=HELD_OUT,
        severities=SEVERITIES,
        load=load,
        classes=Classes(classes, tuple(manifest.class_names) if manifest else (), FOLDERS[dataset]),
        origin="generated" if manifest else "official",
        side=32,
        tags=("cifar", f"cifar{classes}"),
    )
