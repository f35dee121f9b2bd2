"""From stored images to tensors, while the model computes."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any, Self, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from ttabench.data.geometry import Geometry
from ttabench.data.images import Images, Scenes
from ttabench.scoring import UNSCORED
from ttabench.storage import digest
from ttabench.streams import Stretch

Job = TypeVar("Job")
Result = TypeVar("Result")
Batch = tuple[Tensor, Tensor | None]  # uint8 images [B, height, width, 3], and their masks if they are scenes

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


def stream_batches(
    stretches: Iterable[Stretch], domains: Sequence[Images], geometry: Geometry, batch_size: int, device: str
) -> Generator[Batch, None, None]:
    """The stream's batches, on the device. No batch spans two stretches, so each may end on a short one."""
    on_gpu = torch.device(device).type == "cuda"
    lane, main = (torch.cuda.Stream(device), torch.cuda.current_stream(device)) if on_gpu else (None, None)

    def send(arrays: list[np.ndarray]) -> Tensor:
        stacked = torch.empty((len(arrays), *arrays[0].shape), dtype=torch.uint8, pin_memory=on_gpu)
        np.stack(arrays, out=stacked.numpy())
        if main is None:
            return stacked.to(device)
        with torch.cuda.stream(lane):  # this thread waits for the copy, while the model's kernels run on
            sent = stacked.to(device)
        sent.record_stream(main)
        return sent

    def read(samples: list[tuple[Any, int]]) -> Iterable[Batch]:
        pixels = send([geometry(images.read(index)) for images, index in samples]).split(batch_size)
        if not isinstance(domains[0], Scenes):
            return zip(pixels, repeat(None))
        return zip(pixels, send([scenes.read_mask(index) for scenes, index in samples]).split(batch_size), strict=True)

    size = batch_size * (1 if isinstance(domains[0], Scenes) else max(1, _CHUNK // batch_size))
    chunks = (
        [(domains[stretch.domains[i]], stretch.indices[i]) for i in range(start, min(start + size, len(stretch)))]
        for stretch in stretches
        for start in range(0, len(stretch), size)
    )
    for batches in prefetched(read, chunks):
        yield from batches


@dataclass(frozen=True)
class SourceData(Dataset[tuple[Tensor, Tensor | int]]):
    """Clean images as the torch Dataset that methods and prototypes take."""

    images: Images
    geometry: Geometry

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor | int]:
        image = self.geometry.finish(torch.tensor(self.geometry(self.images.read(index)))[None])[0]
        if not isinstance(self.images, Scenes):
            return image, int(self.images.labels[index])
        mask = torch.tensor(self.images.read_mask(index)).long()
        return image, mask.masked_fill(mask == UNSCORED, -100)  # what cross_entropy ignores

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    @property
    def targets(self) -> np.ndarray:
        return self.images.labels

    def take(self, indices: np.ndarray) -> Self:
        return type(self)(self.images.take(indices), self.geometry)

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.images.fingerprint(), self.geometry)
