"""The optimiser options that all learning methods share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import wraps
from typing import Any, Literal

import torch
from torch import Tensor, optim

from ttabench.options import Fraction, NonNegative

CIFAR_ADAM = {"optimizer": "adam", "lr": 1e-3}  # Tent's setting for CIFAR, which most methods took over


@dataclass(frozen=True, kw_only=True)
class Descent:
    """Give a method a parameter whose default is a `Descent`, and these fields become its options."""

    optimizer: Literal["sgd", "adam", "adamw"] = "sgd"
    lr: NonNegative = 2.5e-4
    momentum: Fraction = 0.9
    nesterov: bool = True
    weight_decay: NonNegative = 0.0

    def over(self, parameters: Iterable[Any]) -> optim.Optimizer:
        """An optimiser for these parameters, or parameter groups."""
        common: dict[str, Any] = {"lr": self.lr, "weight_decay": self.weight_decay, "fused": True}
        if self.optimizer != "sgd":
            adam = (optim.Adam if self.optimizer == "adam" else optim.AdamW)(parameters, **common)
            for group in adam.param_groups:  # so that a CUDA graph may hold the step
                group["capturable"] = all(parameter.is_cuda for parameter in group["params"])
            return adam
        sgd = optim.SGD(parameters, momentum=self.momentum, nesterov=self.nesterov and self.momentum > 0, **common)
        sgd.register_step_pre_hook(_start_momentum)
        return sgd


def _start_momentum(sgd: optim.Optimizer, *_: Any) -> None:
    """The fused step fails where only some parameters have had a gradient before."""
    for parameter in (parameter for group in sgd.param_groups if group["momentum"] for parameter in group["params"]):
        if parameter.grad is not None and "momentum_buffer" not in (state := sgd.state[parameter]):
            state["momentum_buffer"] = torch.zeros_like(parameter)


def descend(optimizer: optim.Optimizer, loss: Tensor | None) -> None:
    """Take one step on `loss`, and free the gradients. With no loss there is no step, not even by momentum."""
    if loss is not None:
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()


def set_rate(optimizer: optim.Optimizer, lr: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = lr


def repeat_steps(step: Callable[[Any, Tensor], Tensor]) -> Callable[[Any, Tensor], Tensor]:
    """Makes one iteration into a method's `__call__`: done `self.steps` times, with gradients on."""

    @wraps(step)
    def call(self: Any, images: Tensor) -> Tensor:
        with torch.enable_grad():
            for _ in range(self.steps):
                logits = step(self, images)
        return logits.detach()

    return call
