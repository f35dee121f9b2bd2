"""Wang et al., "Tent: Fully Test-Time Adaptation by Entropy Minimization", ICLR 2021."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

from torch import Tensor, nn

from ttabench import blocks
from ttabench.blocks import CIFAR_ADAM, Count, Descent


@dataclass(eq=False)
class Tent:
    """Minimise the entropy of the predictions by training the norm layers."""

    model: nn.Module
    _: KW_ONLY
    descent: Descent = Descent(lr=2.5e-4)
    steps: Count = 1

    segments = static = True
    standing = "checked against the authors' code"
    presets: ClassVar[dict[str, dict[str, Any]]] = {"cifar cnn": CIFAR_ADAM, "vit": {"lr": "1e-4 per 64"}}

    def __post_init__(self) -> None:
        blocks.use_batch_statistics(self.model)
        self.trained = blocks.train_only(self.model, self.trainable())
        self.optimizer = self.descent.over(self.trained)

    @blocks.repeat_steps
    def __call__(self, images: Tensor) -> Tensor:
        logits = self.model(images)
        blocks.descend(self.optimizer, self.objective(logits))
        return logits

    def trainable(self) -> list[nn.Parameter]:
        return blocks.norm_parameters(self.model)

    def objective(self, logits: Tensor) -> Tensor | None:
        return blocks.entropy(logits).mean()
