"""Labelled images that are read one at a time, as uint8 arrays [height, width, 3]."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from ttabench.data.files import files_digest, image_shape, read_rgb
from ttabench.seeding import generator
from ttabench.storage import digest

UNSCORED = 255  # in a mask


@dataclass(frozen=True)
class Images(ABC):
    keys: np.ndarray  # what each image is called: a path or a row
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.keys)

    @abstractmethod
    def read(self, index: int) -> np.ndarray: ...

    @abstractmethod
    def fingerprint(self) -> str:
        """A digest of the images' content and labels, in order."""

    def shapes(self) -> set[tuple[int, ...]]:
        """Each (height, width) that occurs."""
        return {self.read(index).shape[:2] for index in range(len(self))}

    def take(self, indices: np.ndarray) -> Self:
        return replace(self, keys=self.keys[indices], labels=self.labels[indices])

    def sample(self, count: int) -> Self:
        """Always the same `count` images, with every class as near to its share as whole numbers allow."""
        random = generator("sample")
        classes, of_image = np.unique(self.labels, return_inverse=True)
        by_class = np.lexsort((random.random(len(self)), random.permutation(len(classes))[of_image]))
        return self.take(np.sort(by_class[(2 * np.arange(count) + 1) * len(self) // (2 * count)]))


@dataclass(frozen=True)
class Scenes(Images):
    """Images of one size with a class for each pixel. Their `labels` are all 0."""

    @abstractmethod
    def read_mask(self, index: int) -> np.ndarray:
        """uint8 [height, width], with UNSCORED where a pixel is not scored."""


@dataclass(frozen=True)
class ImageArray(Images):
    """Rows of an array, which may be mapped from disk."""

    pixels: np.ndarray

    def read(self, index: int) -> np.ndarray:
        return self.pixels[self.keys[index]]

    def fingerprint(self) -> str:
        chunks = np.array_split(self.keys, len(self) // 1024 + 1)
        return digest(self.labels.tobytes(), [digest(self.pixels[rows].tobytes()) for rows in chunks])


@dataclass(frozen=True)
class ImageFiles(Images):
    """Files, whose keys are their paths below `folder`."""

    folder: Path

    def read(self, index: int) -> np.ndarray:
        return read_rgb(self.folder / self.keys[index])

    def shapes(self) -> set[tuple[int, ...]]:
        return {image_shape(self.folder / key) for key in self.keys}

    def fingerprint(self) -> str:
        return digest(self.labels.tobytes(), files_digest(self.folder, self.keys))
