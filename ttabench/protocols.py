"""What a method and a stream must be. Neither has to inherit from anything."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Protocol, runtime_checkable

if TYPE_CHECKING:
    from torch import Tensor

    from ttabench.streams import Domain, Stretch


@runtime_checkable
class Method(Protocol):
    """Built as `Method(model, **options)` around its own copy of the model, and built afresh at each reset."""

    def __call__(self, images: Tensor, /) -> Tensor:
        """Return the logits [B, classes] of RGB images [B, 3, H, W] in [0, 1], and adapt."""
        ...


@runtime_checkable
class Stream(Protocol):
    """A seeded order of samples over a dataset's domains. Its keyword parameters are its options."""

    def __call__(self, domains: Sequence[Domain], seed: int, /) -> Iterable[Stretch]:
        """Yield the stream's stretches in order. The same arguments must give the same stretches."""
        ...
