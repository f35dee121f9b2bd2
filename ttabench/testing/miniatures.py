"""Tiny models of each kind, and images for them."""

from collections.abc import Callable, Iterator

import torch
import torch.nn.functional as F
from timm.layers import BatchNormAct2d
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor, nn
from torch.optim.swa_utils import update_bn
from torch.utils.data import TensorDataset

from ttabench.blocks.features import PrototypeHead, find_head
from ttabench.models import Normalised

CLASSES, SIDE, WIDTH = 10, 32, 16


def images(count: int, seed: int, side: int = SIDE) -> Tensor:
    """Smooth blotches of colour: unlike noise, they differ enough for a random network to tell them apart."""
    random = torch.Generator().manual_seed(seed)
    blotches = F.interpolate(torch.rand(count, 3, 3, 3, generator=random), (side, side), mode="bilinear")
    return 0.9 * blotches + 0.1 * torch.rand(blotches.shape, generator=random)


def source_data() -> TensorDataset:
    return TensorDataset(images(2 * CLASSES + 1, seed=0), torch.arange(2 * CLASSES + 1) % CLASSES)


def models() -> Iterator[tuple[str, nn.Module]]:
    for name, build in {
        "BatchNorm network": lambda: _cnn(lambda width: nn.Sequential(nn.BatchNorm2d(width), nn.ReLU())),
        "fused BatchNorm network": lambda: _cnn(lambda width: BatchNormAct2d(width, act_layer=nn.SiLU)),
        "GroupNorm network": lambda: _cnn(lambda width: nn.Sequential(nn.GroupNorm(2, width), nn.ReLU())),
        "ViT": _vit,
        "ViT with a prototype head": lambda: nn.Sequential(_vit(0), PrototypeHead(torch.randn(CLASSES, WIDTH), 40)),
    }.items():
        torch.manual_seed(0)
        yield name, calibrated(build(), images(64, seed=0))


def _cnn(norm: Callable[[int], nn.Module]) -> nn.Module:
    """Its last map is 1×1, where a batch of one leaves BatchNorm a single value."""
    layers = []
    for inputs, outputs, stride in [(3, 8, 4), (8, 8, 2), (8, WIDTH, 4)]:
        layers += [nn.Conv2d(inputs, outputs, stride, stride), norm(outputs)]
    return Normalised(nn.Sequential(*layers, nn.Flatten(), nn.Linear(WIDTH, CLASSES)), [0.5] * 3, [0.25] * 3)


def _vit(classes: int = CLASSES) -> nn.Module:
    network = VisionTransformer(img_size=SIDE, patch_size=8, embed_dim=WIDTH, depth=2, num_heads=2, num_classes=classes)
    for layer in network.modules():
        if isinstance(layer, nn.Linear):
            layer.reset_parameters()  # timm's own start is so small that every image gives the same class token
    return Normalised(network, [0.5] * 3, [0.25] * 3)


@torch.no_grad()
def calibrated(model: nn.Module, batch: Tensor) -> nn.Module:
    """With source statistics, and confident enough for the methods that filter by entropy to learn."""
    update_bn([batch], model.eval())
    head = find_head(model)
    if isinstance(head, nn.Linear) and head.bias is not None:
        logits = model(batch)
        scale = 4 / logits.std(0).clamp(min=1e-6)
        head.bias.sub_(logits.mean(0)).mul_(scale)
        head.weight.mul_(scale[:, None])
    return model
