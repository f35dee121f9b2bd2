"""Feeding a stretch's batches to a method."""

import copy
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ttabench.blocks import read_only, split
from ttabench.data.loading import Batch
from ttabench.devices import computing
from ttabench.driving import Conditions, Driver
from ttabench.runs import Run
from ttabench.scoring import ImageScore, PixelScore, Score
from ttabench.storage import digest
from ttabench.streams import Stretch

Watcher = Callable[[str, int, float], None]  # now and then: the domain, the images since, and the stretch's error

_PATIENCE = 0.2  # seconds between two looks at the results, each of which waits for the device


@dataclass
class Outcome:
    """What happened in a stretch."""

    score: Score
    arrays: dict[str, np.ndarray]  # to be stored as the predictions
    seconds: float
    costs: dict[str, float]  # result columns


class Learner:
    """A run's method between two resets. Drop the last one first, so that its memory is free."""

    def __init__(self, run: Run) -> None:
        self.run, self.data, subject, suite = run, run.subject.data, run.subject, run.suite
        self.diverged_at: int | None = None  # the step, counted over the whole run
        shape = (run.batch_size, *subject.image_shape)
        conditions = Conditions(shape, run.device, suite.precision, suite.compile, run.order.seed)
        self.driver = Driver(run.method, run.values, subject.model(run.device), run.source, conditions)
        self.method, self.model = self.driver.method, self.driver.model

    def feed(self, stretch: Stretch, batches: Iterator[Batch], steps_before: int, watch: Watcher) -> Outcome:
        """Take the stretch's batches from `batches`, all of them even if the method has diverged."""
        run, size, score = self.run, self.run.batch_size, self._score(stretch)
        fed, shown, looked = 0, 0, time.perf_counter()

        def look() -> None:
            if self.diverged_at is None and not score.settle(size):
                self.diverged_at = steps_before + score.booked // size + 1

        with self.driver.lap(digest(run.batches_digest, steps_before), stretch.frozen) as step:
            for pixels, masks in _joined(batches, len(stretch), size, self.driver.batches):
                fed += len(pixels)
                try:
                    if self.diverged_at is None:
                        score.add(self._checked(step(run.subject.geometry.finish(pixels)), pixels), masks)
                except Exception:
                    look()  # what a method does after it has diverged is no fault of the run
                    if self.diverged_at is None:
                        raise
                if time.perf_counter() - looked > _PATIENCE or fed == len(stretch):
                    look()
                    error = None if self.diverged_at else score.measures()["error"]
                    domain = self.data.domains[stretch.domains[fed - 1]].name
                    watch(domain, fed - shown, np.nan if error is None else error)
                    seconds, shown, looked = step.seconds(), fed, time.perf_counter()

        arrays = score.arrays() | {"domain": stretch.domains, "sample": self._gather("keys", stretch).astype(str)}
        costs = {"head_seconds": run.subject.head_seconds, "setup_seconds": self.driver.setup.seconds}
        if self.diverged_at is None:
            costs |= step.costs()
            if run.suite.keep_features:
                arrays["features"] = self._features(stretch)
        return Outcome(score, arrays, seconds, costs)

    def _score(self, stretch: Stretch) -> Score:
        if self.data.dataset.segmented:
            return PixelScore(stretch, self.run.subject.classes)
        return ImageScore(stretch, self._gather("labels", stretch))

    def _checked(self, logits: Any, pixels: Tensor) -> Tensor:
        expected = [len(pixels), self.run.subject.classes, *pixels.shape[1:3] * self.data.dataset.segmented]
        if not isinstance(logits, Tensor) or list(logits.shape) != expected:
            found = f"shape {list(logits.shape)}" if isinstance(logits, Tensor) else type(logits).__name__
            raise TypeError(f"{self.run.method.name} must return logits of shape {expected}, but returned {found}.")
        return logits.detach().to(pixels.device)

    def _gather(self, attribute: str, stretch: Stretch) -> np.ndarray:
        values = np.empty(len(stretch), getattr(self.data.images[0], attribute).dtype)
        for domain in np.unique(stretch.domains):
            here = stretch.domains == domain
            values[here] = getattr(self.data.images[domain], attribute)[stretch.indices[here]]
        return values

    @torch.no_grad()
    def _features(self, stretch: Stretch) -> np.ndarray:
        """Of the stretch's images, from a copy of the model as it is now."""
        run = self.run
        encode: nn.Module = getattr(self.method, "features", None) or copy.deepcopy(split(self.model)[0])
        with (
            computing(run.device, run.suite.precision),
            read_only(),
            closing(run.batches([stretch])) as batches,
        ):
            return torch.cat(
                [encode(run.subject.geometry.finish(pixels)).half().cpu() for pixels, _ in batches]
            ).numpy()


def _joined(batches: Iterator[Batch], images: int, size: int, most: int) -> Iterator[Batch]:
    """The batches of so many images: the full ones up to `most` in one, and a short last one alone."""
    full, rest = divmod(images, size)
    for count in [min(most, full - done) for done in range(0, full, most)] + [1] * bool(rest):
        pixels, masks = zip(*islice(batches, count), strict=True)
        yield (
            (pixels[0], masks[0]) if count == 1 else (torch.cat(pixels), None if masks[0] is None else torch.cat(masks))
        )
