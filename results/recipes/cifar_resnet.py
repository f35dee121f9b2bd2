"""He et al.'s ResNet-20 for CIFAR-10, with the layer names of Yerlan Idelbayev's checkpoint."""

from collections import OrderedDict

import torch.nn.functional as F
from torch import Tensor, nn

from ttabench.models import Normalised


class _Unit(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, outputs // inputs, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        self.padding = (outputs - inputs) // 2

    def forward(self, x: Tensor) -> Tensor:
        shortcut = F.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, self.padding, self.padding)) if self.padding else x
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + shortcut).relu()


def resnet20() -> nn.Module:
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        conv1=nn.Conv2d(3, 16, 3, 1, 1, bias=False), bn1=nn.BatchNorm2d(16), relu=nn.ReLU()
    )
    for stage, (inputs, width) in enumerate([(16, 16), (16, 32), (32, 64)], 1):
        layers[f"layer{stage}"] = nn.Sequential(_Unit(inputs, width), _Unit(width, width), _Unit(width, width))
    layers.update(pool=nn.AdaptiveAvgPool2d(1), flatten=nn.Flatten(), linear=nn.Linear(64, 10))
    return Normalised(nn.Sequential(layers), (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
