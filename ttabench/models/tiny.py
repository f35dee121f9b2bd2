"""Untrained stand-ins, with which a suite can be tried in seconds and without its weights."""

from functools import partial
from typing import Any

from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn

from ttabench.models.deeplab import DeepLabV3Plus, enlarged

_WIDTH = 16


def shrunk(network: nn.Module, side: int | None) -> nn.Module:
    """A few layers of the same kind as `network`'s, with the same inputs and outputs."""
    layers = list(network.modules())
    last = [layer for layer in layers if isinstance(layer, nn.Linear | nn.Conv2d)][-1]
    classes = getattr(network, "num_classes", len(last.weight))
    if isinstance(network, DeepLabV3Plus) or side is None:
        return _Segmenter(*_convolutions(nn.BatchNorm2d, 4), nn.Conv2d(_WIDTH, classes, 1))
    for kind, norm in [(nn.BatchNorm2d, nn.BatchNorm2d), (nn.GroupNorm, partial(nn.GroupNorm, 2))]:
        if classes and any(isinstance(layer, kind) for layer in layers):
            head = [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(_WIDTH, classes)]
            return nn.Sequential(*_convolutions(norm, side // 8), *head)
    return VisionTransformer(side, side // 4, num_classes=classes, embed_dim=_WIDTH, depth=2, num_heads=2)


def _convolutions(norm: Any, stride: int) -> list[nn.Module]:
    first = [nn.Conv2d(3, _WIDTH, stride, stride), norm(_WIDTH), nn.ReLU()]
    return [*first, nn.Conv2d(_WIDTH, _WIDTH, 3, 2, padding=1), norm(_WIDTH), nn.ReLU()]


class _Segmenter(nn.Sequential):
    def forward(self, images: Tensor) -> Tensor:
        return enlarged(super().forward(images), images)
