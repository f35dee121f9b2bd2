"""The baseline of Table S11 in the supplement of Kang et al., "MemBN", ECCV 2024."""

from dataclasses import KW_ONLY, dataclass

from torch import Tensor, nn

from ttabench import blocks
from ttabench.blocks import BatchNorm, Fraction

from .source import Source


@dataclass(eq=False)
class OnlineMLE(Source):
    """Normalise with the statistics of all test values so far, never forgetting any."""

    model: nn.Module
    _: KW_ONLY
    source_weight: Fraction = 0.0

    role = "normaliser"
    standing = "partly reconstructed (whether it mixes with the source); no reference output"
    caveat = "Online MLE is reconstructed from its description in MemBN's supplement."

    def __post_init__(self) -> None:
        self.seen = {
            layer: (0, blocks.running_moments(layer).double()) for layer in blocks.require_batch_norms(self.model)
        }
        blocks.set_normaliser(self.model, self.normalise)

    def normalise(self, x: Tensor, layer: BatchNorm) -> Tensor:
        (count, pooled), source = self.seen[layer], blocks.running_moments(layer)
        if count == 0 or not blocks.is_read_only():
            values = x.numel() // x.shape[1]
            pooled = blocks.mix_moments(blocks.channel_moments(x).double(), pooled, values / (count + values))
            if not blocks.is_read_only():
                self.seen[layer] = count + values, pooled
        return blocks.normalise(x, layer, blocks.mix_moments(source, pooled.to(source), self.source_weight))
