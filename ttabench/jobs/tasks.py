"""Runs as a queue sees them, and the one loop that works through it, wherever the runs are computed."""

import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from random import SystemRandom
from threading import Lock
from typing import Any, Protocol, TypeVar

from ttabench.errors import describe
from ttabench.jobs.claims import Taken
from ttabench.progress import say
from ttabench.results import LOG
from ttabench.storage import replacing

Item = TypeVar("Item")
Failures = dict[str, str]  # by run id


@dataclass(frozen=True)
class Task:
    id: str
    folder: Path
    title: str  # for progress
    method: str
    circumstances: str

    def fail(self, reason: str, details: str = "") -> str:
        """Log and announce the run's failure, and return the announcement."""
        message = f"{self.method} failed ({self.circumstances}): {reason}"
        with suppress(OSError):  # the reason may be a full disk
            with replacing(self.folder / LOG) as temporary:
                temporary.write_text(f"{reason}\n\n{details}", encoding="utf-8", errors="backslashreplace")
            message += f" (see {self.folder / LOG})"
        say(message)
        return message


def circumstances(columns: Mapping[str, Any]) -> str:
    return "{model} on {dataset}, {setting}, batch {batch_size}, seed {seed}".format_map(columns)


def block(items: Sequence[Item], number: int, count: int) -> Sequence[Item]:
    """One of so many equal parts. Neighbours stay together, since runs on the same data and model share work."""
    return items[len(items) * number // count : len(items) * (number + 1) // count]


class Lane(Protocol):
    """Somewhere to do one run at a time."""

    def prepare(self) -> None:
        """Get ready for a run, or raise an error if this lane can do no more."""

    def attempt(self, task: Task) -> str | None:
        """Finish the run, return why it failed, or raise `Taken`."""


class Queue:
    """Each lane works through its own block of tasks, and then takes from the far end of the longest."""

    def __init__(self, tasks: Sequence[Task], lanes: int) -> None:
        self.failures: Failures = {}
        self.breakdown = ""  # why a lane last gave up
        self._blocks = [deque(block(tasks, number, lanes)) for number in range(lanes)]
        self._taken: deque[Task] = deque()
        self._announced: set[Task] = set()
        self._lock = Lock()

    @property
    def left(self) -> list[Task]:
        with self._lock:
            return [task for tasks in (*self._blocks, self._taken) for task in tasks]

    def serve(self, number: int, lane: Lane) -> None:
        while any(self._blocks) or self._taken:
            try:
                lane.prepare()
            except Exception as error:
                self.breakdown = describe(error)
                return
            if not (task := self._next(number)):
                return
            try:
                if failure := lane.attempt(task):
                    self.failures[task.id] = failure
            except Taken:
                self._postpone(task)

    def _next(self, number: int) -> Task | None:
        with self._lock:
            own, longest = self._blocks[number], max(self._blocks, key=len)
            if longest:
                return own.popleft() if own else longest.pop()
            return self._taken.popleft() if self._taken else None

    def _postpone(self, task: Task) -> None:
        if task not in self._announced:
            self._announced.add(task)
            say(f"{task.title} is being done by another process. It comes last here, if it is still missing then.")
        if not any(self._blocks):
            time.sleep(SystemRandom().uniform(0.1, 0.5))  # unevenly, so that two who both withdrew do not meet again
        with self._lock:
            self._taken.append(task)
