"""Lim et al., "TTN: A Domain-Shift Aware Batch Normalization in Test-Time Adaptation", ICLR 2023."""

import math
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.data import Dataset

from ttabench import blocks
from ttabench.blocks import BatchNorm, Count, Descent, NonNegative, Whole

from .source import Source


@dataclass(eq=False)
class TTN(Source):
    """Mix source and batch statistics by a weight per channel, learnt once on shifted source images."""

    model: nn.Module
    _: KW_ONLY
    source: Dataset
    prior_samples: Count = 1024
    prior_weight: NonNegative = 1.0
    post_epochs: Whole = 30
    post_lr: NonNegative = 2.5e-4
    post_batch_size: Count = 64

    role = "normaliser"
    static = True
    standing = "partly reconstructed (the source-side training's figures and augmentations); no reference output"
    caveat = "TTN has no released code; its source-side training is reconstructed."
    check_options = quick_setup = {"post_epochs": 1}
    presets = {"cifar": {"post_lr": 1e-3, "post_batch_size": 200}, "segmentation": {"post_batch_size": 2}}

    def __post_init__(self) -> None:
        blocks.require_batch_norms(self.model)

    def prepare(self) -> None:
        settings = [self.prior_samples, self.prior_weight, self.post_epochs, self.post_lr, self.post_batch_size]
        self.alphas = blocks.cached_setup(self.post_train, self.model, self.source, settings)
        _install(self.model, self.alphas)

    def post_train(self) -> list[Tensor]:
        model = blocks.plain_copy(self.model)
        priors = self.find_priors(model)
        _install(model, alphas := [prior.clone().requires_grad_() for prior in priors])
        optimizer = Descent(optimizer="adam").over(alphas)
        batches = blocks.SourceBatches(self.source, model, self.post_batch_size, shuffle=True)
        steps = self.post_epochs * len(batches)
        for step, (images, labels) in enumerate(blocks.track(batches.first(steps), steps, "Training TTN")):
            blocks.set_rate(optimizer, self.post_lr * (1 + math.cos(math.pi * step / steps)) / 2)
            straying = (torch.cat(alphas) - torch.cat(priors)).square().sum()
            images = blocks.colour_shift(images)
            logits = model(blocks.warp(images) if labels.dim() == 1 else images)  # a pixel must stay on its label
            blocks.descend(optimizer, F.cross_entropy(logits, labels) + self.prior_weight * straying)
            for alpha in alphas:
                alpha.detach().clamp_(0, 1)
        return [alpha.detach() for alpha in alphas]

    def find_priors(self, model: nn.Module) -> list[Tensor]:
        """A channel leans on the test batch as far as a shift in colour turns its parameters' gradients around."""
        batches = blocks.SourceBatches(self.source, model, min(32, self.post_batch_size), limit=self.prior_samples)
        agreement: Any = 0
        for images, labels in batches:
            clean, shifted = (_gradient_signs(model, x, labels) for x in (images, blocks.colour_shift(images)))
            agreement = agreement + (clean * shifted).sum(1).mean(0) / batches.count
        return list(
            (1 - agreement).clamp(0, 1).square().split([layer.num_features for layer in blocks.batch_norms(model)])
        )


def _install(model: nn.Module, alphas: list[Tensor]) -> None:
    for layer, alpha in zip(blocks.batch_norms(model), alphas, strict=True):
        blocks.set_normaliser(layer, partial(_normalise, alpha))


def _normalise(alpha: Tensor, x: Tensor, layer: BatchNorm) -> Tensor:
    batch = blocks.channel_moments(x, gradient=True)
    return blocks.normalise(x, layer, blocks.mix_moments(batch, blocks.running_moments(layer), alpha))


def _gradient_signs(model: nn.Module, images: Tensor, labels: Tensor) -> Tensor:
    """[2, images, channels of all layers]: the sign of each image's own gradient for each scale and shift."""
    layers = blocks.batch_norms(model)
    # One nudge per image, so that a single backward pass keeps their gradients apart.
    nudges = {layer: images.new_zeros(2, len(images), layer.num_features, requires_grad=True) for layer in layers}

    def nudged(x: Tensor, layer: BatchNorm) -> Tensor:
        scale, shift = nudges[layer].view(2, *x.shape[:2], *[1] * (x.dim() - 2))
        return (
            blocks.by_running(x, layer)
            + scale * F.batch_norm(x, layer.running_mean, layer.running_var, eps=layer.eps)
            + shift
        )

    loss = F.cross_entropy(blocks.set_normaliser(model, nudged)(images), labels, reduction="sum")
    return torch.cat(torch.autograd.grad(loss, list(nudges.values()), materialize_grads=True), 2).sign()
