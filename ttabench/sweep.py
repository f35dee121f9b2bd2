"""Doing the runs of a suite that are not stored yet."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from ttabench.devices import choose_device
from ttabench.errors import InputError, blame
from ttabench.jobs.bench import Bench, tidy
from ttabench.jobs.slurm import job_devices, work_on_slurm
from ttabench.jobs.spread import Spread
from ttabench.jobs.tasks import Failures, Queue, Task, block, circumstances
from ttabench.jobs.workers import Brief, work_in_processes
from ttabench.manifest import write_manifest
from ttabench.plan import plan
from ttabench.progress import say
from ttabench.results import RESULTS, is_finished, read_results
from ttabench.runs import Run
from ttabench.suite.definition import Suite
from ttabench.suite.keys import split_list

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Sweep:
    runs: list[Run]
    out: Path
    manifest: Path
    failures: list[str]

    @property
    def frame(self) -> "pd.DataFrame":
        """The rows of the runs' CSV files."""
        return read_results(filter(Path.exists, (run.folder(self.out) / RESULTS for run in self.runs)))


def sweep(suite: Suite, out: Path, spread: Spread | None = None) -> Sweep:
    """A run that fails is logged, and the others go on."""
    spread = spread or Spread()
    devices = choose_devices(suite, spread)
    brief = Brief.of(suite, torch.get_num_threads()) if spread.slurm or spread.jobs or len(devices) > 1 else None
    runs = plan(suite, devices[0])
    with blame(f"Cannot write results to {out}"):
        out.mkdir(parents=True, exist_ok=True)
        manifest = write_manifest(runs, out)
    for obstacle in dict.fromkeys(run.obstacle for run in runs if run.obstacle):
        say(obstacle)
    missing = _missing([run for run in runs if not run.obstacle], out, *spread.shard)
    tasks = [_task(run, out, f"[{number}/{len(missing)}]") for number, run in enumerate(missing, 1)]

    if brief and spread.slurm:
        failures = work_on_slurm(brief, tasks, devices, spread.slurm, spread.jobs, out) if tasks else {}
    else:
        for run in missing:
            run.subject.model(run.device)  # builds any prototypes once, and refuses bad source data before any run
        failures = work_in_processes(brief, tasks, devices) if brief else _work_here(suite, missing, tasks)

    return Sweep(runs, out, manifest, [failures[task.id] for task in tasks if task.id in failures])


def choose_devices(suite: Suite, spread: Spread) -> list[str]:
    """One for each worker, here or in each Slurm job."""
    if spread.slurm:
        return job_devices(spread.slurm, suite.device)
    with blame("--device"):
        devices = [choose_device(name) for name in split_list(suite.device or [None])]
    if len({torch.device(device).type for device in devices}) > 1:
        raise InputError(f"--device {suite.device} mixes kinds of device, whose results differ. Choose one kind.")
    return spread.lanes(devices)


def _missing(runs: list[Run], out: Path, shard: int, shards: int) -> list[Run]:
    """A shard has the same runs whichever are finished, so that shards may start at any time."""
    share, missing = block(runs, shard, shards), []
    if shards > 1:
        say(f"This shard has {len(share)} of the {len(runs)} runs.")
    for run in share:
        if is_finished(run.folder(out)):
            tidy(run.folder(out))
        else:
            missing.append(run)
    if len(missing) < len(share):
        say(f"{len(share) - len(missing)} of {len(share)} runs are already in {out}.")
    return missing


def _task(run: Run, out: Path, count: str) -> Task:
    return Task(run.id, run.folder(out), f"{count} {run.method.name}", run.method.name, circumstances(run.columns))


def _work_here(suite: Suite, runs: list[Run], tasks: list[Task]) -> Failures:
    queue = Queue(tasks, lanes=1)
    queue.serve(0, Bench(runs, animated=True))
    if not queue.left:
        return queue.failures
    say(f"The other runs go on in a new process. {queue.breakdown}")
    return queue.failures | work_in_processes(Brief.of(suite, torch.get_num_threads()), queue.left, [runs[0].device])
