"""Keeping a convolutional network's activations channels-last, as oneDNN and cuDNN compute them.

A method sees nothing of it: its images, the weights and the outputs keep the usual layout, on which `view` works.
"""

import copy
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn

from ttabench.blocks.features import trial_images
from ttabench.blocks.normalisers import normaliser_of
from ttabench.hooks import harness_hook, is_altered

_TRUSTED = ("torch.", "torchvision.", "timm.", "ttabench.")
# On less than this many images and pixels, rearranging the weights for each call costs more than the layout saves.
_IMAGES, _PIXELS = 8, 2**19


def prefer_channels_last(model: nn.Module) -> None:
    layers = list(model.modules())
    convolutions = [layer for layer in layers if isinstance(layer, nn.Conv2d)]
    if len(convolutions) < 2 or not (convolutions[0].weight.is_cuda or torch.backends.mkldnn.is_available()):
        return
    own_kinds = {type(layer) for layer in layers if not _is_trusted(type(layer))}
    if not own_kinds or _bears_it(model):
        vars(model)["_ttabench_tried"] = own_kinds
        model.register_forward_pre_hook(_lay_out)
        model.register_forward_hook(_lay_back)


def _is_trusted(code: Any) -> bool:
    return getattr(getattr(code, "func", code), "__module__", "").startswith(_TRUSTED)


@torch.no_grad()
def _bears_it(model: nn.Module) -> bool:
    twin = copy.deepcopy(model)
    for images in trial_images(model):
        with suppress(RuntimeError, AssertionError, ValueError):
            twin(images.contiguous(memory_format=torch.channels_last))
            return True
    return False


@harness_hook
def _lay_out(model: nn.Module, inputs: tuple) -> tuple | None:
    images = inputs[0] if len(inputs) == 1 else None
    if (
        not isinstance(images, Tensor)
        or images.dim() != 4
        or (len(images) < _IMAGES and images[:, 0].numel() < _PIXELS)
    ):
        return None
    tried = vars(model)["_ttabench_tried"]
    for layer in model.modules():
        is_known = type(layer) in tried or _is_trusted(type(layer))
        if not is_known or is_altered(layer) or not _is_trusted(normaliser_of(layer) or nn.Module):
            return None
    return (images.contiguous(memory_format=torch.channels_last),)


@harness_hook
def _lay_back(model: nn.Module, inputs: tuple, output: Any) -> Any:
    return output.contiguous() if isinstance(output, Tensor) else None
