"""Kang, Kim, Ok and Kwak, "MemBN: Robust Test-Time Adaptation via Batch Norm with Statistics Memory", ECCV 2024.

The order of the steps and the memory statistics are the supplement's. The shift test and the source weight follow a
development snapshot by the first author. The value of `shift_threshold` is in no source.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from ttabench import blocks
from ttabench.blocks import BatchNorm, Count, Fraction, MomentQueue, NonNegative, Positive

from .source import Source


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
        self.sources = {layer: blocks.running_moments(layer).numpy(force=True) for layer in layers}
        self.memories = {layer: MomentQueue(self.memory_size, self.sources[layer]) for layer in layers}
        blocks.set_normaliser(self.model, self.normalise)
        self.counters = {"shifts_detected": 0}

    @np.errstate(all="ignore")  # the harness reports a run that diverges
    def normalise(self, x: Tensor, layer: BatchNorm) -> Tensor:
        observed = blocks.channel_moments(x)
        batch, source, memory = observed.numpy(force=True), self.sources[layer], self.memories[layer]
        if not blocks.is_read_only():
            if self.shift_threshold and self.surprise(memory, batch) > self.shift_threshold:
                self.counters["shifts_detected"] += 1
                for each in self.memories.values():
                    each.clear()
            memory.push(batch)
        pooled = memory.pooled if memory else batch
        if self.weighting == "note":
            pair = observed.new_tensor(np.array([pooled, source]))
            moments = blocks.shrink_moments(pair[0], pair[1], x[0, 0].numel(), self.iabn_k, layer.eps)
        else:
            weight = self.source_weight if self.weighting == "constant" else self.adaptive_weight(batch, source, memory)
            mixed = blocks.mix_moments(source, pooled, weight, cross_term=self.cross_term)
            moments = torch.from_numpy(mixed).to(x.device, non_blocking=True)
        return blocks.renormalise(x, layer, moments, observed) if self.renorm else blocks.normalise(x, layer, moments)

    def surprise(self, memory: MomentQueue, batch: np.ndarray) -> float:
        """How unusual the distance of the means, or of the deviations, from the pooled ones is, in standard scores."""
        if len(memory) < max(2, min(11, self.memory_size)):
            return 0
        distances, others = memory.distances(batch)
        means = others.sum(1) / len(memory)
        variances = np.vecdot(gaps := others - means[:, None], gaps) / (len(memory) - 1)
        return max(
            abs(distance - mean) / max(variance**0.5, 1e-3 * mean, 1e-6)  # identical entries would give 0/0
            for distance, mean, variance in zip(distances, means.tolist(), variances.tolist(), strict=True)
        )

    def adaptive_weight(self, batch: np.ndarray, source: np.ndarray, memory: MomentQueue) -> float:
        """The source weighs more the nearer the batch is to it than to the memory."""
        if len(memory) <= 1:
            return 0.5
        measure = blocks.with_deviation if self.distance == "std" else np.asarray
        gaps = np.array([measure(source), measure(memory.pooled)]) - measure(batch)
        to_source, to_memory = map(sum, np.sqrt(np.vecdot(gaps, gaps)).tolist())
        return (to_memory / (to_source + to_memory)) ** self.gamma if to_source + to_memory else 0.5
