"""Goyal et al., "Test-Time Adaptation via Conjugate Pseudo-labels", NeurIPS 2022."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ttabench import blocks
from ttabench.blocks import Descent, NonNegative, Positive

from .tent import Tent


@dataclass(eq=False, kw_only=True)
class ConjugatePL(Tent):
    """Train the norm layers on the pseudo-labels that suit the source model's loss, then predict again."""

    descent: Descent = Descent(lr=1e-3)
    temperature: Positive = 1.0
    poly_epsilon: NonNegative = 0.0  # the PolyLoss coefficient that the model was trained with; 0 for cross-entropy

    standing = "checked against the authors' code"
    presets = {}

    def __call__(self, images: Tensor) -> Tensor:
        super().__call__(images)
        with torch.no_grad(), blocks.read_only():
            return self.model(images)

    def objective(self, logits: Tensor) -> Tensor:
        scaled = logits / self.temperature
        probabilities = scaled.softmax(1)
        labels = F.normalize(probabilities / (1 + self.poly_epsilon * probabilities), p=1)
        return (scaled.logsumexp(1) + (labels * (self.poly_epsilon * (1 - probabilities) - scaled)).sum(1)).mean()
