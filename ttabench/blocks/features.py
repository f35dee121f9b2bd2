"""Splitting any classifier into its encoder and its head."""

import copy
from collections.abc import Iterator
from contextlib import suppress

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ttabench.blocks.views import replaced
from ttabench.errors import Unsupported

_USUAL_SIDES = (32, 224, 28, 64, 96, 128, 256, 299, 384)


class PrototypeHead(nn.Module):
    """Logits are the scaled cosines between the features and one prototype per class."""

    def __init__(self, prototypes: Tensor, scale: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(prototypes)
        self.scale = scale

    def forward(self, features: Tensor) -> Tensor:
        return self.scale * F.normalize(features) @ F.normalize(self.weight).T

    def extra_repr(self) -> str:
        return f"classes={len(self.weight)}, scale={self.scale}"


Head = nn.Linear | PrototypeHead


def count_classes(head: Head) -> int:
    return len(head.weight)


def split(model: nn.Module) -> tuple[nn.Module, Head]:
    """`encoder, head`, with `head(encoder(x)) == model(x)`. They share the model's layers, which stays whole."""
    head = find_head(model)
    if head is None:
        raise Unsupported("it needs a model whose output comes straight from a linear or prototype head.")
    return replaced(model, head, nn.Identity().train(head.training)), head


def find_head(model: nn.Module) -> Head | None:
    """The layer whose output is the model's. A headless ViT has none, whatever its last linear layer."""
    last = last_stage(model)
    if isinstance(last, Head):
        return last
    if hasattr(last, "get_classifier"):  # timm's API
        head = last.get_classifier()  # type: ignore[operator]
        return head if isinstance(head, Head) else None
    return _watch_for_head(model)


def last_stage(model: nn.Module) -> nn.Module:
    """The module that ends a (nested) Sequential, such as the network behind an input normalisation."""
    while isinstance(model, nn.Sequential) and type(model).forward is nn.Sequential.forward and len(model):
        model = model[-1]
    return model


def remember_image_size(model: nn.Module, images: Tensor) -> None:
    """Note a size that the model accepts, so that `split` need not try the usual ones."""
    vars(model)["_ttabench_size"] = tuple(images.shape[-2:])


def trial_images(model: nn.Module) -> Iterator[Tensor]:
    """Two random images at the model's size or, if that is unknown, at each usual one."""
    known = vars(model).get("_ttabench_size")
    for size in [known] if known else [(side, side) for side in _USUAL_SIDES]:
        yield torch.rand(2, 3, *size, generator=torch.Generator().manual_seed(0)).to(next(model.parameters()))


@torch.no_grad()
def _watch_for_head(model: nn.Module) -> Head | None:
    outputs: list[tuple[Head, Tensor]] = []
    layers = [layer for layer in model.modules() if isinstance(layer, Head)]
    if not layers:
        return None
    # A copy, because a pass may change a model: running statistics, or a normaliser's memory.
    twin = copy.deepcopy(model).eval()
    for layer, copied in zip(layers, (layer for layer in twin.modules() if isinstance(layer, Head)), strict=True):
        copied.register_forward_hook(lambda _, __, output, layer=layer: outputs.append((layer, output.clone())))
    for images in trial_images(model):
        outputs.clear()
        with suppress(RuntimeError, AssertionError, ValueError):
            logits = twin(images)
            return next((layer for layer, output in outputs if torch.equal(output, logits)), None)
    raise Unsupported(
        "the model's head could not be found, as it takes images of no usual size. "
        "Write the model as nn.Sequential(encoder, head)."
    )
