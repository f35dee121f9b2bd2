"""Measuring what a method costs: time, memory and passes through the model."""

import ctypes
import gc
import platform
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import psutil
import torch
from torch import Tensor, nn

from ttabench.hooks import harness_hook


class Stopwatch:
    """Adds up the time of some spans of work, without making a GPU wait."""

    def __init__(self, device: str | torch.device) -> None:
        self.on_gpu = torch.device(device).type == "cuda"
        self.spans: list[tuple[Any, Any]] = []
        self.total = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        began = self._now()
        yield
        self.spans.append((began, self._now()))

    def read(self) -> float:
        """The seconds so far. This does wait."""
        if self.on_gpu and self.spans:
            self.spans[-1][1].synchronize()
        self.total += sum(a.elapsed_time(b) / 1000 if self.on_gpu else b - a for a, b in self.spans)
        self.spans.clear()
        return self.total

    def _now(self) -> Any:
        return torch.cuda.current_stream().record_event(torch.cuda.Event(True)) if self.on_gpu else time.perf_counter()


class MemoryGauge:
    """The most memory in use beyond what was at first: a GPU's tensors, or else the process's resident pages."""

    def __init__(self, device: str) -> None:
        self.device, self.on_gpu = device, torch.device(device).type == "cuda"
        gc.collect()
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)  # or this method would live in the pages that the last one freed
        if self.on_gpu:
            torch.cuda.reset_peak_memory_stats(device)
        self.first = self.peak = self._level()

    @contextmanager
    def watching(self) -> Iterator[None]:
        done = threading.Event()

        def sample() -> None:
            while not done.wait(0.02):
                self.read()

        if not self.on_gpu:
            threading.Thread(target=sample, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def read(self) -> float:
        """In megabytes."""
        self.peak = max(self.peak, self._level())
        return (self.peak - self.first) / 1e6

    def _level(self) -> int:
        return torch.cuda.max_memory_allocated(self.device) if self.on_gpu else psutil.Process().memory_info().rss


@dataclass
class Passes:
    """Images that have gone through the model or a copy of it, in each direction."""

    forwards: int = 0
    backwards: int = 0


_PASSES: ContextVar[Passes | None] = ContextVar("passes", default=None)


@contextmanager
def counting(passes: Passes) -> Iterator[None]:
    token = _PASSES.set(passes)
    try:
        yield
    finally:
        _PASSES.reset(token)


def count_passes_of(model: nn.Module) -> None:
    """Its copies and views inherit the hook."""
    model.register_forward_hook(count_pass)


def add_passes(more: Passes) -> None:
    """For passes that were made without a call of the model."""
    if passes := _PASSES.get():
        passes.forwards += more.forwards
        passes.backwards += more.backwards


@harness_hook
def count_pass(model: nn.Module, inputs: Any, output: Any) -> None:
    if (passes := _PASSES.get()) is None or not isinstance(output, Tensor):
        return

    def count_backward(gradient: Tensor) -> None:
        passes.backwards += len(gradient)

    passes.forwards += len(output)
    if output.requires_grad:
        output.register_hook(count_backward)
