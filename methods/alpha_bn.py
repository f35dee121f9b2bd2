"""You, Li and Zhao, "Test-time Batch Statistics Calibration for Covariate Shift", arXiv:2110.04065."""

from dataclasses import KW_ONLY, dataclass

from torch import Tensor, nn

from ttabench import blocks
from ttabench.blocks import BatchNorm, Fraction

from .source import Source


@dataclass(eq=False)
class AlphaBN(Source):
    """Normalise with a fixed mix of the source's statistics and the batch's."""

    model: nn.Module
    _: KW_ONLY
    alpha: Fraction = 0.1  # the batch's share
    cross_term: bool = False

    role = "normaliser"
    static = True
    standing = "checked against a peer's code"

    def __post_init__(self) -> None:
        blocks.require_batch_norms(self.model)
        blocks.set_normaliser(self.model, self.normalise)

    def normalise(self, x: Tensor, layer: BatchNorm) -> Tensor:
        batch, source = blocks.channel_moments(x, unbiased=True), blocks.running_moments(layer)
        return blocks.normalise(x, layer, blocks.mix_moments(batch, source, self.alpha, cross_term=self.cross_term))
