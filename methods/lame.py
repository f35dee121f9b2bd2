"""Boudiaf et al., "Parameter-free Online Test-time Adaptation", CVPR 2022."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ttabench import blocks
from ttabench.blocks import Count


@dataclass(eq=False)
class LAME:
    """Leave the model alone, and make similar images of a batch agree. It helps only on label-correlated streams."""

    model: nn.Module
    _: KW_ONLY
    affinity: Literal["rbf", "knn", "linear"] = "rbf"
    knn: Count = 5
    force_symmetry: bool = False

    role = "complete"
    standing = "checked against the authors' code"

    def __post_init__(self) -> None:
        self.encoder, self.head = blocks.split(self.model.requires_grad_(False))

    def __call__(self, images: Tensor) -> Tensor:
        features = self.encoder(images)
        assignments = self.head(features).softmax(1)
        if (affinities := self.affinities(F.normalize(features))) is not None:
            assignments = _optimise(assignments, (affinities + affinities.T) / 2 if self.force_symmetry else affinities)
        return assignments.clamp(min=1e-20).log()

    def affinities(self, units: Tensor) -> Tensor | None:
        if self.affinity == "linear":
            return units @ units.T
        distances = torch.cdist(units, units, compute_mode="donot_use_mm_for_euclid_dist")  # exactly 0 to itself
        if self.affinity == "knn":
            nearest = distances.fill_diagonal_(math.inf).topk(min(self.knn, len(units) - 1), largest=False).indices
            return torch.zeros_like(distances).scatter(1, nearest, 1)
        sigma = distances.kthvalue(min(self.knn, len(units))).values.mean()
        return (-((distances / sigma) ** 2) / 2).exp() if sigma > 0 else None


def _optimise(probabilities: Tensor, affinities: Tensor) -> Tensor:
    evidence = (probabilities + 1e-10).log()
    assignments, previous = evidence.softmax(1), math.inf
    for done in range(100):
        scores = evidence + affinities @ assignments
        assignments = scores.softmax(1)
        energy = (assignments * (assignments.clamp(min=1e-20).log() - scores)).sum().item()
        if done > 1 and abs(energy - previous) <= 1e-8 * abs(previous):
            break
        previous = energy
    return assignments
