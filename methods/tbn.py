"""Nado et al., "Evaluating Prediction-Time Batch Normalization for Robustness under Covariate Shift", 2020."""

from torch import nn

from ttabench.blocks import require_batch_norms, use_batch_statistics

from .source import Source


class TBN(Source):
    """Test-time batch norm: normalise each batch with its own statistics."""

    role = "normaliser"
    stateless = static = True
    standing = "checked against a peer's code"

    def __init__(self, model: nn.Module) -> None:
        require_batch_norms(model, with_statistics=False)
        super().__init__(use_batch_statistics(model))
