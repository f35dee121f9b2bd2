"""Nguyen et al., "TIPI: Test Time Adaptation with Transformation Invariance", CVPR 2023."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from ttabench import blocks
from ttabench.blocks import CIFAR_ADAM, BatchNorm, Count, Descent, NonNegative


@dataclass(eq=False)
class TIPI:
    """Train BatchNorm to give the same prediction under a small adversarial change.

    `skip_numbered_bn` keeps an accident of the original: a layer with a number for a name, as in a ResNet's shortcuts,
    is not trained, and tracks in every pass. It is ignored where that would leave no layer to train.
    """

    model: nn.Module
    _: KW_ONLY
    descent: Descent = Descent(lr=2.5e-4, nesterov=False)
    lr_batch_size: Count = 64
    epsilon: NonNegative = 2 / 255
    epsilon_space: Literal["normalized", "pixel"] = "normalized"
    adv_init: Literal["uniform", "checker"] = "uniform"
    entropy_weight: NonNegative = 1.0
    batch_stats_above: Count | None = None
    skip_numbered_bn: bool = True

    role = "complete"
    standing = "checked against the authors' code"
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "cifar": CIFAR_ADAM
        | {"lr_batch_size": 200, "epsilon_space": "pixel", "entropy_weight": 0, "batch_stats_above": 64},
        "cifar100": {"entropy_weight": 5},
    }

    def __post_init__(self) -> None:
        layers = blocks.require_batch_norms(self.model)
        numbered = [layer for name, layer in self.model.named_modules() if name.rpartition(".")[2].isdecimal()]
        self.skipped = numbered if self.skip_numbered_bn and not set(numbered).issuperset(layers) else []
        trained = blocks.batch_norm_parameters(nn.ModuleList(layer for layer in layers if layer not in self.skipped))
        self.optimizer = self.descent.over(blocks.train_only(self.model, trained))
        normalisation = blocks.find_normalisation(self.model) if self.epsilon_space == "normalized" else None
        self.radius = self.epsilon * (normalisation.std if normalisation else trained[0].new_ones(()))

    @torch.enable_grad()
    def __call__(self, images: Tensor) -> Tensor:
        with torch.set_grad_enabled(self.entropy_weight > 0):
            logits = blocks.set_normaliser(self.model, blocks.by_batch_tracking)(images)
        blocks.set_normaliser(self.model, self.normalise_untracked)
        start = self.first_change(images).requires_grad_()
        (gradient,) = torch.autograd.grad(_divergence(self.model(images + start), logits), start)
        change = (start.detach() + self.radius * gradient.sign()).clamp(-self.radius, self.radius)
        loss = _divergence(self.model(images + change), logits) + self.entropy_weight * self.entropy_term(logits)
        blocks.set_rate(self.optimizer, self.descent.lr * len(images) / self.lr_batch_size)
        blocks.descend(self.optimizer, loss)
        is_large = self.batch_stats_above is not None and len(images) > self.batch_stats_above
        with torch.no_grad():
            return blocks.set_normaliser(self.model, blocks.by_batch_tracking if is_large else blocks.by_running)(
                images
            )

    def entropy_term(self, logits: Tensor) -> Tensor | float:
        return blocks.entropy(logits).mean()

    def first_change(self, images: Tensor) -> Tensor:
        if self.adv_init == "uniform":
            return self.radius * (2 * torch.rand_like(images) - 1)
        rows, columns = (torch.arange(side, device=images.device) for side in images.shape[-2:])
        return self.radius * (0.5 - (rows[:, None] + columns) % 2) * torch.ones_like(images)

    def normalise_untracked(self, x: Tensor, layer: BatchNorm) -> Tensor:
        return (blocks.by_batch_tracking if layer in self.skipped else blocks.by_batch)(x, layer)


def _divergence(changed: Tensor, logits: Tensor) -> Tensor:
    return (changed.softmax(1) * (changed.log_softmax(1) - logits.detach().log_softmax(1))).sum(1).mean()
