"""Zhang et al., "DomainAdaptor: A Novel Approach to Test-time Adaptation", ICCV 2023."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from ttabench import blocks
from ttabench.blocks import BatchNorm, Descent, NonNegative


@dataclass(eq=False)
class DomainAdaptor:
    """For each batch anew: mix source and batch statistics by their distances, then take one softened entropy step."""

    model: nn.Module
    _: KW_ONLY
    lr: NonNegative = 1e-3
    loss: Literal["gem_t", "gem_skd"] = "gem_t"

    role = "complete"
    standing = "checked against the authors' code"

    def __post_init__(self) -> None:
        if not all(layer.affine for layer in blocks.require_batch_norms(self.model)):
            raise blocks.Unsupported("it needs a scale and a shift in every BatchNorm layer.")
        self.initial = blocks.Snapshot(blocks.train_only(self.model, blocks.batch_norm_parameters(self.model)))
        self.optimizer = Descent(lr=self.lr, momentum=0).over(self.initial.parameters)

    @torch.enable_grad()
    def __call__(self, images: Tensor) -> Tensor:
        self.initial.restore()
        logits = blocks.set_normaliser(self.model, _mix_into_parameters)(images)
        temperature = 2 * logits.detach().std(1, keepdim=True).clamp(min=1e-12)
        softened = logits / temperature
        losses = blocks.cross_entropy(softened if self.loss == "gem_t" else logits.detach(), softened)
        blocks.descend(self.optimizer, temperature.square().mean() * losses.mean())
        with torch.no_grad():
            return blocks.set_normaliser(self.model, _by_unbiased_batch)(images)


def _by_unbiased_batch(x: Tensor, layer: BatchNorm) -> Tensor:
    return blocks.normalise(x, layer, blocks.channel_moments(x, unbiased=True, gradient=True))


def _mix_into_parameters(x: Tensor, layer: BatchNorm) -> Tensor:
    """Rewrites the scale and shift, so that batch statistics give what the mixed statistics would."""
    batch, source = blocks.channel_moments(x, unbiased=True, gradient=True), blocks.running_moments(layer)
    with torch.no_grad():
        own, apart = blocks.image_moments(x), _distance(source, batch)
        weight = (1 - apart / (apart + _distance(own, source) + _distance(own, batch)).clamp(min=1e-30)).mean()
        deviation = (batch[1].lerp(source[1], weight) + layer.eps).sqrt()
        layer.bias.add_(layer.weight * weight * (batch[0] - source[0]) / deviation)
        layer.weight.mul_((batch[1] + layer.eps).sqrt() / deviation)
    return blocks.normalise(x, layer, batch)


def _distance(first: Tensor, second: Tensor) -> Tensor:
    return ((first[0] - second[0]).square() + (first[1].sqrt() - second[1].sqrt()).square()).mean(-1)
