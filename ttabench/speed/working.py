"""The copy of a model that a method gets."""

import copy

import torch
from torch import nn

from ttabench.speed.class_token import spare_patch_tokens
from ttabench.speed.kernels import choose_kernels
from ttabench.speed.layout import prefer_channels_last


def working_copy(model: nn.Module, device: str | None = None) -> nn.Module:
    """In eval mode, and set up to be quick on the device."""
    model = copy.deepcopy(model).eval().to(device=device and torch.device(device))
    choose_kernels(model)
    prefer_channels_last(model)
    spare_patch_tokens(model)
    return model
