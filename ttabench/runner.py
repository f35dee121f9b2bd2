"""Taking one run through its stream, stretch by stretch, and storing what comes of each."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from datetime import UTC, datetime
from itertools import chain, islice, pairwise, tee
from pathlib import Path
from typing import Any

import numpy as np

from ttabench.bookmarks import Bookmark, Budget
from ttabench.devices import device_model
from ttabench.feeding import Learner, Outcome, Watcher
from ttabench.progress import say
from ttabench.results import PROVENANCE, write_predictions, write_rows
from ttabench.runs import Run
from ttabench.storage import write_json
from ttabench.streams import Stretch


class Runner:
    def __init__(self, run: Run, folder: Path, watch: Watcher) -> None:
        self.run, self.data, self.folder, self.watch = run, run.subject.data, folder, watch

    def execute(self, forget: Callable[[], object]) -> Generator[list[dict[str, Any]], None, None]:
        """Run what is left of the stream, yielding each stretch's rows. `forget` clears a plugin's globals."""
        run, bookmark, budget = self.run, Bookmark(self.run, self.folder), Budget()
        place, learner = bookmark.resume()
        if place.position:
            say(f"{run.method.name} resumes after {place.rows[-1]['domain']}.")
            self.watch(place.rows[-1]["domain"], sum(row["samples"] for row in place.rows), np.nan)
        provenance = run.provenance | {"counters": place.counters}
        write_json(self.folder / PROVENANCE, provenance)
        stretches, ahead = tee(islice(run.order.stretches(), place.position, None))
        with closing(run.batches(ahead)) as batches:
            for stretch, following in pairwise(chain(stretches, [None])):
                assert stretch is not None
                if stretch.reset or learner is None:
                    learner = None
                    bookmark.forget()
                    forget()
                    learner = Learner(run)
                    if following and not following.reset:
                        bookmark.follow(learner)
                outcome = learner.feed(stretch, batches, place.steps, self.watch)
                write_predictions(self.folder, place.position, **outcome.arrays)
                if counters := getattr(learner.method, "counters", None):
                    place.counters.append({"position": place.position, **counters})
                new = list(self._rows(place.position, stretch, outcome, learner.diverged_at))
                place.rows += new
                place.position, place.diverged_at = place.position + 1, learner.diverged_at
                place.steps += -(-len(stretch) // run.batch_size)
                if following:  # before the rows, so that a stretch that shows in the results is not done again
                    bookmark.save(place, before_reset=following.reset)
                if budget.has_room or not following:
                    with budget.spending():
                        write_json(self.folder / PROVENANCE, provenance)
                        write_rows(self.folder, place.rows)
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
