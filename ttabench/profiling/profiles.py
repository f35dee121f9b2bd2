"""The speed and memory of methods, on random weights and images."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.data import TensorDataset

from ttabench.blocks.features import PrototypeHead, remember_image_size
from ttabench.compose import Composition, Values
from ttabench.devices import choose_device
from ttabench.driving import Conditions, Driver
from ttabench.errors import InputError, Unsupported, blame
from ttabench.models.loading import load_model, model_options
from ttabench.models.masks import masked
from ttabench.models.traits import input_side, is_headless, model_tags
from ttabench.profiling.roofline import least_seconds_per_pass
from ttabench.suite.cells import Cell, cells
from ttabench.suite.definition import Suite
from ttabench.suite.names import is_scoped, local_key, model_name, reaches
from ttabench.testing import miniatures

_FEW_CLASSES = 10  # for a method that needs source images of every class
_ROUND = 64  # images after which the methods with a bank have updated once
_PATIENCE = 5  # seconds for which a round is waited for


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
        if not is_scoped(key, "model") and not any(reaches(key, cell.method) for cell in grid):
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
        least = least_seconds_per_pass(driver, batches[0][:size]) * (costs["forwards"] + costs["backwards"])
        share = 100 * least * rate
        measured = costs["ms_per_image"] * size, costs["peak_mb"], costs["forwards"], costs["backwards"]
        return Profile(self.name, _name(method.name, cell.method_options), size, rate, *measured, share)


def _is_mid_round(images: int, size: int, began: float) -> bool:
    return size < _ROUND and (images < _ROUND or images % _ROUND >= size) and time.perf_counter() - began < _PATIENCE
