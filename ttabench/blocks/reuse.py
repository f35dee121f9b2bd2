"""Sharing a frozen model's features between the runs of a sweep that feed it the same batches."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import chain

import torch
from safetensors.torch import load, save
from torch import Tensor, nn

from ttabench import cache
from ttabench.blocks.features import split
from ttabench.blocks.normalisers import batch_norms, is_memoryless, normaliser_of
from ttabench.errors import Unsupported
from ttabench.gauges import Passes, Stopwatch, add_passes, counting
from ttabench.hooks import is_altered
from ttabench.identity import model_digest
from ttabench.storage import digest

_MOST_BYTES = 2**28  # of one model's features in one stretch


def reused(model: nn.Module, images: Tensor) -> Tensor:
    """`model(images)` without gradient, for a model that never changes. Another run may have done the work."""
    shelf = _SHELF.get()
    with torch.no_grad():
        return shelf.output(model) if shelf and shelf.holds(images) else model(images)


class _Frozen:
    """A model's encoder, and its features of the current stretch's batches, by step."""

    def __init__(self, model: nn.Module) -> None:
        self.encoder: nn.Module = model
        self.head: nn.Module = nn.Identity()
        with suppress(Unsupported), counting(Passes()):
            self.encoder, self.head = split(model)
        self.tensors = list(chain(self.encoder.parameters(), self.encoder.buffers()))
        self.versions = self._versions()
        self.digest = digest(model_digest(self.encoder), [normaliser_of(layer) is None for layer in batch_norms(model)])

    def open(self, stretch_key: str, device: torch.device) -> None:
        self.key, self.clock, self.made = digest(self.digest, stretch_key), Stopwatch(device), 0
        stored = load(content) if (content := cache.recall("features", self.key)) else {}
        self.seconds = float(stored.pop("seconds", 0))  # that one batch took
        self.features = {step: features.to(device) for step, features in stored.items()}

    def encode(self, images: Tensor, step: str) -> Tensor:
        if self._versions() != self.versions:
            return self.encoder(images)
        if step in self.features:
            cache.spare(self.seconds)
            add_passes(Passes(forwards=len(images)))
            return self.features[step].clone()
        random = torch.get_rng_state()
        with self.clock.running():
            features = self.encoder(images)
        self.made += 1
        fits = isinstance(features, Tensor) and features.nbytes * (len(self.features) + 1) <= _MOST_BYTES
        if fits and features.dim() == 2 and torch.equal(random, torch.get_rng_state()):
            self.features[step] = features.clone()
        return features

    def close(self) -> None:
        if self.made and self.features and self._versions() == self.versions:
            seconds = torch.tensor(self.seconds or self.clock.read() / self.made)
            cache.keep("features", self.key, save(self.features | {"seconds": seconds}))
        self.key, self.features = "", {}

    def _versions(self) -> list[int]:
        return [tensor._version for tensor in self.tensors]


class Shelf:
    """The harness's side. It says which batch is being fed, so that no image has to be hashed."""

    def __init__(self) -> None:
        self.models: dict[nn.Module, _Frozen | None] = {}

    @contextmanager
    def stretch(self, key: str) -> Iterator[None]:
        """`key` stands for the stretch's batches and for the arithmetic."""
        self.key, token = key, _SHELF.set(self)
        self.opened: set[_Frozen] = set()
        try:
            yield
        finally:
            _SHELF.reset(token)
        for frozen in self.opened:
            frozen.close()

    def offer(self, images: Tensor, step: int) -> None:
        self.images, self.version, self.step = images, images._version, str(step)

    def holds(self, images: Tensor) -> bool:
        return images is self.images and images._version == self.version

    def output(self, model: nn.Module) -> Tensor:
        if model not in self.models:
            is_plain = is_memoryless(model) and not any(
                layer.training or is_altered(layer) for layer in model.modules()
            )
            self.models[model] = _Frozen(model) if is_plain else None
        if (frozen := self.models[model]) is None:
            return model(self.images)
        if frozen not in self.opened:
            frozen.open(self.key, self.images.device)
            self.opened.add(frozen)
        return frozen.head(frozen.encode(self.images, self.step))


_SHELF: ContextVar[Shelf | None] = ContextVar("shelf", default=None)
