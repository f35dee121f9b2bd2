"""Wang et al., "Tent: Fully Test-Time Adaptation by Entropy Minimization", ICLR 2021."""

import torch
from torch import Tensor, nn

from ttabench.blocks import Count, Descent, descend, entropy, norm_parameters, train_only, use_batch_statistics


class Tent:
    """Minimise the entropy of the predictions by training the norm layers."""

    presets = {
        "cifar cnn": {"optimizer": "adam", "lr": 1e-3},
        "vit": {"lr": "1e-4 per 64"},
    }

    def __init__(self, model: nn.Module, *, descent: Descent = Descent(lr=2.5e-4), steps: Count = 1) -> None:
        self.model = use_batch_statistics(model)
        self.optimizer = descent.over(train_only(model, norm_parameters(model)))
        self.steps = steps

    @torch.enable_grad()
    def __call__(self, images: Tensor) -> Tensor:
        for _ in range(self.steps):
            logits = self.model(images)
            descend(self.optimizer, entropy(logits).mean())
        return logits.detach()
