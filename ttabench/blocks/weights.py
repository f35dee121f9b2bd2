"""Copies of weights: frozen models, mean teachers, and ways back to the source."""

import copy
import math
from collections.abc import Iterable
from typing import TypeVar

import torch
from torch import Tensor, nn

Model = TypeVar("Model", bound=nn.Module)


def frozen_copy(model: Model) -> Model:
    return copy.deepcopy(model).requires_grad_(False)


@torch.no_grad()
def blend(kept: Iterable[Tensor], towards: Iterable[Tensor], momentum: float) -> None:
    """kept ← momentum · kept + (1 − momentum) · towards, in place."""
    if momentum < 1:
        torch._foreach_lerp_(list(kept), list(towards), 1 - momentum)


class MeanTeacher:
    """A frozen copy of the student, whose parameters follow the student's."""

    def __init__(self, student: nn.Module, momentum: float) -> None:
        self.model, self.student, self.momentum = frozen_copy(student), student, momentum

    def __call__(self, images: Tensor) -> Tensor:
        return self.model(images)

    def follow(self) -> None:
        blend(self.model.parameters(), self.student.parameters(), self.momentum)


class Snapshot:
    """The values that some parameters have now. No way back to them touches an optimiser's state."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self.parameters = list(parameters)
        self.values = [parameter.detach().clone() for parameter in self.parameters]

    @torch.no_grad()
    def restore(self) -> None:
        torch._foreach_copy_(self.parameters, self.values)

    @torch.no_grad()
    def restore_where(self, masks: Iterable[Tensor]) -> None:
        for parameter, value, mask in zip(self.parameters, self.values, masks, strict=True):
            torch.where(mask, value, parameter, out=parameter)

    @torch.no_grad()
    def restore_randomly(self, probability: float) -> None:
        """Each scalar goes back independently."""
        if probability == 1:
            self.restore()
        elif probability > 0:
            # A Poisson number of uniform hits strikes each scalar independently, for far fewer draws than one each.
            sizes = torch.tensor([value.numel() for value in self.values], dtype=torch.double, device="cpu")
            hits = torch.poisson(-math.log1p(-probability) * sizes).long().tolist()
            for parameter, value, count in zip(self.parameters, self.values, hits, strict=True):
                struck = torch.randint(value.numel(), (count,), device=value.device)
                parameter.put_(struck, value.take(struck))

    def squared_distance(self, weights: Iterable[Tensor | float]) -> Tensor:
        """Σ weight · (parameter − value)², with gradient."""
        triples = zip(weights, self.parameters, self.values, strict=True)
        return torch.stack([(weight * (now - then).square()).sum() for weight, now, then in triples]).sum()
