"""Labelled images that are read one at a time, as uint8 arrays [height, width, 3]."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from ttabench.cache import cached
from ttabench.errors import blame
from ttabench.seeding import generator
from ttabench.storage import digest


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
        """uint8 [height, width], with 255 where a pixel is not scored."""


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
        with self._open(index) as image:
            if image.mode.startswith("I;16"):  # Pillow's conversion would clip these, not scale them
                return np.dstack([np.asarray(image) >> 8] * 3).astype(np.uint8)
            return np.asarray(image.convert("RGB"))

    def shapes(self) -> set[tuple[int, ...]]:
        def shape(index: int) -> tuple[int, ...]:
            with self._open(index) as image:
                return image.height, image.width

        return set(map(shape, range(len(self))))

    def fingerprint(self) -> str:
        def of_files(keys: np.ndarray) -> str:
            return digest([digest((self.folder / key).read_bytes()) for key in keys])

        def of_content() -> bytes:
            with ThreadPoolExecutor() as pool:
                return digest(list(pool.map(of_files, np.array_split(self.keys, len(self) // 256 + 1)))).encode()

        with blame(f"An image in {self.folder} cannot be read"):
            # As git does: files are read again only if their size or times have changed.
            stats = ((self.folder / key).stat() for key in self.keys)
            stamps = np.fromiter(((s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in stats), dtype=(np.int64, 3))
            key = digest(self.folder.resolve(), self.keys.tolist(), stamps.tobytes())
            return digest(self.labels.tobytes(), cached("fingerprints", key, of_content))

    @contextmanager
    def _open(self, index: int) -> Iterator[Image.Image]:
        path = self.folder / self.keys[index]
        with blame(f"The image {path} cannot be read"), Image.open(path) as image:
            yield image
