"""Gong et al., "NOTE: Robust Continual Test-time Adaptation Against Temporal Correlation", NeurIPS 2022."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ttabench import blocks
from ttabench.blocks import Banking, BatchNorm, Count, Descent, Fraction

from .iabn import IABN


@dataclass(eq=False, kw_only=True)
class NOTE(IABN):
    """IABN, whose statistics and parameters learn from a class-balanced bank of test images."""

    descent: Descent = Descent(optimizer="adam", lr=1e-4, nesterov=False)
    steps: Count = 1
    banking: Banking = Banking()
    bn_momentum: Fraction = 0.01

    role = "complete"
    standing = "checked against the authors' code"
    check_options = {"bank_size": 6, "update_every": 5}

    def __post_init__(self) -> None:
        super().__post_init__()
        self.optimizer = self.descent.over(blocks.train_only(self.model, blocks.batch_norm_parameters(self.model)))
        self.bank, self.schedule = self.banking.bank(), blocks.Schedule(self.banking.update_every)

    def __call__(self, images: Tensor) -> Tensor:
        outputs = []
        for piece, is_due in self.schedule.cut(images):  # later images must meet the updated model
            outputs.append(super().__call__(images[piece]))
            self.bank.offer(images[piece], outputs[-1].argmax(1))
            if is_due:
                blocks.set_normaliser(self.model, self.normalise_bank)
                self.update(self.bank.images())
                blocks.set_normaliser(self.model, self.normalise)
        return torch.cat(outputs)

    @blocks.repeat_steps
    def update(self, images: Tensor) -> Tensor:
        logits = self.model(images)
        blocks.descend(self.optimizer, blocks.soft_entropy(logits).mean() / logits.shape[1])
        return logits

    def normalise_bank(self, x: Tensor, layer: BatchNorm) -> Tensor:
        batch = blocks.channel_moments(x, unbiased=True, gradient=True)
        blocks.store_moments(layer, blocks.running_moments(layer).lerp(batch, self.bn_momentum))
        return self.normalise(x, layer, batch)
