"""The least time that a pass could take, at the rate of the machine's largest matrix products."""

import math
from collections.abc import Callable
from functools import cache
from operator import truediv
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

from ttabench.devices import computing
from ttabench.driving import Driver
from ttabench.gauges import Stopwatch

_PRODUCTS = 20  # the quickest of so many gives the machine's rate


class _Counter(TorchDispatchMode):
    """Of the floating-point operations in products, and of those in convolutions."""

    def __init__(self) -> None:
        super().__init__()
        self.operations, aten = [0, 0], torch.ops.aten
        self.formulas = flop_registry | {
            aten._scaled_dot_product_flash_attention_for_cpu: flop_registry[aten._scaled_dot_product_flash_attention],
            aten._scaled_dot_product_flash_attention_for_cpu_backward: flop_registry[
                aten._scaled_dot_product_flash_attention_backward
            ],
        }

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        output = func(*args, **(kwargs or {}))
        if formula := self.formulas.get(func.overloadpacket):
            self.operations["conv" in func.__name__] += formula(*args, **(kwargs or {}), out_val=output)
        return output


def least_seconds_per_pass(driver: Driver, images: Tensor) -> float:
    driver.sizes.clear()  # the counter cannot see into compiled code
    with driver.lap(None) as lap, _Counter() as counter:
        driver.method(images.clone())
    rates = matrix_rates(driver.conditions.device, driver.conditions.precision)
    return sum(map(truediv, counter.operations, rates)) / (lap.passes.forwards + lap.passes.backwards or math.inf)


@cache
def matrix_rates(device: str, precision: str) -> tuple[float, float]:
    """Operations per second in a large matrix product, done as such and as a convolution, whose kernels differ."""
    side = 8192 if device.startswith("cuda") else 1536
    left, right = torch.randn(2, side, side, device=device)
    pixels = left.view(16, -1, 1, side).permute(0, 3, 1, 2)

    def rate(multiply: Callable[[], Tensor]) -> float:
        with computing(device, precision), (clock := Stopwatch(device)).running():
            multiply()
        return 2 * side**3 / clock.read()

    product = max(rate(lambda: left @ right) for _ in range(_PRODUCTS))
    return product, max(rate(lambda: F.conv2d(pixels, right[:, :, None, None])) for _ in range(_PRODUCTS))
