"""Liu et al., "Continual-MAE: Adaptive Distribution Masked Autoencoders for Continual Test-Time Adaptation", CVPR
2024.
"""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ttabench import blocks
from ttabench.blocks import Count, Descent, Fraction, NonNegative, Seed


@dataclass(eq=False)
class ContinualMAE:
    """Mask a ViT's least certain patches, keep its prediction, and reconstruct their HOG features."""

    model: nn.Module
    _: KW_ONLY
    descent: Descent = Descent(optimizer="adam", lr=1e-5)
    steps: Count = 1
    mask_ratio: Fraction = 0.5
    num_augmentations: Annotated[int, blocks.at_least(2)] = 10
    augmentation: Literal["cotta", "roll"] = "cotta"
    hog_weight: NonNegative = 0.5
    hog_bins: Count = 9
    hog_cell: Count = 8
    restore_prob: Fraction = 0.01
    init_seed: Seed | None = None

    role = "complete"
    standing = "checked against the authors' code"
    caveat = "Continual-MAE's defaults were released for CIFAR-10-C only, and are unverified elsewhere."
    check_options = {"num_augmentations": 2}

    def __post_init__(self) -> None:
        self.vit = blocks.find_vit(self.model)
        self.patch, width = self.vit.patch_embed.patch_size[0], self.vit.embed_dim
        if self.hog_weight and self.patch % self.hog_cell:
            raise blocks.Unsupported(f"hog_cell={self.hog_cell} must divide the ViT's patch side of {self.patch}.")
        if int(self.vit.patch_embed.num_patches * self.mask_ratio) < 1:
            raise blocks.InputError(f"mask_ratio={self.mask_ratio} masks no patch.")
        outputs = 3 * self.hog_bins * (self.patch // self.hog_cell) ** 2
        decoder = 0.02 * blocks.initial_random(self.init_seed).standard_normal([outputs, width])
        self.mask_token, *self.decoder = (
            blocks.tensor_for(self.model, values).requires_grad_()
            for values in (np.zeros(width), decoder, np.zeros(outputs))
        )
        self.initial = blocks.Snapshot(blocks.train_only(self.model, blocks.layer_parameters(self.model)))
        self.optimizer = self.descent.over([*self.initial.parameters, self.mask_token, *self.decoder])

    @blocks.repeat_steps
    def __call__(self, images: Tensor) -> Tensor:
        with torch.no_grad():
            masked, targets = self.least_certain(images), self.model(images)

        def mask(patches: Tensor) -> Tensor:
            return torch.where(masked.view(*patches.shape[:-1], 1), self.mask_token, patches)

        with blocks.changing(self.vit.patch_embed, mask):
            logits, tokens = self.logits_and_patches(images)
        loss = blocks.cross_entropy(targets, logits).mean()
        if self.hog_weight:
            errors = (F.linear(tokens, *self.decoder) - self.hog(images)).square().mean(-1)
            loss = loss + self.hog_weight * (errors * masked).sum() / masked.sum()
        blocks.descend(self.optimizer, loss)
        self.initial.restore_randomly(self.restore_prob)
        return targets

    def logits_and_patches(self, images: Tensor) -> tuple[Tensor, Tensor]:
        with blocks.recording(self.vit.norm) as tokens:
            return self.model(images), tokens[0][:, self.vit.num_prefix_tokens :]

    def least_certain(self, images: Tensor) -> Tensor:
        """A mask [B, patches] of the positions whose mean activation varies most over the views."""
        views = (blocks.augment(self.augmentation, images, 1 + view) for view in range(self.num_augmentations))
        scores = torch.stack([self.logits_and_patches(view)[1].mean(2) for view in views]).var(0)
        chosen = scores.topk(int(scores.shape[1] * self.mask_ratio)).indices
        return torch.zeros_like(scores, dtype=torch.bool).scatter(1, chosen, True)

    def hog(self, images: Tensor) -> Tensor:
        """Histograms of oriented gradients, [B, patches, channels · bins · cells]."""
        padded = F.pad(images, [1] * 4, "reflect")
        across, down = padded[..., :-2] - padded[..., 2:], padded[..., :-2, :] - padded[..., 2:, :]
        gx = across[..., :-2, :] + 2 * across[..., 1:-1, :] + across[..., 2:, :]
        gy = down[..., :-2] + 2 * down[..., 1:-1] + down[..., 2:]
        gx, gy = (g.masked_fill(g.abs() < 1e-4, 0) for g in (gx, gy))  # or rounding would pick the bin
        bins = (torch.atan2(gx, gy) / math.pi * self.hog_bins).floor().long() % self.hog_bins
        lengths = torch.hypot(gx, gy)
        cells = torch.stack([F.avg_pool2d(lengths * (bins == bin_), self.hog_cell) for bin_ in range(self.hog_bins)], 2)
        cells = F.normalize(cells * self.hog_cell**2, dim=2).flatten(1, 2)
        return F.unfold(cells, (side := self.patch // self.hog_cell), stride=side).mT
