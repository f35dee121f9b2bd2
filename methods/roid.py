"""Marsden, Döbler and Yang, "Universal Test-time Adaptation through Weight Ensembling, Diversity Weighting, and Prior
Correction", WACV 2024.
"""

from dataclasses import dataclass
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ttabench import blocks
from ttabench.blocks import CIFAR_ADAM, Fraction, Positive

from .tent import Tent


@dataclass(eq=False, kw_only=True)
class WeightedSelfTraining(Tent):
    """What ROID and CMF share. They differ in how `stabilise` holds the weights after each step."""

    temperature: Positive = 1 / 3
    probs_momentum: Fraction = 0.9
    consistency: bool = True
    prior_correction: bool = True
    augmentation: Literal["roid", "roll"] = "roid"

    presets = {"cifar": CIFAR_ADAM}

    def __post_init__(self) -> None:
        super().__post_init__()
        self.initial = blocks.Snapshot(self.trained)
        self.mean_prediction: Tensor | None = None

    @blocks.repeat_steps
    def __call__(self, images: Tensor) -> Tensor:
        logits = self.model(images)
        probabilities, classes = logits.detach().softmax(1), logits.shape[1]
        if self.mean_prediction is None:
            self.mean_prediction, self.batch_size = torch.full_like(probabilities[0], 1 / classes), len(images)
        diversity = _stretched(1 - F.cosine_similarity(probabilities, self.mean_prediction[None]))
        weights = (diversity * _stretched(-blocks.entropy(logits.detach())) / self.temperature).exp()
        kept = blocks.which(~(diversity < diversity.mean()))
        prior = probabilities.mean(0)
        self.mean_prediction = blocks.moving_average(self.mean_prediction, prior, self.probs_momentum)

        clipped = logits[kept].softmax(1).clamp(max=0.99)
        losses = -(clipped * (clipped / (1 - clipped) + 1e-5).log()).sum(1)
        if self.consistency:
            with blocks.read_only():
                augmented = self.model(blocks.augment(self.augmentation, images[kept]))
            losses = losses + blocks.symmetric_cross_entropy(logits[kept], augmented)
        blocks.descend(self.optimizer, (weights[kept] * losses).sum() / self.batch_size)
        self.stabilise()

        smoothing = max(1 / len(images), 1 / classes) / prior.max()
        return logits * (prior + smoothing) / (1 + smoothing * classes) if self.prior_correction else logits

    def stabilise(self) -> None:
        raise NotImplementedError


@dataclass(eq=False, kw_only=True)
class ROID(WeightedSelfTraining):
    """Self-training weighted by diversity and certainty, with a pull to the source and a prior correction."""

    source_momentum: Fraction = 0.99

    standing = "checked against the authors' code"

    def stabilise(self) -> None:
        blocks.blend(self.trained, self.initial.values, self.source_momentum)


def _stretched(values: Tensor) -> Tensor:
    """Onto [0, 1], or all 0 if they are equal."""
    low, high = values.aminmax()
    return torch.where(high > low, (values - low) / (high - low), 0)
