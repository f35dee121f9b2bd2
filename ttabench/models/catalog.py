"""The built-in models: each public function here is one. `checkpoint_file` is what `--checkpoint` gave."""

from pathlib import Path

from torch import nn

from ttabench.models import cifar, digits
from ttabench.models.checkpoints import from_drive, load_weights, read_weights
from ttabench.models.normalised import Normalised


def digits_cnn(checkpoint_file: Path | None = None) -> nn.Module:
    """The demo's five-layer BatchNorm network, trained on 3,000 clean digits."""
    return _loaded(digits.digits_network(), checkpoint_file or digits.WEIGHTS, mean=0, std=1)


def vit_b16(checkpoint_file: Path | None = None) -> nn.Module:
    """ViT-B/16 for ImageNet, as in the AWS and SAR papers (timm's augreg_in21k_ft_in1k)."""
    return _timm("vit_base_patch16_224.augreg_in21k_ft_in1k", checkpoint_file)


def vit_b16_dino(checkpoint_file: Path | None = None) -> nn.Module:
    """Self-supervised ViT-B/16 (DINO). Its prototype head needs --source."""
    return _timm("vit_base_patch16_224.dino", checkpoint_file)


def resnet50(checkpoint_file: Path | None = None) -> nn.Module:
    """ResNet-50 for ImageNet, with torchvision's first weights."""
    return _timm("resnet50.tv_in1k", checkpoint_file)


def wrn28(checkpoint_file: Path | None = None) -> nn.Module:
    """WideResNet-28-10 for CIFAR-10 (RobustBench's Standard)."""
    path = checkpoint_file or from_drive("1t98aEuzeTL8P7Kpd5DIrCoCL21BNZUhC")
    return _loaded(cifar.wide_resnet(28, 10, classes=10), path, mean=0, std=1)


def resnext29(checkpoint_file: Path | None = None) -> nn.Module:
    """ResNeXt-29 for CIFAR-100, trained with AugMix (RobustBench's Hendrycks2020AugMix_ResNeXt)."""
    path = checkpoint_file or from_drive("1ocnHbvDdOBLvgNr6K7vEYL08hUdkD1Rv")
    return _loaded(cifar.resnext(classes=100), path, mean=0.5, std=0.5)


def _timm(name: str, checkpoint_file: Path | None) -> nn.Module:
    from ttabench.models.hub import timm_model  # importing timm takes seconds

    return timm_model(name, checkpoint_file)


def _loaded(network: nn.Module, path: Path, mean: float, std: float) -> nn.Module:
    # Some RobustBench files carry their input normalisation as `mu` and `sigma`.
    weights = {key: value for key, value in read_weights(path).items() if key.split(".")[-1] not in ("mu", "sigma")}
    load_weights(network, weights, path)
    return Normalised(network, [mean] * 3, [std] * 3, size=32)
