"""Wang et al., "Continual Test-Time Domain Adaptation", CVPR 2022."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from ttabench import blocks
from ttabench.blocks import CIFAR_ADAM, Count, Descent, Fraction


@dataclass(eq=False)
class AveragedTeaching:
    """What CoTTA and PETAL share: a mean teacher that averages over augmentations when the source model is unsure."""

    model: nn.Module
    _: KW_ONLY
    descent: Descent = Descent(lr=0.01)
    steps: Count = 1
    loss: Literal["symmetric", "ce"] = "symmetric"
    teacher_momentum: Fraction = 0.999
    confidence_threshold: float = 0.1
    num_augmentations: Count = 32
    augmentation: Literal["cotta", "flip"] = "cotta"
    augment_space: Literal["pixel", "normalized"] = "pixel"
    train_head: bool = True

    role = "complete"
    check_options = {"num_augmentations": 2, "confidence_threshold": 2}
    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "cifar": {"confidence_threshold": 0.92},
        "cifar100": {"confidence_threshold": 0.72},
        "cifar cnn": CIFAR_ADAM,
        "vit": {"lr": "1e-4 per 64"},
        "prototype": {"train_head": False, "confidence_threshold": 0.3391},  # the thresholds are DINO's
        "prototype cifar": {"confidence_threshold": 0.4077},
        "prototype cifar100": {"confidence_threshold": 0.13},
    }

    def __post_init__(self) -> None:
        self.normalisation = blocks.find_normalisation(self.model)
        if self.augment_space == "normalized" and self.normalisation is None:
            raise blocks.Unsupported("augment_space=normalized needs a model that is wrapped in Normalised.")
        self.anchor = blocks.frozen_copy(blocks.use_batch_statistics(self.model))
        self.teacher = blocks.MeanTeacher(self.model, self.teacher_momentum)
        trained = blocks.layer_parameters(self.model if self.train_head else blocks.split(self.model)[0])
        self.initial = blocks.Snapshot(blocks.train_only(self.model, trained))
        self.optimizer = self.descent.over(trained)

    def predict(self, images: Tensor) -> Tensor:
        return self.teacher(images)

    def targets(self, images: Tensor) -> Tensor:
        if not self.is_unsure(images):
            return self.teacher(images)
        return torch.stack([self.teacher(self.view(images)) for _ in range(self.num_augmentations)]).mean(0)

    def is_unsure(self, images: Tensor) -> bool:
        if not 0 < self.confidence_threshold <= 1:
            return self.confidence_threshold > 1
        return bool(blocks.reused(self.anchor, images).softmax(1).amax(1).mean() < self.confidence_threshold)

    def view(self, images: Tensor) -> Tensor:
        if self.augment_space == "pixel":
            return blocks.augment(self.augmentation, images)
        assert self.normalisation is not None
        augmented = blocks.augment(self.augmentation, self.normalisation(images))
        return augmented * self.normalisation.std + self.normalisation.mean

    def imitation(self, targets: Tensor, images: Tensor) -> Tensor:
        return blocks.TEACHER_LOSSES[self.loss](targets, self.model(images)).mean()


@dataclass(eq=False, kw_only=True)
class CoTTA(AveragedTeaching):
    """A mean teacher with averaged augmentations, and weights that return to the source at random."""

    restore_prob: Fraction = 0.001

    standing = "checked against the authors' code"
    presets = AveragedTeaching.presets | {
        "cifar": AveragedTeaching.presets["cifar"] | {"loss": "ce", "restore_prob": 0.01}
    }

    @blocks.repeat_steps
    def __call__(self, images: Tensor) -> Tensor:
        targets = self.targets(images)
        blocks.descend(self.optimizer, self.imitation(targets, images))
        self.teacher.follow()
        self.initial.restore_randomly(self.restore_prob)
        return targets
