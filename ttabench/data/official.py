"""What the standard sets' loaders share: checks that a copy has the images that it should."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ttabench.data.classes import Classes
from ttabench.data.copies import Copy
from ttabench.data.folders import contents, labelled_files, list_classes
from ttabench.data.images import ImageFiles
from ttabench.errors import InputError, blame, some


def class_folders(copy: Copy, folder: Path, classes: Classes, count: int, unreadable: str = "") -> ImageFiles:
    """The `count` images of `folder/<class>/`, by label. `unreadable` is one that is damaged in every copy."""
    listing = list_classes(folder)
    if not listing and contents(folder)[1]:
        raise InputError(f"The images in {folder} are not yet in class folders. `ttabench data fetch` says how.")
    images = labelled_files(folder, listing, classes)
    order = np.argsort(images.labels, kind="stable")
    images = images.take(order[images.keys[order] != unreadable])
    if fault := miscount(images, classes, count):
        copy.refuse(fault, images)
    return images


def miscount(images: ImageFiles, classes: Classes, count: int) -> str:
    """What is wrong with the number of images, and in which classes if that can be told."""
    found = np.bincount(images.labels, minlength=len(classes.names))
    if len(images) == count and found.all():
        return ""
    usual = int(np.median(found))
    is_odd = found != usual if usual * len(found) == count else found == 0
    odd = some(f"{classes.names[label]} has {found[label]}" for label in np.flatnonzero(is_odd))
    return f"{images.folder} has {len(images):,} images, and should have {count:,}" + f" ({odd})" * bool(odd)


def read_list(copy: Copy, dataset: str, name: str, md5: str) -> list[str]:
    """The words of a pinned list, whatever its line ends."""
    if not (path := copy.folder / name).is_file():
        raise InputError(f"{path} is missing. `ttabench data fetch {dataset}` downloads it.")
    with blame(f"{path} cannot be read"):
        words = path.read_text(encoding="utf-8-sig").split()
    if lines_md5(words) != md5:
        copy.refuse(f"{path} is not the standard list; delete it, and `ttabench data fetch {dataset}` downloads that")
    return words


def lines_md5(lines: Iterable[str]) -> str:
    return hashlib.md5("\n".join(lines).encode(), usedforsecurity=False).hexdigest()
