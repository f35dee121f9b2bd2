"""ImageNet-C: `<corruption>/<severity>/<WordNet id>/<images>`."""

import hashlib
from pathlib import Path

import numpy as np
import torch

from ttabench.data.classes import imagenet_classes
from ttabench.data.copies import GROUPS, Manifest, require_copy
from ttabench.data.corruptions import CORRUPTIONS, HELD_OUT, SEVERITIES
from ttabench.data.domain_set import DomainSet
from ttabench.data.folders import Listing, labelled_files, list_classes
from ttabench.data.images import ImageFiles
from ttabench.errors import InputError, some

ALL, STANDARD = 50_000, 5_000
STANDARD_MD5 = "8de8bbba2cf05cb54190e49247375985"  # of RobustBench's list of paths


def open_imagenetc(root: Path | None, standard: bool) -> DomainSet:
    copy, manifest = require_copy("imagenetc", root)

    def load(corruption: str, severity: int | None) -> ImageFiles:
        if manifest:
            manifest.require(copy, corruption, severity)
        places = [copy / group / corruption / str(severity) for group in ("", *GROUPS)]
        folder = next(filter(Path.is_dir, places), None)
        if folder is None:
            raise InputError(f"This copy of ImageNet-C is incomplete: {places[0]} is missing.")
        listing = list_classes(folder)
        images = labelled_files(folder, listing, imagenet_classes())
        return _generated(images, manifest) if manifest else _official(images, listing, standard)

    return DomainSet(
        domains=CORRUPTIONS,
        extra_domains=HELD_OUT,
        severities=SEVERITIES,
        load=load,
        classes=imagenet_classes(),
        origin="generated" if manifest else "official",
        side=224,
        tags=("imagenet",),
        source_margin=256 / 224,
    )


def standard_positions() -> np.ndarray:
    """Where RobustBench's 5,000 images stand among the sorted 50,000. Their list follows this rule."""
    random = torch.Generator().manual_seed(0)
    for _ in range(2):
        torch.empty((), dtype=torch.int64).random_(generator=random)
    return torch.randperm(ALL, generator=random)[:STANDARD].numpy()


def _generated(images: ImageFiles, manifest: Manifest) -> ImageFiles:
    if len(images) != manifest.images:
        raise InputError(f"{images.folder} has {len(images):,} images, but {manifest.images:,} were generated.")
    return images


def _official(images: ImageFiles, listing: Listing, standard: bool) -> ImageFiles:
    positions = standard_positions()
    if len(images) == STANDARD and standard:
        positions = positions.argsort().argsort()  # a copy with only those: the k-th smallest is the k-th path
    elif len(images) != ALL:
        counts = {name: len(listing.get(name, [])) for name in imagenet_classes().names}
        wrong = some(f"{name} has {count}" for name, count in counts.items() if count != ALL // 1000)
        raise InputError(
            f"This copy of ImageNet-C is incomplete: {images.folder} has {len(images):,} images, not {ALL:,}"
            f"{f' or the standard {STANDARD:,}' if standard else ''}. Each class should have {ALL // 1000}, but "
            f"{wrong}. To run on a set of your own, use --data."
        )
    chosen = images.take(positions)
    if hashlib.md5("\n".join(chosen.keys).encode(), usedforsecurity=False).hexdigest() != STANDARD_MD5:
        raise InputError(
            f"The files in {images.folder} are not ImageNet-C's: their names do not give the standard "
            f"{STANDARD:,} images. To run on a set of your own, use --data."
        )
    return chosen if standard else images
