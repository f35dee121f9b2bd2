"""Banks of test images, and the moments at which a method learns from them."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from ttabench.blocks.draws import pick, uniform
from ttabench.options import Count


class Schedule:
    """An update falls due after every so many images, counted across batches."""

    def __init__(self, every: int) -> None:
        self.every, self.count = every, 0

    def cut(self, images: Tensor) -> Iterator[tuple[slice, bool]]:
        """The batch in pieces that end where an update falls due, each with whether one does."""
        start = 0
        while start < len(images):
            size = min(self.every - self.count, len(images) - start)
            self.count = (self.count + size) % self.every
            yield slice(start, start + size), self.count == 0
            start += size


@dataclass(frozen=True, kw_only=True)
class Banking:
    """The options of a method that learns from a bank."""

    bank_policy: Literal["pbrs", "fifo"] = "pbrs"
    bank_size: Count = 64
    update_every: Count = 64

    def bank(self) -> "LatestImages | BalancedReservoir":
        return (LatestImages if self.bank_policy == "fifo" else BalancedReservoir)(self.bank_size)


class LatestImages:
    def __init__(self, size: int) -> None:
        self.stored: deque[Tensor] = deque(maxlen=size)

    def offer(self, images: Tensor, predictions: Tensor) -> None:
        self.stored.extend(image.clone() for image in images)

    def images(self) -> Tensor:
        return torch.stack(list(self.stored))


class BalancedReservoir:
    """Prediction-balanced reservoir sampling: as many images of each predicted class as the stream allows."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.stored: dict[int, list[Tensor]] = defaultdict(list)
        self.seen: Counter[int] = Counter()

    def offer(self, images: Tensor, predictions: Tensor) -> None:
        for image, label in zip(images, predictions.tolist(), strict=True):
            self.seen[label] += 1
            if self._make_room(label):
                self.stored[label].append(image.clone())  # a view would keep its whole batch alive

    def images(self) -> Tensor:
        return torch.stack([image for label in sorted(self.stored) for image in self.stored[label]])

    def _make_room(self, label: int) -> bool:
        counts = {stored: len(images) for stored, images in self.stored.items() if images}
        if sum(counts.values()) < self.size:
            return True
        most = max(counts.values())
        if counts.get(label) == most and uniform() >= most / self.seen[label]:
            return False
        giver = label if counts.get(label) == most else pick([c for c, count in counts.items() if count == most])
        del self.stored[giver][pick(range(most))]
        return True
