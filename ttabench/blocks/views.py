"""Views of a model that share its layers and leave it whole."""

import copy
import sys
from typing import Any

from torch import Tensor, nn


def replaced(model: nn.Module, layer: nn.Module, by: nn.Module) -> nn.Module:
    """A view of `model` with `by` in place of `layer`. Only the modules on the way down are copied, shallowly."""
    if model is layer:
        return by
    if layer not in model.modules():
        return model
    view = copy.copy(model)
    view._modules = {
        name: None if child is None else replaced(child, layer, by) for name, child in model._modules.items()
    }
    return view


def class_token_only(model: nn.Module) -> nn.Module:
    """Where a timm ViT's output comes from its class token, a view that spares the other tokens the last MLP."""
    vits = sys.modules.get("timm.models.vision_transformer")  # no ViT exists unless timm has been imported
    network: Any = model
    while vits and isinstance(network, nn.Sequential) and type(network).forward is nn.Sequential.forward:
        network = next((child for child in network if isinstance(child, nn.Sequential | vits.VisionTransformer)), None)
    if vits and type(network) is vits.VisionTransformer and network.global_pool == "token":
        last = network.blocks[-1]
        if type(last) is vits.Block:
            return replaced(model, last, _ClassTokenBlock(last))
    return model


class _ClassTokenBlock(nn.Module):
    def __init__(self, block: Any) -> None:
        super().__init__()
        self.block = block

    def forward(self, tokens: Tensor) -> Tensor:
        block = self.block
        token = tokens[:, :1] + block.ls1(block.attn(block.norm1(tokens))[:, :1])
        return token + block.ls2(block.mlp(block.norm2(token)))
