"""Images in class folders: the user's own domains, and clean source data."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from ttabench.data.classes import Classes, find_classes, imagenet_classes
from ttabench.data.corruptions import CORRUPTIONS, HELD_OUT
from ttabench.data.domain_set import DomainSet
from ttabench.data.images import ImageFiles
from ttabench.errors import InputError, blame

SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff", ".ppm", ".pgm", ".jfif", ".avif")
Listing = dict[str, list[str]]  # file names by class folder


def contents(folder: Path) -> tuple[list[str], list[str]]:
    """The sorted names of a folder's subfolders and of its images, without hidden ones."""
    if not folder.is_dir():
        raise InputError(f"The folder {folder} does not exist." if not folder.exists() else f"{folder} is no folder.")
    with blame(f"The folder {folder} cannot be read"), os.scandir(folder) as scan:
        entries = {entry.name: entry.is_dir() for entry in scan if not entry.name.startswith(".")}
    folders = [name for name, is_folder in entries.items() if is_folder and name not in ("__MACOSX", "__pycache__")]
    images = [name for name, is_folder in entries.items() if not is_folder and name.lower().endswith(SUFFIXES)]
    return sorted(folders), sorted(images)


def list_classes(folder: Path) -> Listing:
    listing = {}
    for name in contents(folder)[0]:
        deeper, images = contents(folder / name)
        # Taking them in would label, say, ImageNet-C's images by their severity.
        if nested := next((sub for sub in deeper if any(contents(folder / name / sub))), None):
            raise InputError(f"Images must lie directly in their class folder, but {folder / name} holds {nested}/.")
        if images:
            listing[name] = images
    return listing


def labelled_files(folder: Path, listing: Listing, classes: Classes) -> ImageFiles:
    if not listing:
        raise InputError(f"{folder} has no images in class folders. Expected {folder}/<class>/<images>.")
    label = classes.labels(listing, folder)
    paths = np.array([f"{name}/{file}" for name, files in listing.items() for file in files], dtype=object)
    return ImageFiles(paths, np.repeat([label[name] for name in listing], list(map(len, listing.values()))), folder)


def clean_images(folder: Path, classes: Classes) -> tuple[ImageFiles, Classes]:
    """`folder/<class>/<images>`, labelled as `classes` says or, where that has no names, as the folder does."""
    listing = list_classes(folder)
    if classes.mask and not set(listing) <= set(map(str, range(len(classes.mask)))):  # they are ImageNet's classes
        return within_mask(labelled_files(folder, listing, imagenet_classes()), classes), classes
    if not classes.names and (found := find_classes(folder, listing)).names:
        if classes.count not in (None, found.count):
            raise InputError(f"{folder} has {found.count} classes ({found.rule}), but {classes.count} are needed.")
        classes = found
    return labelled_files(folder, listing, classes), classes


def within_mask(images: ImageFiles, classes: Classes) -> ImageFiles:
    """Of images with ImageNet's labels, those of these classes, with these classes' labels."""
    if not classes.mask:
        return images
    kept = images.take(np.isin(images.labels, classes.mask))
    if not len(kept):
        raise InputError(f"{images.folder} has none of the classes that are needed ({classes.rule}).")
    return replace(kept, labels=np.searchsorted(classes.mask, kept.labels))


def open_folder(root: Path) -> DomainSet:
    """`root/<domain>/<class>/<images>`."""
    domains = contents(root)[0]
    listings = {domain: list_classes(root / domain) for domain in domains}
    if not any(listings.values()):
        raise InputError(f"{root} has no images in the layout {root}/<domain>/<class>/<images>.")
    if set(domains) <= set(order := CORRUPTIONS + HELD_OUT):
        domains.sort(key=order.index)
    classes = find_classes(root, {name for listing in listings.values() for name in listing})
    return DomainSet(
        domains=tuple(domains),
        load=lambda domain, _: labelled_files(root / domain, listings[domain], classes),
        classes=classes,
        origin="user",
    )
