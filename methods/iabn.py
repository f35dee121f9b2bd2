"""Gong et al., "NOTE: Robust Continual Test-time Adaptation Against Temporal Correlation", NeurIPS 2022."""

from dataclasses import KW_ONLY, dataclass

from torch import Tensor, nn

from ttabench import blocks
from ttabench.blocks import BatchNorm, NonNegative

from .source import Source


@dataclass(eq=False)
class IABN(Source):
    """Instance-aware batch norm: leave the source's statistics only where an image's own differ beyond chance."""

    model: nn.Module
    _: KW_ONLY
    iabn_k: NonNegative = 4.0

    role = "normaliser"
    stateless = static = True
    standing = "checked against the authors' code"
    caveat = "The published figures of IABN and NOTE use source models that were trained with IABN layers."

    def __post_init__(self) -> None:
        blocks.require_batch_norms(self.model)
        blocks.set_normaliser(self.model, self.normalise)

    def normalise(self, x: Tensor, layer: BatchNorm, reference: Tensor | None = None) -> Tensor:
        reference = blocks.running_moments(layer) if reference is None else reference
        moments = blocks.shrink_moments(
            blocks.image_moments(x), reference[:, None], x[0, 0].numel(), self.iabn_k, layer.eps
        )
        return blocks.normalise(x, layer, moments)
