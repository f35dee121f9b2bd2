"""Reading clean source data, and keeping what costly set-up makes of it."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from functools import lru_cache
from typing import Any, TypeVar, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import Dataset

from ttabench.cache import cached
from ttabench.data.prefetch import prefetched
from ttabench.data.source_data import SourceData
from ttabench.gauges import Passes, counting
from ttabench.identity import code_digest, model_digest, plugin_digest, tensor_digest
from ttabench.seeding import generator
from ttabench.storage import digest

Batch = tuple[Tensor, Tensor]
Result = TypeVar("Result")


def source_labels(source: Dataset) -> np.ndarray:
    # `targets` is torchvision's convention. Without it, the labels can only be had by reading every item.
    targets = getattr(source, "targets", None)
    if targets is None or getattr(source, "target_transform", None):
        targets = [int(source[index][1]) for index in range(len(cast(Sized, source)))]
    return np.asarray(targets, dtype=np.int64)


class SourceBatches:
    """Batches of (images, labels) on the model's device, in passes that each end with a short batch.

    They come from the first `limit` items, in stored order or in a fixed new shuffle for each pass.
    """

    def __init__(
        self, source: Dataset, model: nn.Module, size: int, *, limit: int | None = None, shuffle: bool = False
    ) -> None:
        self.source, self.size, self.shuffle, self.like = source, size, shuffle, next(model.parameters())
        self.count = min(len(cast(Sized, source)), limit or 2**63)

    def __len__(self) -> int:
        """The batches in one pass."""
        return -(-self.count // self.size)

    def __getitem__(self, step: int) -> Batch:
        number, start = step // len(self), step % len(self) * self.size
        order = _shuffle(self.count, number) if self.shuffle else range(self.count)
        images, labels = read_items(self.source, order[start : start + self.size])
        return images.to(self.like, non_blocking=True), labels.to(self.like.device, non_blocking=True)

    def __iter__(self) -> Iterator[Batch]:
        return self.first(len(self))

    def first(self, steps: int) -> Iterator[Batch]:
        return prefetched(self.__getitem__, range(steps))


def read_items(source: Dataset, indices: Iterable[int]) -> Batch:
    images, labels = zip(*(source[int(index)] for index in indices), strict=True)
    return torch.stack(images), torch.stack([torch.as_tensor(label, device="cpu") for label in labels]).long()


def source_digest(source: Dataset, indices: np.ndarray | None = None) -> str:
    """Of the images and labels, or of those at `indices`."""
    if isinstance(source, SourceData):
        return (source if indices is None else source.take(indices)).fingerprint
    rows = np.arange(len(cast(Sized, source))) if indices is None else indices
    batches = prefetched(lambda chunk: read_items(source, chunk), np.split(rows, range(64, len(rows), 64)))
    return digest([(tensor_digest(images), labels.tolist()) for images, labels in batches])


def cached_setup(
    compute: Callable[[], Result], model: nn.Module, source: Dataset, settings: Sequence[Any], limit: int | None = None
) -> Result:
    """`compute()`, done once for this model, the first `limit` source items, these settings and this code.

    It returns tensors, or lists and dicts of them. It has its own random numbers, so that a run's are the same
    whether or not the result was cached.
    """
    like = next(model.parameters())

    def serialised() -> bytes:
        with torch.random.fork_rng([like.device] if like.is_cuda else []), torch.enable_grad(), counting(Passes()):
            torch.default_generator.manual_seed(0)
            if like.is_cuda:
                torch.cuda.default_generators[like.device.index].manual_seed(0)
            torch.save(compute(), buffer := io.BytesIO())
        return buffer.getvalue()

    used = None if limit is None else np.arange(min(limit, len(cast(Sized, source))))
    owner = type(getattr(compute, "__self__", None))
    code = code_digest(), plugin_digest(compute, owner), compute.__qualname__, torch.__version__
    arithmetic = like.device.type, torch.is_autocast_enabled(like.device.type), torch.get_float32_matmul_precision()
    key = digest(code, arithmetic, model_digest(model), source_digest(source, used), settings)
    # Whichever GPU made the result, it goes to this model's. What was on the CPU stays there.
    places = {f"{like.device.type}:{index}": str(like.device) for index in range(64)}
    return torch.load(io.BytesIO(cached("setups", key, serialised)), places, weights_only=True)


@lru_cache(maxsize=2)
def _shuffle(count: int, number: int) -> np.ndarray:
    return generator("source", number).permutation(count)
