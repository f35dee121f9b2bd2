"""The built-in datasets: each public function here is one. It gets the data root, and then its options."""

from pathlib import Path
from typing import Annotated, Literal

from ttabench.data.cifar import open_cifar
from ttabench.data.cifarc import open_cifarc
from ttabench.data.digits import open_digits
from ttabench.data.domain_set import DomainSet
from ttabench.data.folders import open_folder
from ttabench.data.imagenet import open_imagenet
from ttabench.data.imagenetc import open_imagenetc
from ttabench.data.imagenette import open_imagenette
from ttabench.data.streets import open_acdc, open_streets
from ttabench.data.styles import open_domainnet, open_officehome, open_pacs
from ttabench.errors import InputError
from ttabench.options import between

_Height = Annotated[int, between(1, 4096)]


def imagenetc(root: Path | None, *, subset: Literal["standard", "all"] = "standard") -> DomainSet:
    """ImageNet-C: the standard 5,000 images per corruption, or all 50,000."""
    return open_imagenetc(root, standard=subset == "standard")


def cifar10c(root: Path | None) -> DomainSet:
    """CIFAR-10-C: 10,000 images per corruption."""
    return open_cifarc(root, classes=10)


def cifar100c(root: Path | None) -> DomainSet:
    """CIFAR-100-C: 10,000 images per corruption."""
    return open_cifarc(root, classes=100)


def imagenet_r(root: Path | None) -> DomainSet:
    """ImageNet-R: 30,000 renditions of 200 of ImageNet's classes."""
    return open_imagenet(root, "imagenet_r")


def imagenet_a(root: Path | None) -> DomainSet:
    """ImageNet-A: 7,500 hard photos of 200 of ImageNet's classes."""
    return open_imagenet(root, "imagenet_a")


def imagenet_v2(root: Path | None) -> DomainSet:
    """ImageNet-V2, matched frequency: 10,000 new photos."""
    return open_imagenet(root, "imagenet_v2")


def imagenet_sketch(root: Path | None) -> DomainSet:
    """ImageNet-Sketch: 50,889 drawings."""
    return open_imagenet(root, "imagenet_sketch")


def imagenette(root: Path | None) -> DomainSet:
    """3,925 photos of ten ImageNet classes under ImageNet-C's corruptions. Downloads itself."""
    return open_imagenette(root)


def imagenet(root: Path | None) -> DomainSet:
    """Clean ImageNet: the 50,000 validation images. Its training images are source data."""
    return open_imagenet(root, "imagenet")


def cifar10(root: Path | None) -> DomainSet:
    """Clean CIFAR-10: the 10,000 test images. Its training images are source data."""
    return open_cifar(root, classes=10)


def cifar100(root: Path | None) -> DomainSet:
    """Clean CIFAR-100: the 10,000 test images. Its training images are source data."""
    return open_cifar(root, classes=100)


def pacs(
    root: Path | None, *, held_out: Literal["art_painting", "cartoon", "photo", "sketch"] | None = None
) -> DomainSet:
    """PACS: 7 classes as paintings, cartoons, photos and sketches."""
    return open_pacs(root, held_out)


def officehome(
    root: Path | None, *, trained_on: Literal["art", "clipart", "product", "real_world"] | None = None
) -> DomainSet:
    """Office-Home: 65 classes as art, clip art, product shots and photos."""
    return open_officehome(root, trained_on)


def domainnet126(
    root: Path | None, *, trained_on: Literal["clipart", "painting", "real", "sketch"] = "real"
) -> DomainSet:
    """DomainNet-126: 126 classes as clip art, paintings, photos and sketches."""
    return open_domainnet(root, trained_on)


def cityscapes(root: Path | None, *, height: _Height | None = None) -> DomainSet:
    """Cityscapes, for segmentation: 500 scenes."""
    return open_streets(root, "cityscapes", height)


def bdd100k(root: Path | None, *, height: _Height | None = None) -> DomainSet:
    """BDD-100K, for segmentation: 1,000 scenes."""
    return open_streets(root, "bdd100k", height)


def mapillary(root: Path | None, *, height: _Height = 1536) -> DomainSet:
    """Mapillary Vistas, for segmentation: 2,000 scenes, as squares."""
    return open_streets(root, "mapillary", height)


def gta5(root: Path | None, *, height: _Height | None = None) -> DomainSet:
    """GTA5, for segmentation: RobustNet's 6,382 rendered scenes."""
    return open_streets(root, "gta5", height)


def synthia(root: Path | None, *, height: _Height | None = None) -> DomainSet:
    """SYNTHIA, for segmentation: RobustNet's 2,820 rendered scenes."""
    return open_streets(root, "synthia", height)


def acdc(root: Path | None, *, split: Literal["train", "val"] = "train", height: _Height | None = None) -> DomainSet:
    """ACDC, for segmentation: 400 scenes each in fog, night, rain and snow."""
    return open_acdc(root, split, height)


def digits(root: Path | None) -> DomainSet:
    """2,000 embedded MNIST digits under CIFAR-C's corruptions. Needs no download."""
    return open_digits()


def folder(root: Path | None) -> DomainSet:
    """Your own images, given as --data DIR, in DIR/<domain>/<class>/<images>."""
    if root is None:
        raise InputError("Give your images as --data DIR, in DIR/<domain>/<class>/<images>.")
    return open_folder(root)
