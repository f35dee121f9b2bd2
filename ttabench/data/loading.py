"""From stored images to tensors, while the model computes."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from ttabench.data.geometry import Geometry
from ttabench.data.images import Images
from ttabench.storage import digest
from ttabench.streams import Stretch

Job = TypeVar("Job")
Result = TypeVar("Result")

_THREADS = min(8, max(1, (os.cpu_count() or 1) // 2))  # Pillow decodes and resizes without the interpreter's lock
_CHUNK = 64  # small batches are read this many images at a time


def prefetched(work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    """`map(work, jobs)`, computed by threads that stay a fixed number of jobs ahead."""
    with ThreadPoolExecutor(_THREADS) as pool:
        ahead: deque[Future[Result]] = deque()
        for job in jobs:
            ahead.append(pool.submit(work, job))
            if len(ahead) > _THREADS:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()


def to_unit(pixels: Tensor) -> Tensor:
    """uint8 [..., height, width, 3] as float [..., 3, height, width] in [0, 1]."""
    return pixels.movedim(-1, -3).contiguous().div(255)


def stream_batches(
    stretches: Iterable[Stretch], domains: Sequence[Images], geometry: Geometry, batch_size: int
) -> Generator[Tensor, None, None]:
    """The stream's images as uint8 batches. No batch spans two stretches, so each may end on a short one."""

    def read(samples: Iterable[tuple[int, int]]) -> Tensor:
        return torch.from_numpy(np.stack([geometry(domains[domain].read(index)) for domain, index in samples]))

    size = batch_size * max(1, _CHUNK // batch_size)
    chunks = (
        zip(stretch.domains[start : start + size], stretch.indices[start : start + size], strict=True)
        for stretch in stretches
        for start in range(0, len(stretch), size)
    )
    for chunk in prefetched(read, chunks):
        yield from chunk.split(batch_size)


@dataclass(frozen=True)
class SourceData(Dataset[tuple[Tensor, int]]):
    """Clean images as the torch Dataset that methods and prototypes take."""

    images: Images
    geometry: Geometry

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return to_unit(torch.tensor(self.geometry(self.images.read(index)))), int(self.images.labels[index])

    @property
    def targets(self) -> np.ndarray:
        return self.images.labels

    def take(self, indices: np.ndarray) -> Self:
        return type(self)(self.images.take(indices), self.geometry)

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.images.fingerprint(), self.geometry)
