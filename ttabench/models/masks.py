"""Cutting an ImageNet model's outputs down to a dataset's classes."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ttabench.blocks.features import find_head
from ttabench.blocks.views import replaced


class _Columns(nn.Module):
    kept: Tensor

    def __init__(self, kept: Sequence[int]) -> None:
        super().__init__()
        self.register_buffer("kept", torch.tensor(kept))

    def forward(self, logits: Tensor) -> Tensor:
        return logits[:, self.kept]


def masked(model: nn.Module, kept: Sequence[int]) -> nn.Module:
    """A view of the model with only these outputs. Its head is cut, so that methods which read it see no others."""
    head = find_head(model)
    if head is None:
        return nn.Sequential(model, _Columns(kept)).eval()
    cut = copy.deepcopy(head)
    for name, parameter in head.named_parameters():
        setattr(cut, name, nn.Parameter(parameter[list(kept)]))
    if isinstance(cut, nn.Linear):
        cut.out_features = len(kept)
    return replaced(model, head, cut)
