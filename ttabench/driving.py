"""Calling a method as quickly as it allows, and measuring what it would cost one batch at a time."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.utils.data import Dataset

from ttabench.blocks.reuse import Shelf
from ttabench.cache import cold_time
from ttabench.compose import Composition, Values
from ttabench.devices import computing
from ttabench.freezing import frozen
from ttabench.gauges import MemoryGauge, Passes, Stopwatch, count_passes_of, counting
from ttabench.seeding import seed_everything
from ttabench.speed.compiling import REHEARSALS, Replay, compile_blocks, is_worth_replaying
from ttabench.speed.grouping import group
from ttabench.speed.working import working_copy


@dataclass(frozen=True)
class Conditions:
    shape: tuple[int, ...]  # of a full batch
    device: str
    precision: str
    compile: bool
    seed: int


class Driver:
    """A fresh method around its own copy of a model. Drop the last one first, so that its memory is free."""

    def __init__(
        self, composition: Composition, values: Values, model: nn.Module, source: Dataset | None, conditions: Conditions
    ) -> None:
        self.conditions, self.memory, self.shelf = conditions, MemoryGauge(conditions.device), Shelf()
        self.is_stateless = composition.is_all("stateless")
        self.replays = conditions.compile and composition.is_all("static")
        self.warm_up = 1 + REHEARSALS * self.replays  # steps that also load kernels, or record them
        self.sizes: set[int] = set()  # of the batches for which it pays to compile
        seed_everything(conditions.seed)
        with computing(conditions.device, conditions.precision), self.memory.watching():
            with cold_time() as self.setup:
                self.model = working_copy(model, conditions.device)
                count_passes_of(self.model)
                if conditions.compile:
                    compile_blocks(self.model, self.sizes)
                self.method = composition.build(self.model, values, source)
                torch.get_device_module(conditions.device).synchronize()
            self.grouping = None
            if self.is_stateless:
                example = torch.empty(conditions.shape, device=conditions.device)
                self.grouping = group(self.method, self._stepper(1), self.warm_up, self.model, example, self.memory)
        self.batches = self.grouping.batches if self.grouping else 1  # that one call may take
        self.sizes.add(self.batches * conditions.shape[0])
        self.step = self._stepper(self.batches)

    def _stepper(self, batches: int) -> Callable[[Tensor], Tensor]:
        size, *image = self.conditions.shape
        shape = torch.Size([batches * size, *image])
        is_replayed = self.replays and is_worth_replaying(shape, self.conditions.device)
        return Replay(self.method, shape) if is_replayed else self.method

    @contextmanager
    def lap(self, key: str | None, freeze: bool = False) -> Iterator["Lap"]:
        """For a series of calls. Frozen features are shared among the laps that have the same `key`."""
        conditions = self.conditions
        copies = freeze and not self.is_stateless  # each call then has a new model, which the shelf would keep alive
        shares = not (copies or self.grouping or isinstance(self.step, Replay))
        with ExitStack() as stack:
            stack.enter_context(computing(conditions.device, conditions.precision))
            stack.enter_context(self.memory.watching())
            if key and shares:
                stack.enter_context(self.shelf.stretch(key))
            lap = Lap(self, frozen(self.method, conditions.seed) if copies else self.step, freeze)
            with counting(lap.passes):
                yield lap


class Lap:
    """Calls the method, and keeps count."""

    def __init__(self, driver: Driver, step: Callable[[Tensor], Tensor], is_frozen: bool) -> None:
        self.driver, self.step, self.is_frozen = driver, step, is_frozen
        self.calls, self.passes = 0, Passes()
        self.warming, self.warm = _Tally(driver.conditions.device), _Tally(driver.conditions.device)

    def __call__(self, images: Tensor) -> Tensor:
        tally = self.warming if self.driver.warm_up > 0 else self.warm
        self.driver.warm_up -= 1
        self.driver.shelf.offer(images, self.calls)
        with cold_time() as cold, tally.clock.running():
            logits = self.step(images)
        self.calls += 1
        tally.images, tally.spared = tally.images + len(images), tally.spared + cold.spared
        return logits

    @property
    def images(self) -> int:
        return self.warming.images + self.warm.images

    def seconds(self) -> float:
        """As spent. This waits for the device."""
        return self.warming.clock.read() + self.warm.clock.read()

    def costs(self) -> dict[str, float]:
        """As result columns: of one batch at a time, with nothing cached."""
        if self.is_frozen:
            return {}  # copying a method to freeze it is not the method's cost
        timed = self.warm if self.warm.images else self.warming
        return {
            "ms_per_image": 1000 * (timed.clock.read() + timed.spared) / timed.images,
            "peak_mb": self.driver.memory.read(),
            "forwards": self.passes.forwards / self.images,
            "backwards": self.passes.backwards / self.images,
            **(self.driver.grouping.costs if self.driver.grouping else {}),
        }


class _Tally:
    def __init__(self, device: str) -> None:
        self.clock, self.images, self.spared = Stopwatch(device), 0, 0.0
