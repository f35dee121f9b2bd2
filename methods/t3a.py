"""Iwasawa and Matsuo, "Test-Time Classifier Adjustment Module for Model-Agnostic Domain Generalization", NeurIPS
2021.
"""

from collections import Counter
from dataclasses import KW_ONLY, dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ttabench import blocks
from ttabench.blocks import Count


@dataclass(eq=False)
class T3A:
    """Replace a linear head by class templates, made of the most confident features seen so far."""

    model: nn.Module
    _: KW_ONLY
    filter_k: Count | None = 20

    role = "complete"
    standing = "checked against the authors' code"

    def __post_init__(self) -> None:
        self.encoder, self.head = blocks.split(self.model.requires_grad_(False))
        if not isinstance(self.head, nn.Linear):
            raise blocks.Unsupported("it needs a linear head.")
        self.templates = torch.zeros_like(self.head.weight)
        self.supports: dict[int, tuple[Tensor, Tensor]] = {}  # by label: unit vectors, and their entropies
        self.add(self.head.weight)

    def __call__(self, images: Tensor) -> Tensor:
        features = self.encoder(images).to(self.templates)
        self.add(features)
        return features @ self.templates.T

    def add(self, vectors: Tensor) -> None:
        logits = self.head(vectors)
        (labels, order), new = logits.argmax(1).sort(stable=True), (F.normalize(vectors), blocks.entropy(logits))
        counts = Counter(labels.tolist())
        for label, rows in zip(counts, order.split(list(counts.values())), strict=True):
            old = self.supports.get(label, [each[:0] for each in new])
            units, entropies = (torch.cat([kept, each[rows]]) for kept, each in zip(old, new, strict=True))
            if self.filter_k is None:  # none is ever dropped, so a sum will do
                self.supports[label] = units.sum(0, keepdim=True), entropies[:1]
            else:
                best = entropies.argsort(stable=True)[: self.filter_k]
                self.supports[label] = units[best], entropies[best]
            self.templates[label] = F.normalize(self.supports[label][0].sum(0), dim=0)
