"""Niu et al., "Efficient Test-Time Model Adaptation without Forgetting", ICML 2022."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.data import Dataset

from ttabench import blocks
from ttabench.blocks import Count, NonNegative

from .eta import ETA


@dataclass(eq=False, kw_only=True)
class EATA(ETA):
    """ETA, held near the source weights by their Fisher information."""

    source: Dataset
    fisher_alpha: NonNegative = 2000.0
    fisher_size: Count = 2000
    fisher_batch_size: Count = 64

    standing = "checked against the authors' code"
    presets = ETA.presets | {"cifar": {**ETA.presets["cifar"], "fisher_alpha": 1}}

    def prepare(self) -> None:
        self.initial = blocks.Snapshot(self.trained)
        self.fisher = blocks.cached_setup(
            self.find_fisher, self.model, self.source, [self.fisher_batch_size], self.fisher_size
        )

    def objective(self, logits: Tensor) -> Tensor | None:
        loss = super().objective(logits)
        return None if loss is None else loss + self.fisher_alpha * self.initial.squared_distance(self.fisher)

    def find_fisher(self) -> list[Tensor]:
        model = blocks.use_batch_statistics(blocks.plain_copy(self.model))
        parameters = blocks.train_only(model, blocks.norm_parameters(model))
        fisher = [torch.zeros_like(parameter) for parameter in parameters]
        batches = blocks.SourceBatches(self.source, model, self.fisher_batch_size, limit=self.fisher_size)
        for images, _ in blocks.track(batches, len(batches), "Estimating Fisher information"):
            logits = model(images)
            gradients = torch.autograd.grad(
                F.cross_entropy(logits, logits.argmax(1)), parameters, materialize_grads=True
            )
            torch._foreach_addcmul_(fisher, gradients, gradients, 1 / len(batches))
        return fisher
