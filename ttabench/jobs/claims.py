"""Which process is doing a run. A claim is an empty file in the run's folder, as locks can fail silently on clusters.

Claims only save work. Two processes that do one run all the same each write whole files, from their own memory.
"""

import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread, get_native_id

import psutil

from ttabench.storage import digest

BEAT, PATIENCE = 10, 90  # seconds between a claim's renewals, and without one until it lapses
CLAIM = ".claim@"


class Taken(Exception):
    """Another process is doing this run."""


@contextmanager
def claim(folder: Path) -> Iterator[Path]:
    """Hold the run, or raise `Taken`. The file is removed by whoever takes over a claim that has lapsed."""
    mine = folder / f"{CLAIM}{socket.gethostname()}@{_process_table()}@{os.getpid()}@{get_native_id()}"
    if holders(folder):
        raise Taken
    folder.mkdir(parents=True, exist_ok=True)
    released = Event()
    try:
        mine.touch()
        # Looking only after announcing oneself, two who come at once may both withdraw, but never both stay.
        for other in set(folder.glob(f"{CLAIM}*")) - {mine}:
            if _is_alive(other):
                raise Taken
            other.unlink(missing_ok=True)
        Thread(target=_renew, args=(mine, released), daemon=True).start()
        yield mine
    finally:
        released.set()
        mine.unlink(missing_ok=True)


def holders(folder: Path) -> list[str]:
    """Who is doing the run now."""
    names = [file.name.split("@") for file in folder.glob(f"{CLAIM}*") if _is_alive(file)]
    return [f"{host}, process {pid}" for _, host, _, pid, _ in names]


def _renew(file: Path, released: Event) -> None:
    while not released.wait(BEAT):
        with suppress(OSError):
            os.utime(file)


def _is_alive(file: Path) -> bool:
    """Elsewhere than on its own machine, a process that was killed seems alive until its claim lapses."""
    with suppress(FileNotFoundError, ValueError, psutil.NoSuchProcess):
        _, _, table, pid, _ = file.name.split("@")
        has_ended = table == _process_table() and psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
        return not has_ended and time.time() - file.stat().st_mtime < PATIENCE
    return False


def _process_table() -> str:
    """The same for all who can see each other's processes, which containers and other users may not."""
    container = Path("/proc/self/ns/pid")
    return digest(socket.gethostname(), Path.home(), container.is_symlink() and container.readlink())[:8]
