"""ImageNet-C: `<corruption>/<severity>/<WordNet id>/<images>`."""

from functools import partial
from pathlib import Path

import numpy as np
import torch

from ttabench.data.classes import imagenet_classes
from ttabench.data.copies import Copy, require_copy
from ttabench.data.corruptions import CORRUPTIONS, HELD_OUT, SEVERITIES
from ttabench.data.domain_set import DomainSet
from ttabench.data.folders import labelled_files, list_classes
from ttabench.data.homes import GROUPS
from ttabench.data.imagenet import MARGIN, imagenet_source
from ttabench.data.images import ImageFiles
from ttabench.data.official import lines_md5, miscount
from ttabench.errors import InputError

ALL, STANDARD = 50_000, 5_000
STANDARD_MD5 = "8de8bbba2cf05cb54190e49247375985"  # of RobustBench's list of paths


def open_imagenetc(root: Path | None, standard: bool) -> DomainSet:
    copy = require_copy("imagenetc", root)

    def load(corruption: str, severity: int | None) -> ImageFiles:
        if copy.manifest:
            copy.manifest.require(copy.folder, corruption, severity)
        folder = copy.place(*(str(Path(group, corruption, str(severity))) for group in ("", *GROUPS)))
        images = labelled_files(folder, list_classes(folder), imagenet_classes())
        if copy.manifest and len(images) != copy.manifest.images:
            raise InputError(f"{folder} has {len(images):,} images, but {copy.manifest.images:,} were generated.")
        return _official(copy, images, standard) if copy.origin == "official" else images

    return DomainSet(
        domains=CORRUPTIONS,
        extra_domains=HELD_OUT,
        severities=SEVERITIES,
        load=load,
        classes=imagenet_classes(),
        origin=copy.origin,
        side=None if copy.origin == "partial" else 224,
        tags=("imagenet",),
        find_source=partial(imagenet_source, root, imagenet_classes()),
        source_margin=MARGIN,
    )


def standard_positions() -> np.ndarray:
    """Where RobustBench's 5,000 images stand among the sorted 50,000. Their list follows this rule."""
    random = torch.Generator().manual_seed(0)
    for _ in range(2):
        torch.empty((), dtype=torch.int64).random_(generator=random)
    return torch.randperm(ALL, generator=random)[:STANDARD].numpy()


def _official(copy: Copy, images: ImageFiles, standard: bool) -> ImageFiles:
    positions = standard_positions()
    if len(images) == STANDARD and standard:
        positions = positions.argsort().argsort()  # a copy with only those: the k-th smallest is the k-th path
    elif fault := miscount(images, imagenet_classes(), ALL):
        copy.refuse(fault + f", or just the standard {STANDARD:,}" * standard, images)
    chosen = images.take(positions)
    if lines_md5(chosen.keys) != STANDARD_MD5:
        raise InputError(
            f"The files in {images.folder} are not ImageNet-C's: their names do not give the standard "
            f"{STANDARD:,} images. To run on a set of your own, use --data."
        )
    return chosen if standard else images
