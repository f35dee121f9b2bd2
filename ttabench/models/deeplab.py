"""DeepLabV3+ (Chen et al., 2018) on ResNet-50 at output stride 16. Its layers are named as in RobustNet's files."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.models import resnet50


def _unit(inputs: int, outputs: int, kernel: int = 1, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, padding=dilation * (kernel // 2), dilation=dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def enlarged(x: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(x, like.shape[-2:], mode="bilinear", align_corners=True)


class _Pyramid(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.ModuleList([_unit(2048, 256), *(_unit(2048, 256, 3, rate) for rate in (6, 12, 18))])
        self.img_conv = _unit(2048, 256)

    def forward(self, x: Tensor) -> Tensor:
        whole = self.img_conv(x.mean((2, 3), keepdim=True)).expand(-1, -1, *x.shape[-2:])
        return torch.cat([whole, *(branch(x) for branch in self.features)], 1)


class DeepLabV3Plus(nn.Module):
    """Returns logits [images, classes, height, width]."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        trunk = resnet50(replace_stride_with_dilation=[False, False, True])
        first = trunk.layer4[0].conv2
        first.dilation = first.padding = (2, 2)  # torchvision dilates only the later two
        self.layer0 = nn.Sequential(trunk.conv1, trunk.bn1, trunk.relu, trunk.maxpool)
        self.layer1, self.layer2, self.layer3, self.layer4 = trunk.layer1, trunk.layer2, trunk.layer3, trunk.layer4
        self.aspp = _Pyramid()
        self.bot_fine, self.bot_aspp = _unit(256, 48), _unit(1280, 256)
        self.final1 = nn.Sequential(*_unit(304, 256, 3), *_unit(256, 256, 3))
        self.final2 = nn.Sequential(nn.Conv2d(256, classes, 1))

    def forward(self, images: Tensor) -> Tensor:
        fine = self.layer1(self.layer0(images))
        coarse = self.bot_aspp(self.aspp(self.layer4(self.layer3(self.layer2(fine)))))
        joined = torch.cat([self.bot_fine(fine), enlarged(coarse, fine)], 1)
        return enlarged(self.final2(self.final1(joined)), images)
