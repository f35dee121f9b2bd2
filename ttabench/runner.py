"""Feeding one run's stream to its method, and scoring what comes back. Only this side sees the labels."""

import gc
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import tee
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from ttabench.data.loading import stream_batches, to_unit
from ttabench.devices import computing
from ttabench.protocols import Method
from ttabench.results import PROVENANCE, write_predictions, write_rows
from ttabench.runs import Run
from ttabench.seeding import seed_everything
from ttabench.storage import write_json
from ttabench.streams import Stretch

Watcher = Callable[[str, int, float], None]  # after each batch: its domain, its size and the stretch's error so far

# Weights that have blown up can still give finite logits, but none that a working model comes near.
_LARGEST_LOGIT = 1e12


@dataclass
class _Learner:
    """A method between two resets."""

    method: Method
    diverged_at: int | None = None


@dataclass
class _Outcome:
    """What happened to each sample of a stretch."""

    labels: np.ndarray
    predictions: np.ndarray = field(init=False)  # -1 after divergence
    confidences: np.ndarray = field(init=False)
    seconds: float = 0.0

    def __post_init__(self) -> None:
        self.predictions = np.full(len(self.labels), -1)
        self.confidences = np.full(len(self.labels), np.nan, np.float32)


class Runner:
    def __init__(self, run: Run, folder: Path, watch: Watcher) -> None:
        self.run, self.data, self.folder, self.watch = run, run.subject.data, folder, watch
        self.steps = 0

    def execute(self) -> Iterator[list[dict[str, Any]]]:
        """Run the stream, yielding each stretch's rows once they are stored."""
        run, rows, learner = self.run, [], None
        provenance: dict[str, Any] = run.provenance | {"counters": []}
        write_json(self.folder / PROVENANCE, provenance)
        stretches, ahead = tee(run.order.stretches())
        with closing(stream_batches(ahead, self.data.images, run.subject.geometry, run.batch_size)) as batches:
            for position, stretch in enumerate(stretches):
                if stretch.reset or learner is None:
                    learner = None
                    gc.collect()  # frees the last method's memory before the next takes its own
                    seed_everything(run.order.seed)
                    learner = _Learner(run.build_method())
                outcome = self._feed(learner, stretch, batches)
                self._store_predictions(position, stretch, outcome)
                if counters := getattr(learner.method, "counters", None):
                    provenance["counters"].append({"position": position, **counters})
                    write_json(self.folder / PROVENANCE, provenance)
                new = list(self._rows(position, stretch, outcome, learner.diverged_at))
                rows += new
                write_rows(self.folder, rows)
                yield new

    def _feed(self, learner: _Learner, stretch: Stretch, batches: Iterator[Tensor]) -> _Outcome:
        outcome = _Outcome(self._gather([images.labels for images in self.data.images], stretch))
        wrong = 0
        for start in range(0, len(stretch), self.run.batch_size):
            pixels = next(batches)
            here = slice(start, start + len(pixels))
            self.steps += 1
            if learner.diverged_at is None:
                began = time.perf_counter()
                logits = self._predict(learner.method, pixels)
                outcome.seconds += time.perf_counter() - began
                top, predictions = logits.max(1)
                if top.abs().max() < _LARGEST_LOGIT:  # false for NaN too
                    outcome.predictions[here] = predictions.numpy()
                    outcome.confidences[here] = (top - logits.logsumexp(1)).exp().numpy()
                else:
                    learner.diverged_at = self.steps
            wrong += int((outcome.predictions[here] != outcome.labels[here]).sum())
            error = 100 * wrong / here.stop if learner.diverged_at is None else np.nan
            self.watch(self.data.domains[stretch.domains[start]].name, len(pixels), error)
        return outcome

    def _predict(self, method: Method, pixels: Tensor) -> Tensor:
        images = to_unit(pixels.to(self.run.device))
        with computing(self.run.device, self.run.suite.precision):
            logits = method(images)
        expected = [len(pixels), self.run.subject.classes]
        if not isinstance(logits, Tensor) or list(logits.shape) != expected:
            found = f"shape {list(logits.shape)}" if isinstance(logits, Tensor) else type(logits).__name__
            raise TypeError(f"{self.run.method.name} must return logits of shape {expected}, but returned {found}.")
        return logits.detach().float().cpu()

    @staticmethod
    def _gather(by_domain: list[np.ndarray], stretch: Stretch) -> np.ndarray:
        values = np.empty(len(stretch), by_domain[0].dtype)
        for domain in np.unique(stretch.domains):
            values[stretch.domains == domain] = by_domain[domain][stretch.indices[stretch.domains == domain]]
        return values

    def _store_predictions(self, position: int, stretch: Stretch, outcome: _Outcome) -> None:
        write_predictions(
            self.folder,
            position,
            domain=stretch.domains,
            sample=self._gather([images.keys for images in self.data.images], stretch).astype(str),
            label=outcome.labels,
            prediction=outcome.predictions,
            confidence=outcome.confidences,
        )

    def _rows(self, position: int, stretch: Stretch, outcome: _Outcome, diverged_at: int | None) -> Iterator[dict]:
        for number in np.unique(stretch.domains):
            domain, here = self.data.domains[number], stretch.domains == number
            samples, wrong = int(here.sum()), int((outcome.predictions != outcome.labels)[here].sum())
            yield self.run.columns | {
                "position": position,
                "domain": domain.name,
                "severity": domain.severity,
                "samples": samples,
                "error": None if diverged_at else 100 * wrong / samples,
                "seconds": round(outcome.seconds * samples / len(stretch), 6),
                "status": "diverged" if diverged_at else "ok",
                "diverged_at": diverged_at,
                "finished": datetime.now(UTC).isoformat(timespec="microseconds"),
            }
