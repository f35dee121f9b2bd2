"""From stored images to tensors, while the model computes."""

from collections import deque
from collections.abc import Generator, Iterable, Sequence
from itertools import repeat
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ttabench.data.geometry import Geometry
from ttabench.data.images import ImageArray, Images, Scenes
from ttabench.data.prefetch import prefetched, prefetched_apart
from ttabench.streams import Stretch

Batch = tuple[Tensor, Tensor | None]  # uint8 images [B, height, width, 3], and their masks if they are scenes

_CHUNK = 64  # small batches are read this many images at a time


def stream_batches(
    stretches: Iterable[Stretch], domains: Sequence[Images], geometry: Geometry, batch_size: int, device: str
) -> Generator[Batch, None, None]:
    """The stream's batches, on the device. No batch spans two stretches, so each may end on a short one."""
    has_masks, on_gpu = isinstance(domains[0], Scenes), torch.device(device).type == "cuda"

    def read(chunk: tuple[np.ndarray, np.ndarray]) -> list[Tensor]:
        samples: list[tuple[Any, int]] = [(domains[domain], index) for domain, index in zip(*chunk, strict=True)]
        layers = [[geometry(images.read(index)) for images, index in samples]]
        if has_masks:
            layers.append([scenes.read_mask(index) for scenes, index in samples])
        return [torch.from_numpy(np.stack(arrays)) for arrays in layers]

    size = batch_size * (1 if has_masks else max(1, _CHUNK // batch_size))
    chunks = (
        (stretch.domains[start : start + size], stretch.indices[start : start + size])
        for stretch in stretches
        for start in range(0, len(stretch), size)
    )
    if on_gpu and not isinstance(domains[0], ImageArray):
        loaded = prefetched_apart(read, chunks, 2 * size * geometry(domains[0].read(0)).nbytes)
    else:
        loaded = prefetched(read, chunks)
    send = _Lane(device).send if on_gpu else lambda tensor: tensor.to(device)
    for layers in loaded:
        pixels, *masks = (send(layer).split(batch_size) for layer in layers)
        yield from zip(pixels, *masks or [repeat(None)], strict=False)


class _Lane:
    """Copies to a GPU, beside the kernels of earlier steps.

    `record_stream` and `non_blocking` would make freeing a tensor call CUDA, which aborts the process after a fault.
    """

    def __init__(self, device: str) -> None:
        self.device, self.stream = device, torch.cuda.Stream(device)
        self.in_use: deque[tuple[Tensor, torch.cuda.Event]] = deque()

    def send(self, tensor: Tensor) -> Tensor:
        while self.in_use and self.in_use[0][1].query():
            self.in_use.popleft()
        with torch.cuda.stream(self.stream):
            arrived = tensor.pin_memory().to(self.device)
        taken = arrived.clone()  # into memory of the main stream
        self.in_use.append((arrived, torch.cuda.current_stream(self.device).record_event()))
        return taken
