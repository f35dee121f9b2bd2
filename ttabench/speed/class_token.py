"""Where a timm ViT's output comes from its class token, the other tokens need not go through the last MLP."""

from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

from torch import Tensor, nn

from ttabench.blocks.tokens import find_vit
from ttabench.errors import Unsupported
from ttabench.hooks import harness_hook, is_altered

_SPARING: ContextVar[Any] = ContextVar("sparing", default=None)  # the last block, in a whole pass


def spare_patch_tokens(model: nn.Module) -> None:
    """`forward_features`, and any pass that a hook watches, still give every token."""
    with suppress(Unsupported):
        vit = find_vit(model)
        last = vit.blocks[-1]
        if (type(last).__module__, type(last).__name__) == (type(vit).__module__, "Block"):
            vit.register_forward_pre_hook(_begin)
            vit.register_forward_hook(_end, always_call=True)
            vars(last)["forward"] = partial(_forward, last)


@harness_hook
def _begin(vit: Any, inputs: tuple) -> None:
    last = vit.blocks[-1]
    if getattr(last.forward, "func", None) is not _forward:  # a method has put in a block of its own
        return
    after_attention = (vit.blocks, last, last.ls1, last.norm2, *last.mlp.modules(), last.ls2, vit.norm)
    if vit.global_pool == "token" and not any(map(is_altered, after_attention)):
        _SPARING.set(last)


@harness_hook
def _end(vit: Any, inputs: tuple, output: Any) -> None:
    _SPARING.set(None)


def _forward(block: Any, tokens: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    if _SPARING.get() is not block or args or kwargs or block.training:
        return type(block).forward(block, tokens, *args, **kwargs)
    token = tokens[:, :1] + block.ls1(block.attn(block.norm1(tokens))[:, :1])
    return token + block.ls2(block.mlp(block.norm2(token)))
