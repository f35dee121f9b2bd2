"""Niu et al., "Efficient Test-Time Model Adaptation without Forgetting", ICML 2022."""

from dataclasses import dataclass

from torch import Tensor

from ttabench import blocks
from ttabench.blocks import CIFAR_ADAM, Descent, NonNegative

from .tent import Tent


@dataclass(eq=False, kw_only=True)
class ETA(Tent):
    """Tent on the images that are confident and not redundant, weighted by their confidence."""

    descent: Descent = Descent(lr=2.5e-4, nesterov=False)
    entropy_margin: NonNegative = 0.4
    redundancy_margin: NonNegative = 0.05

    standing = "checked against the authors' code"
    check_options = {"redundancy_margin": 0.9}
    presets = {"cifar": CIFAR_ADAM | {"redundancy_margin": 0.4}, "cifar100": {"redundancy_margin": 0.1}}

    def __post_init__(self) -> None:
        super().__post_init__()
        self.selective_entropy = blocks.SelectiveEntropy(self.entropy_margin, self.redundancy_margin)

    def objective(self, logits: Tensor) -> Tensor | None:
        return self.selective_entropy(logits)
