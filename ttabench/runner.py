"""Taking one run through its stream, stretch by stretch, and storing what comes of each."""

from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from itertools import tee
from pathlib import Path
from typing import Any

import numpy as np

from ttabench.devices import device_model
from ttabench.feeding import Learner, Outcome, Watcher
from ttabench.results import PROVENANCE, write_predictions, write_rows
from ttabench.runs import Run
from ttabench.storage import write_json
from ttabench.streams import Stretch


class Runner:
    def __init__(self, run: Run, folder: Path, watch: Watcher) -> None:
        self.run, self.data, self.folder, self.watch = run, run.subject.data, folder, watch

    def execute(self) -> Iterator[list[dict[str, Any]]]:
        """Run the stream, yielding each stretch's rows once they are stored."""
        run, rows, learner, steps = self.run, [], None, 0
        provenance: dict[str, Any] = run.provenance | {"counters": []}
        write_json(self.folder / PROVENANCE, provenance)
        stretches, ahead = tee(run.order.stretches())
        with closing(run.batches(ahead)) as batches:
            for position, stretch in enumerate(stretches):
                if stretch.reset or learner is None:
                    learner = None
                    learner = Learner(run)
                outcome = learner.feed(stretch, batches, steps, self.watch)
                steps += -(-len(stretch) // run.batch_size)
                write_predictions(self.folder, position, **outcome.arrays)
                if counters := getattr(learner.method, "counters", None):
                    provenance["counters"].append({"position": position, **counters})
                    write_json(self.folder / PROVENANCE, provenance)
                new = list(self._rows(position, stretch, outcome, learner.diverged_at))
                rows += new
                write_rows(self.folder, rows)
                yield new

    def _rows(self, position: int, stretch: Stretch, outcome: Outcome, diverged_at: int | None) -> Iterator[dict]:
        for number, samples in zip(*np.unique(stretch.domains, return_counts=True), strict=True):
            domain = self.data.domains[number]
            yield {
                **self.run.columns,
                **({"error": None} if diverged_at else outcome.score.measures(number)),
                **{name: round(cost, 4) for name, cost in outcome.costs.items()},
                "device": device_model(self.run.device),
                "position": position,
                "round": stretch.round,
                "frozen": stretch.frozen,
                "domain": domain.name,
                "severity": domain.severity,
                "samples": int(samples),
                "seconds": round(outcome.seconds * int(samples) / len(stretch), 6),
                "status": "diverged" if diverged_at else "ok",
                "diverged_at": diverged_at,
                "finished": datetime.now(UTC).isoformat(timespec="microseconds"),
            }
