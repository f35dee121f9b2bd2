"""The speed and memory of methods, on random weights and images."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from operator import truediv
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.data import TensorDataset
from torch.utils.flop_counter import flop_registry

from ttabench.blocks.features import PrototypeHead, remember_image_size
from ttabench.cells import Cell, cells, local_key, model_name, reaches
from ttabench.compose import Composition, Values
from ttabench.devices import choose_device, computing
from ttabench.driving import Conditions, Driver
from ttabench.errors import InputError, Unsupported, blame
from ttabench.gauges import Stopwatch
from ttabench.models.loading import load_model, model_options
from ttabench.models.masks import masked
from ttabench.models.traits import input_side, is_headless, model_tags
from ttabench.suite import Suite
from ttabench.testing import miniatures

_FEW_CLASSES = 10  # for a method that needs source images of every class
_ROUND = 64  # images after which the methods with a bank have updated once
_PATIENCE = 5  # seconds for which a round is waited for
_PRODUCTS = 20  # the quickest of so many gives the machine's rate


@dataclass(frozen=True)
class Profile:
    model: str
    method: str
    batch_size: int
    images_per_second: float  # in a run, where several batches may share a call
    latency_ms: float  # of one batch alone
    peak_mb: float
    forwards: float
    backwards: float
    share: float  # of the machine's matrix-product rate, in percent


def profiles(suite: Suite, seconds: float) -> Iterator[Profile]:
    """For each cell that its model can carry. Each is timed for about `seconds`, and at least once."""
    device, grid = choose_device(suite.device), cells(suite)
    for key in suite.overrides:
        if not key.startswith("model.") and not any(reaches(key, cell.method) for cell in grid):
            raise InputError(f"--set {key} reaches none of these methods.")
    methods = [Composition.parse(cell.method, host="tent") for cell in grid]
    given = [
        method.route({local_key(key, cell.method): value for key, value in cell.method_options.items()})
        for cell, method in zip(grid, methods, strict=True)
    ]
    specimen = None
    for cell, method, chosen in zip(grid, methods, given, strict=True):
        if specimen is None or specimen.name != _name(model_name(cell.model), cell.scope("model")):
            specimen = _Specimen(cell, device)
        try:
            yield specimen.profile(cell, method, chosen, seconds)
        except Unsupported as error:
            if suite.methods_chosen:
                raise Unsupported(f"{method.name} cannot run on {specimen.name}: {error}") from None


def _name(name: str, options: dict[str, Any]) -> str:
    return " ".join([name, *(f"{key.rpartition('.')[2]}={value}" for key, value in options.items())])


class _Specimen:
    """A model with random weights that is as sure of itself as a trained one, so that filters let images through."""

    def __init__(self, cell: Cell, device: str) -> None:
        self.name, self.device = _name(model_name(cell.model), cell.scope("model")), device
        random = {"weights": "random"} if "weights" in model_options(cell.model) else {}
        model = load_model(cell.model, None, random | cell.scope("model")).to(device)
        self.side = input_side(model) or 224
        images = self.images(8, seed=0)
        with blame(f"The model {self.name} fails on images of {self.side}×{self.side}"), torch.no_grad():
            outputs = model(images[:2])
        self.classes = 1000 if is_headless(model) else outputs.shape[1]
        if is_headless(model):
            model = nn.Sequential(model, PrototypeHead(torch.randn(self.classes, outputs.shape[1]), 40).to(device))
        remember_image_size(model, images)
        self.model, self.segments = miniatures.calibrated(model, images).cpu(), outputs.dim() == 4

    def images(self, count: int, seed: int) -> Tensor:
        return miniatures.images(count, seed, self.side).to(self.device)

    def profile(self, cell: Cell, method: Composition, given: Values, seconds: float) -> Profile:
        if self.segments and (method.uses_source or not method.segments):
            raise Unsupported("it is not made for segmentation, or needs source scenes.")
        size, model, source = cell.batch_size, self.model, None
        if method.uses_source:
            classes = min(_FEW_CLASSES, self.classes)
            model, source = (
                masked(model, range(classes)),
                TensorDataset(self.images(classes, 0).cpu(), torch.arange(classes)),
            )
            given = {part.name: getattr(part.build, "quick_setup", {}) | given[part.name] for part in method.parts}
        values = method.resolve(given, {"cifar" if self.side <= 32 else "imagenet", *model_tags(model)}, size)
        conditions = Conditions(
            (size, 3, self.side, self.side), self.device, cell.suite.precision, cell.suite.compile, 0
        )
        driver = Driver(method, values, model, source, conditions)
        batches = self.images(max(2 * size * driver.batches, _ROUND // size * size), seed=1).split(
            size * driver.batches
        )
        batches = tuple(batch for batch in batches if len(batch) == len(batches[0]))
        with driver.lap(None) as step:
            while driver.warm_up > 0:
                step(batches[-1].clone())
        with driver.lap(None) as step:
            began = time.perf_counter()
            while not step.calls or time.perf_counter() - began < seconds or _is_mid_round(step.images, size, began):
                step(batches[step.calls % len(batches)].clone())
            rate, costs = step.images / step.seconds(), step.costs()
        least = _least_seconds_per_pass(driver, batches[0][:size]) * (costs["forwards"] + costs["backwards"])
        share = 100 * least * rate
        measured = costs["ms_per_image"] * size, costs["peak_mb"], costs["forwards"], costs["backwards"]
        return Profile(self.name, _name(method.name, cell.method_options), size, rate, *measured, share)


def _is_mid_round(images: int, size: int, began: float) -> bool:
    return size < _ROUND and (images < _ROUND or images % _ROUND >= size) and time.perf_counter() - began < _PATIENCE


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


def _least_seconds_per_pass(driver: Driver, images: Tensor) -> float:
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
