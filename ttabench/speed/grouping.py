"""Many small batches in one call, for a method that remembers nothing from one batch to the next."""

from dataclasses import dataclass
from functools import partial
from statistics import median

import torch
from torch import Tensor, nn

from ttabench.blocks.normalisers import batch_norms, by_batch, by_each_batch, normaliser_of, set_normaliser
from ttabench.gauges import MemoryGauge, Stopwatch
from ttabench.protocols import Method

# In one call: on a CPU as many as keep the activations in its cache, on a GPU enough to fill it.
_PIXELS = {"cpu": 48 * 32**2, "cuda": 64 * 224**2}
_MOST_IMAGES, _TIMED = 512, 5


@dataclass(frozen=True)
class Grouping:
    batches: int  # in one call
    costs: dict[str, float]  # of one batch at a time, as result columns


def group(
    method: Method, step: Method, warm_up: int, model: nn.Module, example: Tensor, memory: MemoryGauge
) -> Grouping | None:
    """Make the method take several batches like `example` at once, if that gives each the logits that it gets alone.

    First it is timed on one at a time, through `step`, after `warm_up` calls.
    """
    size = len(example)
    batches = min(_PIXELS.get(example.device.type, 0) // example[:, 0].numel(), _MOST_IMAGES // size)
    if batches < 2:
        return None
    random = torch.Generator().manual_seed(0)
    trials = [
        torch.rand(example.shape, generator=random).pow(power + 1).to(example) for power in range(warm_up + _TIMED)
    ]
    alone, seconds = [], []
    for images in trials:
        with (clock := Stopwatch(example.device)).running():
            alone.append(step(images))
        seconds.append(clock.read())
    costs = {"ms_per_image": 1000 * median(seconds[warm_up:]) / size, "peak_mb": memory.read()}
    for layer in batch_norms(model):
        if normaliser_of(layer) is by_batch:
            set_normaliser(layer, partial(by_each_batch, size))
    expected, together = torch.cat(alone[:2]).float(), method(torch.cat(trials[:2])).float()
    rounding = 1e-4 if example.is_cpu and alone[0].dtype == torch.float else 2e-2  # a GPU's convolutions use TF32
    is_same = (together - expected).abs().max() <= rounding * expected.abs().max()
    return Grouping(batches, costs) if is_same else None
