"""Brahma and Rai, "A Probabilistic Framework for Lifelong Test-Time Adaptation", CVPR 2023."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ttabench import blocks
from ttabench.blocks import Fraction, NonNegative

from .cotta import AveragedTeaching


@dataclass(eq=False, kw_only=True)
class PETAL(AveragedTeaching):
    """CoTTA with a Gaussian prior on the weights, restoring those whose gradient is smallest.

    A `prior` file holds the tensors `mean.NAME` and `variance.NAME` for each trained parameter of the network.
    """

    restore_quantile: Fraction = 0.003
    prior_weight: NonNegative = 1e-11
    prior_variance: NonNegative = 0.0
    prior: Path | None = None

    standing = "checked against the authors' code; partly reconstructed (the default prior)"
    caveat = "Without a prior file, PETAL is an approximation: its prior is centred on the source weights."
    presets = AveragedTeaching.presets | {
        "cifar": AveragedTeaching.presets["cifar"] | {"restore_quantile": 0.03, "prior_weight": 1e-9}
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        self.means = self.initial.values
        self.variances: list[Any] = [self.prior_variance] * len(self.means)
        if self.prior:
            stored = blocks.read_weights(self.prior)
            self.means, self.variances = (self.read_prior(stored, moment) for moment in ("mean", "variance"))

    @blocks.repeat_steps
    def __call__(self, images: Tensor) -> Tensor:
        targets = self.targets(images)
        self.imitation(targets, images).backward()
        gradients = [
            self.add_prior(*each) for each in zip(self.initial.parameters, self.means, self.variances, strict=True)
        ]
        fisher = torch.cat([gradient.flatten() for gradient in gradients]).square_()
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.teacher.follow()
        idle = (fisher < _quantile(fisher, self.restore_quantile)).split([each.numel() for each in self.means])
        self.initial.restore_where(mask.view_as(like) for mask, like in zip(idle, self.means, strict=True))
        return targets

    @torch.no_grad()
    def add_prior(self, parameter: Tensor, mean: Tensor, variance: Tensor | float) -> Tensor:
        """Adds the gradient of prior_weight · ½ (θ − mean)² / (variance + 1e-6) to the parameter's."""
        pull = (parameter - mean).mul_(self.prior_weight / (variance + 1e-6))
        parameter.grad = pull if parameter.grad is None else pull.add_(parameter.grad)
        return parameter.grad

    def read_prior(self, stored: dict[str, Tensor], moment: str) -> list[Tensor]:
        names = {
            value: name.removeprefix("encoder.").removeprefix("network.")
            for name, value in self.model.named_parameters()
        }
        tensors = []
        for parameter in self.initial.parameters:
            key = f"{moment}.{names[parameter]}"  # type: ignore[index]
            if key not in stored or stored[key].shape != parameter.shape:
                raise blocks.InputError(f"the prior {self.prior} has no tensor {key} of shape {list(parameter.shape)}.")
            tensors.append(stored[key].to(parameter))
        return tensors


def _quantile(values: Tensor, share: float) -> Tensor:
    """As torch.quantile, which refuses as many values as a ViT-B has."""
    position = share * (len(values) - 1)
    rank = math.ceil(position) + 1
    # The value of that rank in a subset can only be higher, so most values are ruled out at little cost.
    bound = values[:: math.isqrt(len(values) // rank)].kthvalue(rank).values
    highest = values[~(values > bound)].topk(rank, largest=False, sorted=False).values.topk(min(2, rank)).values
    return torch.lerp(highest[0], highest[-1], math.ceil(position) - position)
