"""Yuan, Xie and Li, "Robust Test-Time Adaptation in Dynamic Scenarios", CVPR 2023."""

import bisect
import math
from collections import Counter
from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from ttabench import blocks
from ttabench.blocks import BatchNorm, Count, Descent, Fraction, NonNegative


@dataclass(eq=False)
class _Item:
    image: Tensor
    label: int
    uncertainty: float  # as a share of the largest possible
    arrival: int


@dataclass(eq=False)
class RoTTA:
    """A mean teacher with slowly moving statistics, trained on a bank of fresh, confident and balanced images."""

    model: nn.Module
    _: KW_ONLY
    descent: Descent = Descent(optimizer="adam", lr=1e-3, nesterov=False)
    bank_size: Count = 64
    update_every: Count = 64
    teacher_momentum: Fraction = 0.999
    bn_momentum: Fraction = 0.05
    lambda_t: NonNegative = 1.0
    lambda_u: NonNegative = 1.0
    augmentation: Literal["cotta", "flip"] = "cotta"

    role = "complete"
    standing = "checked against the authors' code"
    check_options = {"bank_size": 6, "update_every": 5}

    def __post_init__(self) -> None:
        blocks.require_batch_norms(self.model)
        self.teacher = blocks.MeanTeacher(self.model, self.teacher_momentum)
        blocks.set_normaliser(self.model, self.normalise_and_track)
        self.optimizer = self.descent.over(blocks.train_only(self.model, blocks.batch_norm_parameters(self.model)))
        self.bank: list[_Item] = []  # by class, then by arrival
        self.clock = 0

    def __call__(self, images: Tensor) -> Tensor:
        logits = self.teacher(images)
        classes = logits.shape[1]
        uncertainties = (blocks.soft_entropy(logits) / math.log(classes)).tolist()
        for image, label, uncertainty in zip(images, logits.argmax(1).tolist(), uncertainties, strict=True):
            self.offer(_Item(image.clone(), label, uncertainty, self.clock), classes)
            self.clock += 1
            if self.clock % self.update_every == 0:
                self.update()
        return logits

    def offer(self, new: _Item, classes: int) -> None:
        counts = Counter(item.label for item in self.bank)
        has_share = counts[new.label] >= self.bank_size / classes
        if has_share or len(self.bank) >= self.bank_size:
            most = max(counts.values())
            rivals = [
                item for item in self.bank if (item.label == new.label if has_share else counts[item.label] == most)
            ]
            worst = max(reversed(rivals), key=self.score)
            if self.score(worst) <= self.score(new):
                return
            self.bank.remove(worst)
        bisect.insort(self.bank, new, key=lambda item: item.label)

    def score(self, item: _Item) -> float:
        return self.lambda_t * self.staleness(item) + self.lambda_u * item.uncertainty

    def staleness(self, item: _Item) -> float:
        return 1 / (1 + math.exp((item.arrival - self.clock) / self.bank_size))

    @torch.enable_grad()
    def update(self) -> None:
        images = torch.stack([item.image for item in self.bank])
        targets = blocks.set_normaliser(self.teacher.model, self.normalise_and_track)(images)
        blocks.set_normaliser(self.teacher.model, blocks.by_running)
        losses = blocks.cross_entropy(targets, self.model(blocks.augment(self.augmentation, images)))
        freshness = blocks.tensor_for(self.model, np.array([1 - self.staleness(item) for item in self.bank]))
        blocks.descend(self.optimizer, (freshness * losses).mean())
        self.teacher.follow()

    def normalise_and_track(self, x: Tensor, layer: BatchNorm) -> Tensor:
        moments = blocks.running_moments(layer).lerp(blocks.channel_moments(x, gradient=True), self.bn_momentum)
        blocks.store_moments(layer, moments)
        return blocks.normalise(x, layer, moments)
