"""The ResNets of PACS and DomainNet-126, and how their authors' files map to them."""

from collections import OrderedDict

import torch
import torch.nn.functional as F
from torch import nn
from torchvision.models import resnet18, resnet50

from ttabench.models.checkpoints import Weights


def pacs_network() -> nn.Module:
    return resnet18(num_classes=7)


def with_bias(weights: Weights) -> Weights:
    """DomainAdaptor's head has none."""
    return {"fc.bias": torch.zeros(7)} | weights


def domainnet_network() -> nn.Module:
    encoder = nn.Sequential(resnet50(num_classes=256), nn.BatchNorm1d(256))
    return nn.Sequential(OrderedDict(encoder=encoder, fc=nn.Linear(256, 126)))


def with_plain_head(weights: Weights) -> Weights:
    """AdaContrast stores each row of its head as a length and a direction."""
    weights = dict(weights)
    if weights.keys() >= {"fc.weight_g", "fc.weight_v"}:
        weights["fc.weight"] = weights.pop("fc.weight_g") * F.normalize(weights.pop("fc.weight_v"))
    return weights
