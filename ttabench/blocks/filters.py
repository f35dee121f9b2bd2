"""Choosing the predictions that are worth learning from."""

import math
from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor

from ttabench.blocks.losses import entropy


def entropy_limit(logits: Tensor, margin: float) -> float:
    """That share of the largest possible entropy."""
    return margin * math.log(logits.shape[1])


def which(mask: Tensor) -> Tensor:
    """The indices where `mask` holds. This waits for a GPU once, whereas each use of the mask itself would."""
    return mask.nonzero()[:, 0]


def moving_average(average: Tensor | None, value: Tensor, momentum: float) -> Tensor:
    """Starts at its first value."""
    return value.detach() if average is None else momentum * average + (1 - momentum) * value.detach()


@dataclass
class SelectiveEntropy:
    """ETA's loss: the weighted entropy of predictions that are confident, and unlike the mean of those kept so far."""

    entropy_margin: float
    redundancy_margin: float
    mean_prediction: Tensor | None = None

    def __call__(self, logits: Tensor) -> Tensor | None:
        entropies, limit = entropy(logits), entropy_limit(logits, self.entropy_margin)
        probabilities, kept = logits.detach().softmax(1), entropies < limit
        if self.mean_prediction is not None:
            kept &= F.cosine_similarity(probabilities, self.mean_prediction[None]).abs() < self.redundancy_margin
        if not len(kept := which(kept)):
            return None
        self.mean_prediction = moving_average(self.mean_prediction, probabilities[kept].mean(0), 0.9)
        return (entropies * (limit - entropies.detach()).exp())[kept].mean()
