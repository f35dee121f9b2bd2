"""Zhang, Levine and Finn, "MEMO: Test Time Robustness via Adaptation and Augmentation", NeurIPS 2022."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Literal

import torch
from torch import Tensor, nn

from ttabench import blocks
from ttabench.blocks import BatchNorm, Count, Descent, NonNegative


@dataclass(eq=False)
class MEMO:
    """For each image anew, train the whole model to agree with itself over many augmentations."""

    model: nn.Module
    _: KW_ONLY
    descent: Descent = Descent(lr=2.5e-4, momentum=0.0, nesterov=False)
    steps: Count = 1
    num_augmentations: Count = 64
    augmentation: Literal["augmix", "roll"] = "augmix"
    prior_strength: NonNegative | None = 16.0  # the source statistics weigh as much as this many test batches

    role = "complete"
    standing = "checked against the authors' code"
    check_options = {"num_augmentations": 2}
    presets = {
        "cifar": {"lr": 5e-3, "num_augmentations": 32, "prior_strength": None},
        "vit": {"optimizer": "adamw", "lr": 1e-5, "weight_decay": 0.01},
    }

    def __post_init__(self) -> None:
        if self.prior_strength is not None and blocks.batch_norms(self.model):
            blocks.require_batch_norms(self.model)
            blocks.set_normaliser(self.model, partial(_blend, self.prior_strength / (self.prior_strength + 1)))
        self.initial = blocks.Snapshot(self.model.requires_grad_().parameters())
        self.optimizer = self.descent.over(self.initial.parameters)

    def __call__(self, images: Tensor) -> Tensor:
        outputs = []
        for image in images.split(1):
            self.initial.restore()
            self.optimizer.state.clear()
            self.adapt(image)
            with torch.no_grad():
                outputs.append(self.model(image))
        return torch.cat(outputs)

    @blocks.repeat_steps
    def adapt(self, image: Tensor) -> Tensor:
        views = [blocks.augment(self.augmentation, image, 1 + view) for view in range(self.num_augmentations)]
        marginal = self.model(torch.cat(views)).log_softmax(1).logsumexp(0, keepdim=True)
        blocks.descend(self.optimizer, blocks.entropy(marginal).mean())
        return marginal


def _blend(source_weight: float, x: Tensor, layer: BatchNorm) -> Tensor:
    if x.numel() == x.shape[1]:
        return blocks.by_running(x, layer)
    batch = blocks.channel_moments(x, unbiased=True)
    return blocks.normalise(x, layer, batch.lerp(blocks.running_moments(layer), source_weight))
