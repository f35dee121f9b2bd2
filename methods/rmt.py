"""Döbler, Marsden and Yang, "Robust Mean Teacher for Continual and Gradual Test-Time Adaptation", CVPR 2023."""

from dataclasses import dataclass
from typing import Any

import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.data import Dataset

from ttabench import blocks
from ttabench.blocks import Fraction, NonNegative, Whole

from .santa import SANTA


@dataclass(eq=False, kw_only=True)
class RMT(SANTA):
    """A mean teacher with a symmetric loss, contrast to source prototypes, a warm-up and source replay."""

    source: Dataset
    teacher_momentum: Fraction = 0.999
    replay_weight: NonNegative = 1.0
    warmup_samples: Whole = 50_000

    standing = "checked against the authors' code"
    check_options = quick_setup = {"warmup_samples": 8}

    @blocks.repeat_steps
    def __call__(self, images: Tensor) -> Tensor:
        targets, both_logits, contrast = self.look(images)
        loss = sum(blocks.symmetric_cross_entropy(targets, logits).mean() for logits in both_logits) / 2 + contrast
        if self.replay_weight:
            clean, labels = self.batches[self.replayed]
            self.replayed += 1
            loss = loss + self.replay_weight * F.cross_entropy(self.model(clean), labels)
        blocks.descend(self.optimizer, loss)
        self.teacher.follow()
        return both_logits[0] + targets

    def trainable(self) -> list[nn.Parameter]:
        return blocks.layer_parameters(self.model)

    def set_up(self, batch_size: int) -> None:
        super().set_up(batch_size)
        self.teacher.momentum = self.teacher_momentum
        self.batches = blocks.SourceBatches(self.source, self.model, batch_size, shuffle=self.shuffle_source)
        self.replayed = self.warmup_samples // batch_size
        if self.replayed:
            settings = [self.descent, self.teacher_momentum, self.replayed, batch_size, self.shuffle_source]
            states = blocks.cached_setup(self.warm_up, self.model, self.source, settings)
            for owner, state in zip(self.stateful(), states, strict=True):
                owner.load_state_dict(state)

    def warm_up(self) -> list[dict[str, Any]]:
        steps = self.replayed
        for step, (images, _) in enumerate(blocks.track(self.batches.first(steps), steps, "Warming up RMT"), 1):
            blocks.set_rate(self.optimizer, self.descent.lr * (step / steps))
            blocks.descend(
                self.optimizer, blocks.symmetric_cross_entropy(self.teacher(images), self.model(images)).mean()
            )
            self.teacher.follow()
        return [owner.state_dict() for owner in self.stateful()]

    def stateful(self) -> list[Any]:
        return [self.model, self.teacher.model, self.optimizer]
