"""Imagenette's photos of ten ImageNet classes, corrupted as they are read."""

import io
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from huggingface_hub import constants as hub
from PIL import Image

from ttabench.data.classes import imagenet_subset
from ttabench.data.copies import find_copy, require_copy
from ttabench.data.corruptions import CORRUPTIONS, HELD_OUT, SEVERITIES, corrupt
from ttabench.data.domain_set import DomainSet
from ttabench.data.fetch import fetch
from ttabench.data.files import as_jpeg
from ttabench.data.geometry import STANDARD_CROP
from ttabench.data.imagenet import MARGIN
from ttabench.data.images import ImageFiles
from ttabench.data.official import class_folders
from ttabench.storage import digest

IMAGES = {"train": 9_469, "val": 3_925}
DEFAULT_ROOT = Path("data")


@dataclass(frozen=True)
class _Corrupted(ImageFiles):
    """Each photo goes through the steps that made ImageNet-C."""

    corruption: str
    severity: int

    def read(self, index: int) -> np.ndarray:
        pixels = STANDARD_CROP(super().read(index))
        if self.corruption == "clean":
            return pixels
        pixels = corrupt(pixels, self.corruption, self.severity, "imagenet", key=self.keys[index])
        return np.asarray(Image.open(io.BytesIO(as_jpeg(pixels))))

    def shapes(self) -> set[tuple[int, ...]]:
        return {(224, 224)}

    def fingerprint(self) -> str:
        return digest(super().fingerprint(), self.keys.tolist(), self.corruption, self.severity)


def open_imagenette(root: Path | None) -> DomainSet:
    root = root or DEFAULT_ROOT
    if not find_copy("imagenette", root) and not hub.HF_HUB_OFFLINE:  # which also stops downloads of weights
        fetch("imagenette", root)
    copy, classes = require_copy("imagenette", root), imagenet_subset("imagenette")

    @cache
    def photos(split: str) -> ImageFiles:
        return class_folders(copy, copy.place(split), classes, IMAGES[split])

    def load(corruption: str, severity: int | None) -> ImageFiles:
        clean = photos("val")
        return _Corrupted(clean.keys, clean.labels, clean.folder, corruption, severity or 5)

    return DomainSet(
        domains=CORRUPTIONS,
        extra_domains=(*HELD_OUT, "clean"),
        severities=SEVERITIES,
        load=load,
        classes=classes,
        origin="generated" if copy.origin == "official" else copy.origin,
        side=224,
        tags=("imagenet",),
        find_source=lambda: photos("train"),
        source_margin=MARGIN,
    )
