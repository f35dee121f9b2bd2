"""Where an unfinished run has got to. The file is a ZIP of JSON and raw bytes, so its checksums show any damage."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import ZIP_STORED, ZipFile

import torch
from torch import Tensor

from ttabench.errors import describe
from ttabench.feeding import Learner
from ttabench.progress import say
from ttabench.runs import Run
from ttabench.state import Changes, Keeper, Unsavable
from ttabench.storage import replacing

STATE = "state.zip"
_ALLOWANCE, _SHARE = 1.0, 0.05  # saving may take these seconds, and this share of the run's time


class Budget:
    """Keeps saving from slowing a run whose stretches are short, or whose state is large."""

    def __init__(self) -> None:
        self._began, self._spent = time.perf_counter(), 0.0

    @property
    def has_room(self) -> bool:
        return self._spent <= _ALLOWANCE + _SHARE * (time.perf_counter() - self._began)

    @contextmanager
    def spending(self) -> Iterator[None]:
        began = time.perf_counter()
        try:
            yield
        finally:
            self._spent += time.perf_counter() - began


@dataclass
class Place:
    """All that the stretches before `position` have left behind, but for the method's own state."""

    run: str
    position: int = 0
    steps: int = 0
    diverged_at: int | None = None
    rows: list[dict[str, Any]] = field(default_factory=list)
    counters: list[dict[str, Any]] = field(default_factory=list)


class Bookmark:
    """An older bookmark is as right as a newer one, so one that cannot be saved only costs time."""

    def __init__(self, run: Run, folder: Path) -> None:
        self.run, self.file = run, folder / STATE
        self._keeper: Keeper | None = None
        self._budget, self._has_warned = Budget(), False

    def resume(self) -> tuple[Place, Learner | None]:
        """Where to go on, and the method as it was there, unless a new one will do."""
        if not self.file.exists():
            return Place(self.run.id), None
        try:
            with ZipFile(self.file) as archive:
                return self._read(archive)
        except (MemoryError, torch.OutOfMemoryError):
            raise  # the state may well be sound
        except Exception as error:
            say(f"{self.run.method.name} starts again, as its saved state is of no use: {describe(error)}")
            self.forget()
            return Place(self.run.id), None

    def follow(self, learner: Learner) -> None:
        """Call this on a method that has just been built, if its state will be saved."""
        with self._optional():
            self._keeper = None if self.run.method.is_all("stateless") else self._keep(learner)

    def forget(self) -> None:
        """Let go of the method, so that its memory is freed."""
        self._keeper = None

    def save(self, place: Place, *, before_reset: bool) -> None:
        is_as_new = before_reset or (self.run.method.is_all("stateless") and not place.diverged_at)
        with self._optional():
            if is_as_new and self._budget.has_room:
                self._write(place, None)
            elif self._keeper and self._budget.has_room:
                self._write(place, self._keeper.capture())

    def _keep(self, learner: Learner) -> Keeper:
        return Keeper(learner.method, [part.build for part in self.run.method.parts], self.run.device)

    def _write(self, place: Place, changes: Changes | None) -> None:
        with replacing(self.file) as temporary, ZipFile(temporary, "w") as archive:
            archive.writestr("place.json", json.dumps(vars(place), default=str))
            if changes:
                archive.writestr("method.json", json.dumps([changes.origin, list(changes.records.items())]))
                for number, memory in changes.memories.items():
                    archive.writestr(str(number), memory.cpu().numpy().data)

    def _read(self, archive: ZipFile) -> tuple[Place, Learner | None]:
        def memory(number: int) -> Tensor:
            return torch.frombuffer(bytearray(archive.read(str(number))), dtype=torch.uint8)

        if any(member.compress_type != ZIP_STORED for member in archive.infolist()):
            raise ValueError("it is compressed, and could be of any size.")
        place = Place(**json.loads(archive.read("place.json")))
        if place.run != self.run.id:
            raise ValueError("it is another run's.")
        if "method.json" not in archive.namelist():
            return place, None
        origin, records = json.loads(archive.read("method.json"))
        learner = Learner(self.run)
        learner.diverged_at, self._keeper = place.diverged_at, self._keep(learner)
        self._keeper.restore(origin, dict(records), memory)
        return place, learner

    @contextmanager
    def _optional(self) -> Iterator[None]:
        try:
            with self._budget.spending():
                yield
        except Exception as error:
            if not self._has_warned:
                advice = ". A plugin can define state_dict and load_state_dict" * isinstance(error, Unsavable)
                name = self.run.method.name
                say(f"If interrupted, {name} will lose work, as its state cannot be saved: {describe(error)}{advice}.")
            self._has_warned = True
