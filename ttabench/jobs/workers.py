"""Runs in other processes. A worker plans once and does many runs, and one that crashes is replaced."""

import faulthandler
import multiprocessing
import os
import pickle
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from threading import Lock, Thread
from typing import TYPE_CHECKING, Any

from ttabench.cli.allocator import freeze_imports, spare_page_faults
from ttabench.errors import InputError, blame, describe

if TYPE_CHECKING:  # a new worker imports nothing slow before it has seen to its signals
    from ttabench.jobs.tasks import Failures, Task

_SPAWN = multiprocessing.get_context("spawn")  # neither CUDA nor OpenMP survives a fork


@dataclass(frozen=True)
class Brief:
    """All that a worker needs to get the results that this process would."""

    suite: bytes
    threads: int  # sums are split over them, so their number decides the rounding

    @classmethod
    def of(cls, suite: Any, threads: int) -> "Brief":
        with blame("A model or method that goes to other processes must be defined at the top level of a file"):
            return cls(pickle.dumps(suite), threads)


def work_in_processes(brief: Brief, tasks: Sequence["Task"], devices: Sequence[str]) -> "Failures":
    """Do the tasks in one worker for each entry of `devices`."""
    from ttabench.jobs.tasks import Queue

    workers = [_Worker(brief, device) for device in devices[: len(tasks)]]
    queue = Queue(tasks, len(workers))
    threads = [Thread(target=queue.serve, args=numbered, daemon=True) for numbered in enumerate(workers)]
    # Threads that spin while they wait would take the cores from the other workers'.
    with _by_default("OMP_WAIT_POLICY", "PASSIVE") if len(workers) > 1 else nullcontext():
        try:
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
        finally:
            for worker in workers:
                worker.dismiss()
    return queue.failures | {task.id: task.fail(f"no worker could start: {queue.breakdown}") for task in queue.left}


@contextmanager
def _by_default(variable: str, value: str) -> Iterator[None]:
    was_set = variable in os.environ
    os.environ.setdefault(variable, value)
    try:
        yield
    finally:
        if not was_set:
            del os.environ[variable]


class _Worker:
    """A child process, as a lane."""

    def __init__(self, brief: Brief, device: str) -> None:
        self.brief, self.device = brief, device
        self._process: Any = None
        self._dismissed, self._lock = False, Lock()

    def prepare(self) -> None:
        if self._process:
            with suppress(EOFError, OSError):
                return self._hear()
            self._end()
        with self._lock:
            if self._dismissed:
                raise InputError("the sweep has ended.")
            self._pipe, theirs = _SPAWN.Pipe()
            with theirs:
                process = _SPAWN.Process(target=_work, args=(theirs, self.device))
                process.start()
            self._process = process
        try:
            self._pipe.send(self.brief)
            return self._hear()
        except (EOFError, OSError):
            hint = 'A script that starts workers needs `if __name__ == "__main__":`.'
            raise InputError(f"{self._end()} {hint}") from None

    def attempt(self, task: "Task") -> str | None:
        try:
            self._pipe.send(task)
            return self._hear()
        except (EOFError, OSError):
            reason = self._end()
            return None if self._dismissed else task.fail(reason)

    def dismiss(self) -> None:
        self._dismissed = True
        self._end(patience=0)

    def _hear(self) -> Any:
        if isinstance(answer := self._pipe.recv(), Exception):
            raise answer
        return answer

    def _end(self, patience: float = 5) -> str:
        """Make sure that the process has ended, and say how it did."""
        with self._lock:
            process, self._process = self._process, None
            if not process:
                return ""
            process.join(patience)
            process.kill()
            process.join()
        if process.exitcode >= 0:
            return f"its process ended with exit code {process.exitcode}."
        cause = ", as when the machine is out of memory" * (-process.exitcode == 9)
        return f"its process died ({signal.strsignal(-process.exitcode)}{cause})."


def _work(pipe: Connection, device: str) -> None:
    """Says when it is ready, then hears a task and answers it, and so on. It ends if its device breaks."""
    _follow_parent()
    spare_page_faults()

    import torch

    from ttabench.jobs.bench import Bench
    from ttabench.jobs.claims import Taken
    from ttabench.plan import plan

    freeze_imports()
    brief = pipe.recv()
    try:
        torch.set_num_threads(brief.threads)
        bench = Bench(plan(pickle.loads(brief.suite), _take_device(device)), animated=False)
    except Exception as error:
        return pipe.send(InputError(describe(error)))
    with suppress(InputError, EOFError, BrokenPipeError):
        while True:
            bench.prepare()
            pipe.send(None)
            try:
                pipe.send(bench.attempt(pipe.recv()))
            except Taken as taken:
                pipe.send(taken)


def _take_device(device: str) -> str:
    """Check the device, and make it the one that a bare "cuda" means, so that the first GPU is left alone."""
    import torch

    from ttabench.devices import choose_device

    if (chosen := torch.device(choose_device(device))).type == "cuda":
        torch.cuda.set_device(chosen.index or 0)
    return device


def _follow_parent() -> None:
    """Signals to the whole job are for the parent to act on. However it ends, this process ends with it."""
    for name in ("SIGINT", *(("SIGTERM", "SIGUSR2") if "SLURM_JOB_ID" in os.environ else ())):
        signal.signal(signal.Signals[name], signal.SIG_IGN)
    os.dup2(2, 1)  # whatever a plugin prints must not end up in the table
    faulthandler.enable()

    def follow(parent: Any) -> None:
        parent.join()
        os._exit(1)

    Thread(target=follow, args=(multiprocessing.parent_process(),), daemon=True).start()
