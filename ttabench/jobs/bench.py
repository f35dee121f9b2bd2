"""The job function. Every run is done by `Bench.attempt`, in whichever process and on whichever machine."""

import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import torch

from ttabench.bookmarks import STATE
from ttabench.devices import choose_device
from ttabench.errors import describe
from ttabench.jobs.claims import CLAIM, Taken, claim
from ttabench.jobs.tasks import Task
from ttabench.progress import bar, say
from ttabench.results import LOG, is_finished
from ttabench.runner import Runner
from ttabench.runs import Run
from ttabench.state import containing_leaks

_CHANGED = (
    "another process gives this run another id. Its code, weights or data have changed since the sweep began, "
    "or its model or method is made anew each time."
)


class Bench:
    """This process, as a lane."""

    def __init__(self, runs: Iterable[Run], *, animated: bool) -> None:
        self.runs, self.animated = {run.id: run for run in runs}, animated
        self._suspect: str | None = None  # the device of a run that failed

    def prepare(self) -> None:
        if self._suspect:
            choose_device(self._suspect)  # after a CUDA fault, this process can never use the device again
            self._suspect = None

    def attempt(self, task: Task) -> str | None:
        if not (run := self.runs.get(task.id)):
            return task.fail(_CHANGED)
        try:
            with claim(task.folder) as mine:
                for stale in (task.folder / LOG, *task.folder.rglob(".*.part")):
                    stale.unlink(missing_ok=True)
                if not is_finished(task.folder):
                    run.subject.model(run.device)  # builds any prototypes before the run is seeded or timed
                    with _contained(), containing_leaks(run.method) as forget:
                        self._execute(run, task, mine, forget)
                (task.folder / STATE).unlink(missing_ok=True)
        except Taken:
            raise
        except (Exception, SystemExit) as error:
            self._suspect = run.device
            return task.fail(_reason(error, run), traceback.format_exc())
        return None

    def _execute(self, run: Run, task: Task, mine: Path, forget: Callable[[], object]) -> None:
        with bar(self.animated) as progress:
            line = progress.add_task(task.title, total=run.order.samples, note="")
            began, done = time.perf_counter(), 0

            def watch(domain: str, images: int, error: float) -> None:
                progress.update(line, advance=images, note=f"{domain} error {error:5.1f}%")

            with closing(Runner(run, task.folder, watch).execute(forget)) as stretches:
                for rows in stretches:
                    if not mine.exists():  # as after this process was suspended for long
                        raise Taken
                    done += sum(row["samples"] for row in rows)
                    left = round((time.perf_counter() - began) * (progress.tasks[0].remaining or 0) / done)
                    for row in rows if progress.disable else ():  # in a log, these lines stand in for the bar
                        error = "diverged" if row["error"] is None else f"error {row['error']:.1f}%"
                        say(f"{task.title}, {row['domain']}: {error}, {left // 60}:{left % 60:02} left")


@contextmanager
def _contained() -> Iterator[None]:
    """A method may change settings of the whole process. The next run's result must not depend on having come next."""
    threads, dtype, cudnn = torch.get_num_threads(), torch.get_default_dtype(), torch.backends.cudnn
    tuning = cudnn.benchmark, cudnn.deterministic
    try:
        with torch.enable_grad():
            yield
    finally:
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        torch.set_default_dtype(dtype)
        cudnn.benchmark, cudnn.deterministic = tuning


def tidy(folder: Path) -> None:
    """Remove what a process left in a finished run, if it was killed just then."""
    leftovers = [file for file in folder.iterdir() if file.name in (STATE, LOG) or file.suffix == ".part"]
    if leftovers or any(folder.glob(f"{CLAIM}*")):
        with suppress(Taken, OSError), claim(folder):
            for file in leftovers:
                file.unlink(missing_ok=True)


def _reason(error: BaseException, run: Run) -> str:
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "DefaultCPUAllocator" in str(error):
        return (
            f"out of memory on {run.device}. A batch is never made smaller to fit, as that changes the result. "
            "Choose a smaller --batch-size or model, or fewer --jobs."
        )
    return describe(error)
