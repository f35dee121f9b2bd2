"""`map`, computed ahead of whoever takes the results."""

import multiprocessing
import shutil
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch.utils.data import DataLoader, Dataset

from ttabench.environment import usable_cores
from ttabench.errors import InputError

Job = TypeVar("Job")
Result = TypeVar("Result")

_CORES = usable_cores()
_THREADS = min(8, max(1, _CORES // 2))


def prefetched(work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    """By threads that stay a fixed number of jobs ahead."""
    with ThreadPoolExecutor(_THREADS) as pool:
        ahead: deque[Future[Result]] = deque()
        for job in jobs:
            ahead.append(pool.submit(work, job))
            if len(ahead) > _THREADS:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()


def prefetched_apart(work: Callable[[Job], Result], jobs: Iterable[Job], result_bytes: int) -> Iterator[Result]:
    """By processes, where the machine allows. Threads that decode hold the interpreter too long to keep a GPU fed."""
    can_fork = sys.platform == "linux" and not multiprocessing.current_process().daemon
    workers = min(12, _CORES - 1, shutil.disk_usage("/dev/shm").free // (8 * result_bytes)) if can_fork else 0
    if workers < 2:
        yield from prefetched(work, jobs)
        return
    loader = DataLoader(
        _Work(work),
        batch_size=None,
        sampler=jobs,
        num_workers=workers,
        collate_fn=lambda result: result,
        pin_memory=torch.cuda.is_available(),
        multiprocessing_context="fork",
        generator=torch.Generator(),  # or it would draw from the method's
    )
    for result in loader:
        if isinstance(result, InputError):
            raise result
        yield result


@dataclass
class _Work(Dataset):
    work: Callable[[Any], Any]

    def __getitem__(self, job: Any) -> Any:
        try:
            return self.work(job)
        except InputError as error:  # which the loader would bury in a traceback
            return InputError(str(error))
