"""Where a run computes, and how precisely."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache

import torch

from ttabench.errors import InputError, blame


def choose_device(name: str | None) -> str:
    if name is None:
        return "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"(cpu|cuda|mps|xpu)(:\d+)?", name.lower()):
        raise InputError(f"Unknown device {name!r}. Give one device, such as cpu, cuda or cuda:1.")
    with blame(f"The device {name} is not available"):
        torch.ones(1, device=name.lower()).item()
    return name.lower()


@cache
def device_model(device: str) -> str:
    if torch.device(device).type == "cuda":
        return torch.cuda.get_device_name(device)
    return torch.cpu.get_capabilities().get("cpu_name", "")


@contextmanager
def computing(device: str, precision: str) -> Iterator[None]:
    """fp32 leaves PyTorch's precision as it is."""
    before = torch.get_float32_matmul_precision(), torch.backends.cudnn.deterministic
    kind = torch.device(device).type
    try:
        torch.backends.cudnn.deterministic = True
        if precision == "tf32" and kind == "cuda":
            torch.set_float32_matmul_precision("high")
        # Without its cache, or a method's second step would see the weights from before its first.
        with (
            torch.autocast(kind, torch.bfloat16, enabled=precision == "bf16", cache_enabled=False),
            torch.cuda.device(device) if kind == "cuda" else nullcontext(),
        ):
            yield
    finally:
        torch.set_float32_matmul_precision(before[0])
        torch.backends.cudnn.deterministic = before[1]
