"""The optimiser options that all learning methods share."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from torch import Tensor, optim

from ttabench.options import Fraction, NonNegative


@dataclass(frozen=True, kw_only=True)
class Descent:
    """Give a method a parameter whose default is a `Descent`, and these fields become its options."""

    optimizer: Literal["sgd", "adam"] = "sgd"
    lr: NonNegative = 2.5e-4
    momentum: Fraction = 0.9
    nesterov: bool = True
    weight_decay: NonNegative = 0.0

    def over(self, parameters: Iterable[Any]) -> optim.Optimizer:
        """An optimiser for these parameters, or parameter groups."""
        if self.optimizer == "adam":
            return optim.Adam(parameters, self.lr, weight_decay=self.weight_decay)
        nesterov = self.nesterov and self.momentum > 0
        return optim.SGD(parameters, self.lr, self.momentum, weight_decay=self.weight_decay, nesterov=nesterov)


def descend(optimizer: optim.Optimizer, loss: Tensor) -> None:
    """Take one step on `loss`, and free the gradients."""
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
