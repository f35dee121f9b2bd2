"""The built-in datasets: each public function here is one. It gets the data root, and then its options."""

from pathlib import Path
from typing import Literal

from ttabench.data.cifarc import open_cifarc
from ttabench.data.digits import open_digits
from ttabench.data.domain_set import DomainSet
from ttabench.data.folders import open_folder
from ttabench.data.imagenetc import open_imagenetc
from ttabench.errors import InputError


def imagenetc(root: Path | None, *, subset: Literal["standard", "all"] = "standard") -> DomainSet:
    """ImageNet-C: the standard 5,000 images per corruption, or all 50,000."""
    return open_imagenetc(root, standard=subset == "standard")


def cifar10c(root: Path | None) -> DomainSet:
    """CIFAR-10-C: 10,000 images per corruption."""
    return open_cifarc(root, classes=10)


def cifar100c(root: Path | None) -> DomainSet:
    """CIFAR-100-C: 10,000 images per corruption."""
    return open_cifarc(root, classes=100)


def digits(root: Path | None) -> DomainSet:
    """2,000 embedded MNIST digits under CIFAR-C's corruptions. Needs no download."""
    return open_digits()


def folder(root: Path | None) -> DomainSet:
    """Your own images, given as --data DIR, in DIR/<domain>/<class>/<images>."""
    if root is None:
        raise InputError("Give your images as --data DIR, in DIR/<domain>/<class>/<images>.")
    return open_folder(root)
