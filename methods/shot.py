"""Liang, Hu and Feng, "Do We Really Need to Access the Source Data?", ICML 2020, in the online form of TTAB."""

from dataclasses import dataclass

from torch import Tensor, nn

from ttabench import blocks
from ttabench.blocks import Descent, Fraction, NonNegative

from .tent import Tent


@dataclass(eq=False, kw_only=True)
class SHOT(Tent):
    """Train the encoder for predictions that are certain, diverse, and true to the confident ones."""

    descent: Descent = Descent(lr=1e-3)
    confidence_threshold: Fraction = 0.9
    pseudo_label_weight: NonNegative = 0.3

    standing = "checked against a peer's code"
    presets = {}

    def trainable(self) -> list[nn.Parameter]:
        return blocks.layer_parameters(blocks.split(self.model)[0])

    def objective(self, logits: Tensor) -> Tensor:
        log_confidences = logits.log_softmax(1).max(1).values
        sure = log_confidences.exp() > self.confidence_threshold
        pseudo_labels = -(sure * log_confidences).sum() / sure.sum().clamp(min=1)
        return (
            blocks.entropy(logits).mean()
            + blocks.batch_certainty(logits, 1e-5)
            + self.pseudo_label_weight * pseudo_labels
        )
