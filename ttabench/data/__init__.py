"""Datasets: labelled images in domains."""

from ttabench.data.classes import Classes
from ttabench.data.domain_set import DomainSet
from ttabench.data.images import ImageArray, ImageFiles, Images, Scenes

__all__ = ["Classes", "DomainSet", "ImageArray", "ImageFiles", "Images", "Scenes"]
