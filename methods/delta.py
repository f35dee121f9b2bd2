"""Zhao, Chen and Xia, "DELTA: Degradation-Free Fully Test-Time Adaptation", ICLR 2023."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ttabench import blocks
from ttabench.blocks import CIFAR_ADAM, BatchNorm, Descent, Fraction

from .tent import Tent


@dataclass(eq=False, kw_only=True)
class DELTA(Tent):
    """Tent with batch renormalisation, and with less weight on the classes that it predicts often."""

    descent: Descent = Descent(lr=2.5e-4, nesterov=False)
    stats_decay: Fraction = 0.95
    class_decay: Fraction = 0.95
    entropy_weighting: bool = False

    role = "complete"
    standing = "checked against the authors' code"
    presets = {"cifar": CIFAR_ADAM}

    def __post_init__(self) -> None:
        blocks.require_batch_norms(self.model, with_statistics=False)
        blocks.set_normaliser(self.model, self.normalise)
        super().__post_init__()
        self.running: dict[BatchNorm, Tensor] = {}  # the mean and the deviation
        self.frequencies: Tensor | None = None

    def trainable(self) -> list[nn.Parameter]:
        return blocks.batch_norm_parameters(self.model)

    def normalise(self, x: Tensor, layer: BatchNorm) -> Tensor:
        batch = blocks.channel_moments(x)
        observed = torch.stack([batch[0], (batch[1] + layer.eps).sqrt()])
        mean, deviation = self.running.get(layer, observed)
        self.running[layer] = blocks.moving_average(self.running.get(layer), observed, self.stats_decay)
        return blocks.renormalise(x, layer, torch.stack([mean, deviation.square() - layer.eps]), batch)

    def objective(self, logits: Tensor) -> Tensor | None:
        if self.frequencies is None:
            self.frequencies = torch.full_like(logits[0], 1 / logits.shape[1])
        # Over a long stream, the frequency of a class that is never predicted decays to 0.
        rarity = 1 / self.frequencies[logits.argmax(1)].clamp(min=1e-30)
        self.frequencies = blocks.moving_average(self.frequencies, logits.softmax(1).mean(0), self.class_decay)
        entropies = blocks.entropy(logits)
        losses = rarity / rarity.mean() * entropies
        if not self.entropy_weighting:
            return losses.mean()
        confidence = (blocks.entropy_limit(logits, 0.5) - entropies.detach()).exp()
        return (confidence * losses)[confidence > 1].mean() if (confidence > 1).any() else None
