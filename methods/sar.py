"""Niu et al., "Towards Stable Test-Time Adaptation in Dynamic Wild World", ICLR 2023."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ttabench import blocks
from ttabench.blocks import Descent, NonNegative

from .tent import Tent


@dataclass(eq=False, kw_only=True)
class SAR(Tent):
    """Sharpness-aware entropy minimisation on confident images, with recovery from collapse."""

    descent: Descent = Descent(lr=2.5e-4, nesterov=False)
    entropy_margin: NonNegative = 0.4
    rho: NonNegative = 0.05
    reset_threshold: float = 0.2

    standing = "checked against the authors' code"
    presets = {"cifar": {"lr": 1e-3}, "vit": {"lr": "1e-3 per 64"}}

    def __post_init__(self) -> None:
        super().__post_init__()
        self.initial = blocks.Snapshot(self.trained)
        self.mixes_images = bool(blocks.batch_norms(self.model))
        self.running_loss: Tensor | None = None

    @blocks.repeat_steps
    def __call__(self, images: Tensor) -> Tensor:
        logits = self.model(images)
        limit, entropies = blocks.entropy_limit(logits, self.entropy_margin), self.uncertainty(logits)
        for parameter in self.trained:
            parameter.grad = torch.zeros_like(parameter)  # as in the original, momentum moves on without a loss
        if len(kept := blocks.which(entropies < limit)):
            here = blocks.Snapshot(self.trained)
            self.climb(entropies[kept].mean())
            with blocks.read_only():  # a normaliser's memory has had this batch already
                perturbed = self.model(images)[kept] if self.mixes_images else self.model(images[kept])
            entropies = self.uncertainty(perturbed)
            if len(entropies := entropies[blocks.which(entropies < limit)]):
                entropies.mean().backward()
                self.running_loss = blocks.moving_average(self.running_loss, entropies.mean(), 0.9)
            here.restore()
        self.optimizer.step()
        if self.running_loss is not None and self.running_loss < self.reset_threshold:
            self.initial.restore()  # the momentum and the running loss survive, as in the original
        return logits

    def climb(self, loss: Tensor) -> None:
        """Move the parameters a distance of rho up the loss."""
        gradients = torch.autograd.grad(loss, self.trained, materialize_grads=True)
        scale = self.rho / (nn.utils.get_total_norm(gradients) + 1e-12)
        for parameter, gradient in zip(self.trained, gradients, strict=True):
            parameter.detach().addcmul_(gradient, scale)

    def trainable(self) -> list[nn.Parameter]:
        return blocks.norm_parameters(self.model, lower=True)

    def uncertainty(self, logits: Tensor) -> Tensor:
        return blocks.entropy(logits)
