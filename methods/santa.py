"""Chakrabarty, Sreenivas and Biswas, "SANTA: Source Anchoring Network and Target Alignment for Continual Test Time
Adaptation", TMLR 2023.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

from torch import Tensor, nn
from torch.utils.data import Dataset

from ttabench import blocks
from ttabench.blocks import CIFAR_ADAM, Count, Descent, NonNegative, Positive, Seed


@dataclass(eq=False)
class SANTA:
    """Train the norm layers to stay near the source model's predictions, and near its class prototypes."""

    model: nn.Module
    _: KW_ONLY
    source: Dataset
    descent: Descent = Descent(lr=0.01)
    steps: Count = 1
    temperature: Positive = 0.1
    projection_dim: Count = 128
    contrastive_weight: NonNegative = 1.0
    shuffle_source: bool = True
    augmentation: Literal["cotta", "roll"] = "cotta"
    init_seed: Seed | None = None

    role = "complete"
    standing = "checked against a peer's code"
    presets = {"cifar": CIFAR_ADAM}

    def __post_init__(self) -> None:
        self.encoder, self.head = blocks.split(blocks.use_batch_statistics(self.model))
        self.teacher = blocks.MeanTeacher(self.model, momentum=1)  # the anchor
        self.contrast = blocks.PrototypeContrast(
            self.model, self.source, self.projection_dim, self.temperature, self.init_seed
        )
        self.optimizer = self.descent.over(
            [*blocks.train_only(self.model, self.trainable()), *self.contrast.parameters]
        )
        self.is_ready = False

    @blocks.repeat_steps
    def __call__(self, images: Tensor) -> Tensor:
        anchor, both_logits, contrast = self.look(images)
        anchoring = sum(blocks.cross_entropy(logits, anchor).mean() for logits in both_logits) / 2
        blocks.descend(self.optimizer, anchoring + contrast)
        return both_logits[0]

    def look(self, images: Tensor) -> tuple[Tensor, list[Tensor], Tensor]:
        """The teacher's logits, the student's on the images and on one view of them, and the contrastive term."""
        if not self.is_ready:
            self.set_up(batch_size=len(images))
            self.is_ready = True
        features = [self.encoder(images), self.encoder(blocks.augment(self.augmentation, images))]
        return (
            self.teacher(images),
            [self.head(each) for each in features],
            self.contrastive_weight * self.contrast(*features),
        )

    def set_up(self, batch_size: int) -> None:
        self.contrast.find_prototypes(batch_size, self.shuffle_source)

    def trainable(self) -> list[nn.Parameter]:
        return blocks.norm_parameters(self.model)
