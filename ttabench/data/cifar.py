"""Clean CIFAR-10 and CIFAR-100, in the pickles that torchvision downloads."""

import pickle
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ttabench.data.classes import Classes
from ttabench.data.copies import require_copy
from ttabench.data.domain_set import DomainSet
from ttabench.data.images import ImageArray
from ttabench.errors import InputError, blame

IMAGES = {"train": 50_000, "test": 10_000}
_FILES = {
    10: {"train": [f"data_batch_{number}" for number in range(1, 6)], "test": ["test_batch"]},
    100: {"train": ["train"], "test": ["test"]},
}


def open_cifar(root: Path | None, classes: int) -> DomainSet:
    copy = require_copy(f"cifar{classes}", root)
    return DomainSet(
        domains=("clean",),
        extra_domains=("train",),
        load=lambda domain, _: clean_cifar(root, classes, "train" if domain == "train" else "test"),
        classes=Classes(classes, rule=copy.title),
        origin=copy.origin,
        side=32,
        tags=("cifar", f"cifar{classes}"),
        find_source=partial(clean_cifar, root, classes, "train"),
    )


def clean_cifar(root: Path | None, classes: int, split: str, names: tuple[str, ...] = ()) -> ImageArray:
    """One split. If the images are to serve another set, whose classes have `names`, those must be CIFAR's."""
    copy = require_copy(f"cifar{classes}", root)
    if names:
        with blame(f"{(meta := copy.place('batches.meta', 'meta'))} is damaged"):
            own = _unpickle(meta)["label_names" if classes == 10 else "fine_label_names"]
        if [name.lower() for name in names] != own:
            raise InputError(f"{copy.title} has other classes than this set, so it cannot be its source data.")
    batches = [_read_batch(copy.folder / name, classes) for name in _FILES[classes][split]]
    pixels, labels = map(np.concatenate, zip(*batches, strict=True))
    if len(labels) != IMAGES[split]:
        copy.refuse(f"{copy.folder} has {len(labels):,} {split} images, and should have {IMAGES[split]:,}")
    return ImageArray(np.arange(len(labels)), labels, pixels)


def _read_batch(path: Path, classes: int) -> tuple[np.ndarray, np.ndarray]:
    with blame(f"{path} is missing or damaged"):
        batch = _unpickle(path)
        labels = np.array(batch["labels" if classes == 10 else "fine_labels"], np.int64)
        if labels.min() < 0 or labels.max() >= classes:
            raise InputError(f"its labels run from {labels.min()} to {labels.max()}.")
        raw = batch["data"].state[-1]
        planes = np.frombuffer(raw.encode("latin1") if isinstance(raw, str) else raw, np.uint8)
        return planes.reshape(len(labels), 3, 32, 32).transpose(0, 2, 3, 1).copy(), labels


class _Inert:
    """Stands in for NumPy's classes and keeps their state, so that nothing which a pickle names is ever called."""

    def __init__(self, *_: Any) -> None:
        self.state: Any = None

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name not in ("_reconstruct", "ndarray", "dtype"):
            raise InputError(f"it asks for {module}.{name}, which CIFAR's files do not. It was not run.")
        return _Inert


def _unpickle(path: Path) -> Any:
    with path.open("rb") as file:
        return _Unpickler(file, encoding="latin1").load()
