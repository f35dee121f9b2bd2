"""Kang, Kim, Ok and Kwak, "MemBN: Robust Test-Time Adaptation via Batch Norm with Statistics Memory", ECCV 2024.

The order of the steps and the memory statistics are the supplement's. The shift test and the source weight follow a
development snapshot by the first author. The value of `shift_threshold` is in no source.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from ttabench import blocks
from ttabench.blocks import BatchNorm, Count, Fraction, NonNegative, Positive

from .source import Source


class _Memory:
    """One layer's queue of batch moments [entries, 2, channels], and the moments of their union."""

    def __init__(self, source: Tensor) -> None:
        self.source = self.pooled = source
        self.queue = source[None][:0]

    def push(self, moments: Tensor, size: int) -> None:
        self.queue = torch.cat([self.queue, moments[None]])[-size:]
        self.pooled = self.queue.mean(0)
        self.pooled[1] += (self.queue[:, 0] - self.pooled[0]).square().mean(0)

    def clear(self) -> None:
        self.queue = self.queue[:0]

    def is_outlier(self, moments: Tensor, threshold: float) -> bool:
        """Whether the means, or the deviations, are unusually far from the pooled ones, by the entries' standard."""
        gaps = (_with_deviation(torch.cat([self.queue, moments[None]])) - _with_deviation(self.pooled)).norm(dim=-1)
        spread, usual = torch.std_mean(gaps[:-1], 0)
        spread = torch.maximum(spread, 1e-3 * usual).clamp(min=1e-6)  # identical entries would give 0/0
        return bool(((gaps[-1] - usual).abs() > threshold * spread).any())


@dataclass(eq=False)
class MemBN(Source):
    """Normalise with a memory of recent batch statistics, mixed with the source's and emptied at a shift."""

    model: nn.Module
    _: KW_ONLY
    memory_size: Count = 128
    gamma: NonNegative = 0.3
    shift_threshold: Positive | None = 10.0
    weighting: Literal["adaptive", "constant", "note"] = "adaptive"
    source_weight: Fraction = 0.5
    cross_term: bool = True
    distance: Literal["variance", "std"] = "variance"
    iabn_k: NonNegative = 4.0
    renorm: bool = False

    role = "normaliser"
    standing = "checked against an author's development code; partly reconstructed (shift threshold, final weighting)"
    partner_presets = {"lr": 1e-5}
    caveat = "MemBN is partly reconstructed: its shift threshold and the final form of its weighting are unpublished."

    def __post_init__(self) -> None:
        layers = blocks.require_batch_norms(self.model)
        self.memories = {layer: _Memory(blocks.running_moments(layer)) for layer in layers}
        blocks.set_normaliser(self.model, self.normalise)
        self.counters = {"shifts_detected": 0}

    def normalise(self, x: Tensor, layer: BatchNorm) -> Tensor:
        memory, batch = self.memories[layer], blocks.channel_moments(x)
        if not blocks.is_read_only():
            if self.detects_shift(memory, batch):
                self.counters["shifts_detected"] += 1
                for each in self.memories.values():
                    each.clear()
            memory.push(batch, self.memory_size)
        pooled = memory.pooled if len(memory.queue) else batch
        if self.weighting == "note":
            moments = blocks.shrink_moments(pooled, memory.source, x[0, 0].numel(), self.iabn_k, layer.eps)
        else:
            weight = self.source_weight if self.weighting == "constant" else self.adaptive_weight(memory, batch)
            moments = blocks.mix_moments(memory.source, pooled, weight, cross_term=self.cross_term)
        return blocks.renormalise(x, layer, moments, batch) if self.renorm else blocks.normalise(x, layer, moments)

    def detects_shift(self, memory: _Memory, batch: Tensor) -> bool:
        if self.shift_threshold is None or len(memory.queue) < max(2, min(11, self.memory_size)):
            return False
        return memory.is_outlier(batch, self.shift_threshold)

    def adaptive_weight(self, memory: _Memory, batch: Tensor) -> Tensor | float:
        """The source weighs more the nearer the batch is to it than to the memory."""
        if len(memory.queue) <= 1:
            return 0.5
        moments = torch.stack([batch, memory.source, memory.pooled])
        if self.distance == "std":
            moments = _with_deviation(moments)
        to_source, to_memory = (moments[1:] - moments[0]).norm(dim=-1).sum(-1)
        total = to_source + to_memory
        return torch.where(total == 0, 0.5, (to_memory / total) ** self.gamma)


def _with_deviation(moments: Tensor) -> Tensor:
    """Moments [..., 2, channels] with the standard deviation in place of the variance."""
    mean, variance = moments.unbind(-2)
    return torch.stack([mean, variance.sqrt()], -2)
