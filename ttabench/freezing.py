"""Predicting with any method while it learns nothing."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import register_optimizer_step_pre_hook

from ttabench.errors import InputError, blame
from ttabench.protocols import Method
from ttabench.seeding import seed_everything

_ADVICE = "Give it a method predict(images)"


def frozen(method: Method, seed: int) -> Callable[[Tensor], Tensor]:
    """The method's own `predict`, or else its call on a copy that is dropped after each batch."""
    if hasattr(method, "predict"):
        return torch.no_grad()(method.predict)
    checked = False

    def predict(images: Tensor) -> Tensor:
        nonlocal checked
        if not checked:
            _check_copies(method, images, seed)
            checked = True
        return _call_a_copy(method, images)

    return predict


def _call_a_copy(method: Method, images: Tensor) -> Tensor:
    with blame(f"The method cannot be copied, and so not frozen. {_ADVICE}"):
        twin = copy.deepcopy(method)
    # Some methods predict again after their step.
    with register_optimizer_step_pre_hook(_drop_gradients):
        return twin(images)


def _drop_gradients(optimizer: torch.optim.Optimizer, *_: Any) -> None:
    optimizer.zero_grad()


def _check_copies(method: Method, images: Tensor, seed: int) -> None:
    """A copy shares what a closure or a global holds, and could learn through it."""
    outputs = []
    for _ in range(2):
        seed_everything(seed)
        outputs.append(_call_a_copy(method, images.clone()).detach().clone())
    if not outputs[0].allclose(outputs[1], rtol=0, atol=0 if images.is_cpu else 1e-3, equal_nan=True):
        raise InputError(f"The method keeps state that its copies share, and so cannot be frozen. {_ADVICE}.")
