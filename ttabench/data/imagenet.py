"""ImageNet, and the sets that test its models on other images: -R, -A, -V2 and -Sketch."""

from functools import partial
from pathlib import Path

from ttabench.data.classes import Classes, imagenet_classes, imagenet_subset
from ttabench.data.copies import require_copy
from ttabench.data.domain_set import DomainSet
from ttabench.data.folders import within_mask
from ttabench.data.images import ImageFiles
from ttabench.data.official import class_folders
from ttabench.errors import InputError

MARGIN = 256 / 224
TRAINING_IMAGES = 1_281_167
IMAGES = {
    "imagenet": 50_000,
    "imagenet_r": 30_000,
    "imagenet_a": 7_500,
    "imagenet_v2": 10_000,
    "imagenet_sketch": 50_889,
}


def open_imagenet(root: Path | None, dataset: str) -> DomainSet:
    copy, is_clean = require_copy(dataset, root), dataset == "imagenet"
    classes = imagenet_subset(dataset) if dataset in ("imagenet_r", "imagenet_a") else imagenet_classes()

    def load(domain: str, _: int | None) -> ImageFiles:
        if domain == "train":
            return imagenet_source(root, classes)
        return class_folders(copy, copy.place("val" if is_clean else ""), classes, IMAGES[dataset])

    return DomainSet(
        domains=("clean" if is_clean else dataset,),
        extra_domains=("train",) if is_clean else (),
        load=load,
        classes=classes,
        origin=copy.origin,
        margin=MARGIN,
        tags=("imagenet",),
        find_source=partial(imagenet_source, root, classes),
        source_margin=MARGIN,
    )


def imagenet_source(root: Path | None, classes: Classes) -> ImageFiles:
    """The training images of these classes."""
    copy = require_copy("imagenet", root)
    if any((folder := copy.place("train")).glob("n*.tar")) and not any(folder.glob("n*/")):
        raise InputError(f"The archives in {folder} are not yet unpacked. `ttabench data fetch imagenet` says how.")
    return within_mask(class_folders(copy, folder, imagenet_classes(), TRAINING_IMAGES), classes)
