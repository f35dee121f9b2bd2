"""The CIFAR networks that timm lacks. Their layers are named as in the published checkpoints."""

from collections import OrderedDict

from torch import Tensor, nn


def _conv(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, groups=groups, bias=False)


def _pooling() -> nn.Module:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())


def _projection(inputs: int, outputs: int, stride: int) -> nn.Module:
    return nn.Sequential(*([_conv(inputs, outputs, 1, stride), nn.BatchNorm2d(outputs)] if inputs != outputs else []))


class _WideUnit(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.bn1, self.conv1 = nn.BatchNorm2d(inputs), _conv(inputs, outputs, 3, stride)
        self.bn2, self.conv2 = nn.BatchNorm2d(outputs), _conv(outputs, outputs, 3)
        self.convShortcut = _conv(inputs, outputs, 1, stride) if inputs != outputs else None

    def forward(self, x: Tensor) -> Tensor:
        active = self.bn1(x).relu()
        shortcut = x if self.convShortcut is None else self.convShortcut(active)
        return self.conv2(self.bn2(self.conv1(active)).relu()) + shortcut


def wide_resnet(depth: int, widen: int, classes: int) -> nn.Sequential:
    """Zagoruyko and Komodakis, "Wide Residual Networks", 2016."""
    layers: OrderedDict[str, nn.Module] = OrderedDict(conv1=_conv(3, 16, 3))
    inputs = 16
    for stage, stride in enumerate((1, 2, 2)):
        width = 16 * widen * 2**stage
        units = [_WideUnit(inputs, width, stride), *(_WideUnit(width, width, 1) for _ in range((depth - 4) // 6 - 1))]
        layers[f"block{stage + 1}"] = nn.Sequential(OrderedDict(layer=nn.Sequential(*units)))
        inputs = width
    layers.update(bn1=nn.BatchNorm2d(inputs), relu=nn.ReLU(), pool=_pooling(), fc=nn.Linear(inputs, classes))
    return nn.Sequential(layers)


class _NextUnit(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        inner = outputs // 2
        self.conv_reduce, self.bn_reduce = _conv(inputs, inner, 1), nn.BatchNorm2d(inner)
        self.conv_conv, self.bn = _conv(inner, inner, 3, stride, groups=4), nn.BatchNorm2d(inner)
        self.conv_expand, self.bn_expand = _conv(inner, outputs, 1), nn.BatchNorm2d(outputs)
        self.downsample = _projection(inputs, outputs, stride)

    def forward(self, x: Tensor) -> Tensor:
        inner = self.bn(self.conv_conv(self.bn_reduce(self.conv_reduce(x)).relu())).relu()
        return (self.bn_expand(self.conv_expand(inner)) + self.downsample(x)).relu()


def resnext(classes: int) -> nn.Sequential:
    """ResNeXt-29, 4×32d: Xie et al., "Aggregated Residual Transformations for Deep Neural Networks", 2017."""
    layers: OrderedDict[str, nn.Module] = OrderedDict(
        conv_1_3x3=_conv(3, 64, 3), bn_1=nn.BatchNorm2d(64), relu=nn.ReLU()
    )
    for stage, (inputs, width, stride) in enumerate([(64, 256, 1), (256, 512, 2), (512, 1024, 2)], 1):
        units = [_NextUnit(inputs, width, stride), _NextUnit(width, width, 1), _NextUnit(width, width, 1)]
        layers[f"stage_{stage}"] = nn.Sequential(*units)
    layers.update(pool=_pooling(), classifier=nn.Linear(1024, classes))
    return nn.Sequential(layers)


class _BasicUnit(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = _conv(inputs, outputs, 3, stride), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = _conv(outputs, outputs, 3), nn.BatchNorm2d(outputs)
        self.shortcut = _projection(inputs, outputs, stride)

    def forward(self, x: Tensor) -> Tensor:
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + self.shortcut(x)).relu()


def resnet18(classes: int) -> nn.Sequential:
    """He et al., "Deep Residual Learning for Image Recognition", 2016, with a stem for 32 pixels."""
    layers: OrderedDict[str, nn.Module] = OrderedDict(conv1=_conv(3, 64, 3), bn1=nn.BatchNorm2d(64), relu=nn.ReLU())
    for stage, (inputs, width, stride) in enumerate([(64, 64, 1), (64, 128, 2), (128, 256, 2), (256, 512, 2)], 1):
        layers[f"layer{stage}"] = nn.Sequential(_BasicUnit(inputs, width, stride), _BasicUnit(width, width, 1))
    layers.update(pool=_pooling(), fc=nn.Linear(512, classes))
    return nn.Sequential(layers)
