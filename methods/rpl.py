"""Rusak et al., "If Your Data Distribution Shifts, Use Self-Learning", arXiv:2104.12928."""

from dataclasses import dataclass

from torch import Tensor

from ttabench.blocks import CIFAR_ADAM, Descent, Positive

from .tent import Tent


@dataclass(eq=False, kw_only=True)
class RPL(Tent):
    """Train the norm layers on their own predictions, with a loss that is robust to wrong ones."""

    descent: Descent = Descent(lr=5e-4)
    q: Positive = 0.8

    static = True
    standing = "checked against a peer's code"
    presets = {"cifar": CIFAR_ADAM}

    def objective(self, logits: Tensor) -> Tensor:
        return ((1 - logits.softmax(1).max(1).values ** self.q) / self.q).mean()
