"""CIFAR-10-C and CIFAR-100-C: `<corruption>.npy` with the five severities in turn, and `labels.npy`."""

from functools import partial
from pathlib import Path

import numpy as np

from ttabench.data.cifar import clean_cifar
from ttabench.data.classes import Classes
from ttabench.data.copies import require_copy
from ttabench.data.corruptions import CORRUPTIONS, HELD_OUT, SEVERITIES
from ttabench.data.domain_set import DomainSet
from ttabench.data.images import ImageArray
from ttabench.errors import InputError, blame

IMAGES = 10_000  # per severity


def open_cifarc(root: Path | None, classes: int) -> DomainSet:
    copy = require_copy(f"cifar{classes}c", root)
    manifest, names = copy.manifest, tuple(copy.manifest.class_names) if copy.manifest else ()

    def read(name: str) -> tuple[Path, np.ndarray]:
        path = copy.place(f"{name}.npy")
        with blame(f"{path} is damaged"):
            return path, np.load(path, mmap_mode="r")

    def read_labels() -> np.ndarray:
        """Those of each severity."""
        path, labels = read("labels")
        if labels.ndim != 1 or labels.dtype.kind not in "iu" or not len(labels) or len(labels) % len(SEVERITIES):
            raise InputError(f"{path} should hold the labels of five severities, but is {_form(labels)}.")
        if labels.min() < 0 or labels.max() >= classes or (copy.origin == "official" and labels.max() < classes - 1):
            raise InputError(f"{path} is not {copy.title}'s: its labels run from {labels.min()} to {labels.max()}.")
        if len(labels) != len(SEVERITIES) * IMAGES:
            copy.refuse(f"{path} should hold {IMAGES:,} rows for each of five severities, but is {_form(labels)}")
        by_severity = labels.reshape(len(SEVERITIES), -1).astype(np.int64)
        if copy.origin == "partial" and (by_severity != by_severity[0]).any():
            raise InputError(f"{path} does not repeat its labels five times, so its rows are not five severities.")
        return by_severity

    def load(corruption: str, severity: int | None) -> ImageArray:
        assert severity is not None
        if manifest:
            manifest.require(copy.folder, corruption, severity)
        labels, (path, pixels) = read_labels(), read(corruption)
        if pixels.shape != (expected := (labels.size, 32, 32, 3)) or pixels.dtype != np.uint8:
            raise InputError(
                f"{path} should be uint8 of shape {expected}, to match labels.npy, but is {_form(pixels)}."
            )
        return ImageArray(np.arange(labels.size).reshape(labels.shape)[severity - 1], labels[severity - 1], pixels)

    return DomainSet(
        domains=CORRUPTIONS,
        extra_domains=HELD_OUT,
        severities=SEVERITIES,
        load=load,
        classes=Classes(classes, names, copy.title),
        origin=copy.origin,
        side=32,
        tags=("cifar", f"cifar{classes}"),
        find_source=partial(clean_cifar, root, classes, "train", names),
    )


def _form(array: np.ndarray) -> str:
    return f"{array.dtype} of shape {array.shape}"
