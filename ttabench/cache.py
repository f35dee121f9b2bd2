"""Costly results, kept on disk by a digest of all that decides them. A damaged or unwritable cache only costs time."""

import os
import shutil
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from ttabench.environment import cache_folder
from ttabench.errors import blame
from ttabench.options import NonNegative, convert
from ttabench.storage import digest, replacing

KINDS = ("features", "fingerprints", "prototypes", "setups")  # downloaded weights lie beside these, and are no cache
_SEAL = 64  # each file starts with the hex digest of the rest, so that damage is seen
_SECONDS = struct.Struct("<d")
_unpruned: dict[Path, float] = {}  # the bytes that this process has written since it last pruned


@dataclass
class ColdTime:
    """How long some work took, and how long the work that it found in the cache had taken."""

    spent: float = 0.0
    spared: float = 0.0

    @property
    def seconds(self) -> float:
        return self.spent + self.spared


_TIMERS: ContextVar[tuple[ColdTime, ...]] = ContextVar("timers", default=())


@contextmanager
def cold_time() -> Iterator[ColdTime]:
    timer, began = ColdTime(), time.perf_counter()
    token = _TIMERS.set((*_TIMERS.get(), timer))
    try:
        yield timer
    finally:
        _TIMERS.reset(token)
        timer.spent = time.perf_counter() - began


def spare(seconds: float) -> None:
    """Note that a cached result has just stood in for this much work."""
    for timer in _TIMERS.get():
        timer.spared += seconds


def cached(kind: str, key: str, compute: Callable[[], bytes]) -> bytes:
    """`compute()`, or what it gave before for this key."""
    if (stored := recall(kind, key)) is not None:
        spare(*_SECONDS.unpack_from(stored))
        return stored[_SECONDS.size :]
    with cold_time() as timer:
        content = compute()
    keep(kind, key, _SECONDS.pack(timer.seconds) + content)
    return content


def recall(kind: str, key: str) -> bytes | None:
    path = cache_folder() / kind / key
    with suppress(OSError):
        stored = path.read_bytes()
        if stored[:_SEAL] == digest(kind, key, content := stored[_SEAL:]).encode():
            with suppress(OSError):
                os.utime(path)
            return content
    return None


def keep(kind: str, key: str, content: bytes) -> None:
    folder, limit = cache_folder(), size_limit()
    with suppress(OSError), replacing(folder / kind / key) as temporary:
        temporary.write_bytes(digest(kind, key, content).encode() + content)
    _unpruned[folder] = _unpruned.get(folder, limit) + len(content)
    if _unpruned[folder] > limit / 100:  # a look at every entry, at every write, would make a sweep quadratic
        _unpruned[folder] = 0
        _prune(limit)


def _prune(room: float) -> None:
    """Drop the entries that have lain unused longest, until the rest fit."""
    for path, status in sorted(entries().items(), key=lambda entry: -entry[1].st_mtime):
        if (room := room - status.st_size) < 0:
            with suppress(OSError):
                path.unlink()


def size_limit() -> float:
    with blame("$TTABENCH_CACHE_GB"):
        return 1e9 * convert(os.environ.get("TTABENCH_CACHE_GB") or 10, NonNegative)


def entries() -> dict[Path, os.stat_result]:
    found = {}
    for path in (path for kind in KINDS for path in (cache_folder() / kind).glob("*")):
        with suppress(OSError):  # another process has just dropped it
            found[path] = path.stat()
    return found


def clear() -> None:
    for kind in KINDS:
        shutil.rmtree(cache_folder() / kind, ignore_errors=True)
