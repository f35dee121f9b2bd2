"""Han, Na and Hwang, "Ranked Entropy Minimization for Continual Test-Time Adaptation", ICML 2025."""

from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Annotated

import torch
from torch import Tensor, nn

from ttabench import blocks
from ttabench.blocks import Descent, Fraction, NonNegative

from .tent import Tent


@dataclass(eq=False, kw_only=True)
class REM(Tent):
    """Drop the patches that a ViT attends to most, keeping its predictions alike and their entropies ranked."""

    descent: Descent = Descent(optimizer="adam", lr=1e-3)
    mask_step: Fraction = 0.1
    num_levels: Annotated[int, blocks.at_least(2)] = 3
    rank_weight: NonNegative = 1.0
    rank_margin: float = 0.0

    standing = "checked against the authors' code"
    presets = {}

    def __post_init__(self) -> None:
        self.vit = blocks.find_vit(self.model, class_token=True)
        if self.patches_kept(self.vit.patch_embed.num_patches, self.num_levels - 1) < 1:
            raise blocks.InputError(f"mask_step={self.mask_step} keeps no patch at level {self.num_levels}.")
        super().__post_init__()

    @blocks.repeat_steps
    def __call__(self, images: Tensor) -> Tensor:
        with blocks.recording(self.vit.blocks[-1].attn.qkv) as qkv:
            levels = [self.model(images)]
        least_attended = blocks.class_attention(self.vit, qkv[0]).argsort(1)[..., None]
        for level in range(1, self.num_levels):
            kept = least_attended[:, : self.patches_kept(least_attended.shape[1], level)]
            with blocks.changing_patches(self.vit, partial(torch.take_along_dim, indices=kept, dim=1)):
                levels.append(self.model(images))
        blocks.descend(self.optimizer, torch.stack([self.pair_loss(*pair) for pair in combinations(levels, 2)]).sum())
        return levels[0]

    def trainable(self) -> list[nn.Parameter]:
        return blocks.norm_parameters(self.model, lower=True)

    def patches_kept(self, patches: int, level: int) -> int:
        return int(patches * (1 - level * self.mask_step))

    def pair_loss(self, fuller: Tensor, masked: Tensor) -> Tensor:
        disorder = (
            blocks.entropy(fuller) - blocks.entropy(masked.detach()) + blocks.entropy_limit(fuller, self.rank_margin)
        )
        return (blocks.cross_entropy(fuller.detach(), masked) + self.rank_weight * disorder.relu()).mean()
