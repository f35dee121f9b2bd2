"""Liu et al., "ViDA: Homeostatic Visual Domain Adapter for Continual Test Time Adaptation", ICLR 2024."""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ttabench import blocks
from ttabench.blocks import Count, Descent, Fraction, NonNegative, Seed


class _Adapted(nn.Module):
    """A linear layer with a low-rank and a high-rank branch, named as in the authors' checkpoints."""

    def __init__(self, linear: nn.Linear, ranks: tuple[int, int], random: np.random.RandomState) -> None:
        super().__init__()
        self.linear_vida, self.scales = linear, (1.0, 1.0)
        for suffix, rank in zip(("", "2"), ranks, strict=True):
            down = random.standard_normal([rank, linear.in_features]) / rank**2
            for name, weight in (("down", down), ("up", np.zeros([linear.out_features, rank]))):
                self.add_module(f"vida_{name}{suffix}", nn.ParameterDict({"weight": blocks.tensor_for(linear, weight)}))

    def branches(self) -> list[Tensor]:
        return [value for name, value in self.named_parameters() if name.startswith("vida_")]

    def forward(self, x: Tensor) -> Tensor:
        low_down, low_up, high_down, high_up = self.branches()
        up = torch.cat([self.scales[0] * low_up, self.scales[1] * high_up], 1)
        return self.linear_vida(x) + F.linear(F.linear(x, torch.cat([low_down, high_down])), up)


@dataclass(eq=False)
class ViDA:
    """A mean teacher with low- and high-rank adapters in a ViT's attention, weighted by uncertainty."""

    model: nn.Module
    _: KW_ONLY
    descent: Descent = Descent(lr=5e-7)
    steps: Count = 1
    adapter_lr: NonNegative = 2e-7
    loss: Literal["symmetric", "ce"] = "symmetric"
    uncertainty_threshold: NonNegative = 0.2
    teacher_momentum: Fraction = 0.999
    adapter_teacher_momentum: Fraction = 0.8
    rank_low: Count = 1
    rank_high: Count = 128
    scale_high_rank: bool = False
    num_augmentations: Annotated[int, blocks.at_least(2)] = 10
    augmentation: Literal["cotta", "roll"] = "cotta"
    restore_prob: Fraction = 0.0
    checkpoint: Path | None = None
    init_seed: Seed | None = None

    role = "complete"
    standing = "checked against the authors' code"
    caveat = "Without its checkpoint option, ViDA's adapters start untrained; its published figures used trained ones."
    check_options = {"num_augmentations": 2}
    presets = {
        "cifar": {
            "optimizer": "adam",
            "lr": 1e-4,
            "adapter_lr": 1e-5,
            "adapter_teacher_momentum": 0.999,
            "uncertainty_threshold": 0.05,
            "loss": "ce",
            "restore_prob": 0.1,
        },
        "cifar100": {"lr": 3e-4, "adapter_lr": 1e-6},
    }

    def __post_init__(self) -> None:
        random = blocks.initial_random(self.init_seed)
        for block in blocks.find_vit(self.model).blocks:
            for name in ("qkv", "proj"):
                setattr(block.attn, name, _Adapted(getattr(block.attn, name), (self.rank_low, self.rank_high), random))
        if self.checkpoint:
            blocks.load_weights(self.model, blocks.read_weights(self.checkpoint), self.checkpoint)
        self.teacher = blocks.frozen_copy(self.model.requires_grad_())
        self.initial = blocks.Snapshot(self.model.parameters())
        self.students, self.teachers = _adapters_and_rest(self.model), _adapters_and_rest(self.teacher)
        self.optimizer = self.descent.over(
            [{"params": self.students[0], "lr": self.adapter_lr}, {"params": self.students[1]}]
        )

    @blocks.repeat_steps
    def __call__(self, images: Tensor) -> Tensor:
        views = (blocks.augment(self.augmentation, images, 1 + view) for view in range(self.num_augmentations))
        uncertainty = 0.1 * torch.stack([self.teacher(view) for view in views]).var(0).mean().item()
        low = 1 - uncertainty if uncertainty >= self.uncertainty_threshold else 1 + uncertainty
        for layer in (*self.model.modules(), *self.teacher.modules()):
            if isinstance(layer, _Adapted):
                layer.scales = (low, 2 - low if self.scale_high_rank else 1.0)
        targets = self.teacher(images)
        blocks.descend(self.optimizer, blocks.TEACHER_LOSSES[self.loss](targets, self.model(images)).mean())
        blocks.blend(self.teachers[0], self.students[0], self.adapter_teacher_momentum)
        blocks.blend(self.teachers[1], self.students[1], self.teacher_momentum)
        self.initial.restore_randomly(self.restore_prob)
        return targets


def _adapters_and_rest(model: nn.Module) -> tuple[list[Tensor], list[Tensor]]:
    named = list(model.named_parameters())
    return [value for name, value in named if ".vida_" in name], [
        value for name, value in named if ".vida_" not in name
    ]
