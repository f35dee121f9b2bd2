"""Feeding a stretch's batches to a method."""

import copy
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ttabench.blocks import read_only, split
from ttabench.cache import cold_time
from ttabench.data.loading import Batch
from ttabench.devices import computing
from ttabench.freezing import frozen
from ttabench.gauges import MemoryGauge, Passes, Stopwatch, count_passes_of, counting
from ttabench.models.kernels import working_copy
from ttabench.protocols import Method
from ttabench.runs import Run
from ttabench.scoring import ImageScore, PixelScore, Score
from ttabench.seeding import seed_everything
from ttabench.streams import Stretch

Watcher = Callable[[str, int, float], None]  # now and then: the domain, the images since, and the stretch's error

_PATIENCE = 0.2  # seconds between two looks at the results, each of which waits for the device


@dataclass
class Outcome:
    """What happened in a stretch."""

    score: Score
    arrays: dict[str, np.ndarray] = field(default_factory=dict)  # to be stored as the predictions
    seconds: float = 0.0
    costs: dict[str, float] = field(default_factory=dict)  # result columns


class Learner:
    """A run's method between two resets. Drop the last one first, so that its memory is free."""

    def __init__(self, run: Run) -> None:
        self.run, self.data = run, run.subject.data
        self.diverged_at: int | None = None  # the step, counted over the whole run
        source_model = run.subject.model(run.device)
        self.memory = MemoryGauge(run.device)
        seed_everything(run.order.seed)
        with computing(run.device, run.suite.precision), self.memory.watching(), cold_time() as self.setup:
            self.model = working_copy(source_model, run.device)
            count_passes_of(self.model)
            self.method: Method = run.build_method(self.model)
            torch.get_device_module(run.device).synchronize()

    def feed(self, stretch: Stretch, batches: Iterator[Batch], steps_before: int, watch: Watcher) -> Outcome:
        """Take the stretch's batches from `batches`, all of them even if the method has diverged."""
        run, size = self.run, self.run.batch_size
        outcome, clock, passes = Outcome(self._score(stretch)), Stopwatch(run.device), Passes()
        step = frozen(self.method, run.order.seed) if stretch.frozen else self.method
        score, fed, shown, looked = outcome.score, 0, 0, time.perf_counter()

        def look() -> None:
            if self.diverged_at is None and not score.settle(size):
                self.diverged_at = steps_before + score.booked // size + 1
            clock.read()

        with computing(run.device, run.suite.precision), self.memory.watching(), counting(passes), cold_time() as cold:
            for pixels, masks in islice(batches, -(-len(stretch) // size)):
                fed += len(pixels)
                try:
                    if self.diverged_at is None:
                        with clock.running():
                            logits = step(run.subject.geometry.finish(pixels))
                        score.add(self._checked(logits, pixels), masks)
                except Exception:
                    look()  # what a method does after it has diverged is no fault of the run
                    if self.diverged_at is None:
                        raise
                if time.perf_counter() - looked > _PATIENCE or fed == len(stretch):
                    look()
                    error = None if self.diverged_at else score.measures()["error"]
                    domain = self.data.domains[stretch.domains[fed - 1]].name
                    watch(domain, fed - shown, np.nan if error is None else error)
                    shown, looked = fed, time.perf_counter()

        outcome.seconds, outcome.arrays = clock.read(), score.arrays()
        outcome.arrays |= {"domain": stretch.domains, "sample": self._gather("keys", stretch).astype(str)}
        outcome.costs = {"head_seconds": run.subject.head_seconds, "setup_seconds": self.setup.seconds}
        if self.diverged_at is None:
            outcome.costs["peak_mb"] = self.memory.read()
            if not stretch.frozen:  # copying a method to freeze it is not the method's cost
                outcome.costs |= {
                    "ms_per_image": 1000 * (outcome.seconds + cold.spared) / len(stretch),
                    "forwards": passes.forwards / len(stretch),
                    "backwards": passes.backwards / len(stretch),
                }
            if run.suite.keep_features:
                outcome.arrays["features"] = self._features(stretch)
        return outcome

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
