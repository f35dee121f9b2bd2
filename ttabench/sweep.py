"""Doing the runs of a suite that are not stored yet."""

import traceback
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import pandas as pd
from rich.progress import Progress

from ttabench.errors import blame, describe
from ttabench.plan import plan
from ttabench.progress import bar, say
from ttabench.results import LOG, RESULTS, is_finished, read_results
from ttabench.runner import Runner
from ttabench.runs import Run
from ttabench.suite import Suite


@dataclass(frozen=True)
class Sweep:
    frame: pd.DataFrame  # the rows of the runs' CSV files
    absent: pd.DataFrame  # a row for each run that has none, whose status is "n/a" or "failed"
    failures: list[str]


def sweep(suite: Suite, out: Path) -> Sweep:
    """A run that raises an error is logged, and the others go on."""
    runs = plan(suite)
    with blame(f"Cannot write results to {out}"):
        out.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=out).close()
    for obstacle in dict.fromkeys(run.obstacle for run in runs if run.obstacle):
        say(obstacle)
    possible = [run for run in runs if not run.obstacle]
    missing = [run for run in possible if not is_finished(run.folder(out))]
    if len(missing) < len(possible):
        say(f"{len(possible) - len(missing)} of {len(possible)} runs are already in {out}.")
    for run in missing:
        run.subject.model(run.device)  # builds any prototypes before a run is seeded or timed

    failures = []
    with bar() as progress:
        for number, run in enumerate(missing, 1):
            log = run.folder(out) / LOG
            try:
                log.unlink(missing_ok=True)
                _execute(run, out, progress, f"[{number}/{len(missing)}] {run.method.name}")
            except (Exception, SystemExit) as error:
                failures.append(f"{run.method.name} failed: {describe(error)} (see {log})")
                say(failures[-1])
                log.parent.mkdir(exist_ok=True)
                log.write_text(traceback.format_exc(), encoding="utf-8")

    files = {run: run.folder(out) / RESULTS for run in runs}
    absent = [run.columns | {"status": "n/a" if run.obstacle else "failed"} for run in runs if not files[run].exists()]
    return Sweep(read_results(filter(Path.exists, files.values())), pd.DataFrame(absent), failures)


def _execute(run: Run, out: Path, progress: Progress, title: str) -> None:
    task = progress.add_task(title, total=run.order.samples, note="")

    def watch(domain: str, images: int, error: float) -> None:
        progress.update(task, advance=images, note=f"{domain} error {error:5.1f}%")

    try:
        for rows in Runner(run, run.folder(out), watch).execute():
            if progress.disable:  # in a log, a line per stretch stands in for the bar
                state = progress.tasks[-1]
                left = round((state.elapsed or 0) * (state.remaining or 0) / state.completed)
                for row in rows:
                    error = "diverged" if row["error"] is None else f"error {row['error']:.1f}%"
                    say(f"{title}, {row['domain']}: {error}, {left // 60}:{left % 60:02} left")
    finally:
        progress.remove_task(task)
