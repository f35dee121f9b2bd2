"""Reading and changing the tokens of a timm ViT, while the model makes its ordinary pass."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from ttabench.errors import Unsupported


def find_vit(model: nn.Module, *, class_token: bool = False) -> Any:
    """The model's timm VisionTransformer. With `class_token`, its features must be that token."""
    vits = sys.modules.get("timm.models.vision_transformer")  # no ViT exists unless timm has been imported
    vit: Any = next((layer for layer in model.modules() if vits and type(layer) is vits.VisionTransformer), None)
    if vit is None or not all(hasattr(getattr(block, "attn", None), "qkv") for block in vit.blocks):
        raise Unsupported("it needs a ViT in the layout of timm's VisionTransformer.")
    if class_token and (vit.global_pool != "token" or not isinstance(vit.fc_norm, nn.Identity)):
        raise Unsupported("it needs a ViT whose features are its class token.")
    return vit


@contextmanager
def changing(layer: nn.Module, change: Callable[[Tensor], Tensor | None]) -> Iterator[None]:
    """Inside, the layer's output goes through `change`."""
    with layer.register_forward_hook(lambda _, __, output: change(output)):
        yield


@contextmanager
def recording(*layers: nn.Module, part: Any = ...) -> Iterator[list[Tensor]]:
    """A list that gains each of these layers' outputs, or a copy of just `output[part]`."""
    outputs: list[Tensor] = []
    with ExitStack() as stack:
        for layer in layers:
            stack.enter_context(changing(layer, lambda x: outputs.append(x if part is ... else x[part].clone())))
        yield outputs


def changing_patches(vit: Any, change: Callable[[Tensor], Tensor]) -> Any:
    """Inside, `change` may drop or insert patch tokens [B, N, D]. It acts after the position embedding."""
    first = vit.num_prefix_tokens
    return changing(vit.patch_drop, lambda tokens: torch.cat([tokens[:, :first], change(tokens[:, first:])], 1))


@torch.no_grad()
def class_attention(vit: Any, qkv: Tensor) -> Tensor:
    """From the last block's `qkv` output, how much the class token attends to each patch, averaged over heads."""
    attention = vit.blocks[-1].attn
    queries, keys, _ = qkv.unflatten(2, (3, attention.num_heads, -1)).permute(2, 0, 3, 1, 4)
    scores = attention.q_norm(queries[:, :, :1]) @ attention.k_norm(keys).mT * attention.scale
    return scores.softmax(-1).mean(1)[:, 0, vit.num_prefix_tokens :]
