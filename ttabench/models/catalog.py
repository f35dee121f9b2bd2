"""The built-in models: each public function here is one. timm and torchvision take seconds to import, so only the
models that need them do."""

from functools import partial
from typing import Any, Literal

from ttabench.models import cifar, digits
from ttabench.models.blueprint import HALVES, IMAGENET, RAW, Blueprint, Network, Statistics
from ttabench.models.checkpoints import Weights, without
from ttabench.models.published import Published

_DRIVE, _DRIVE_FOLDER = "https://drive.google.com/uc?id=", "https://drive.google.com/drive/folders/"
_DINO = "vit_base_patch16_224.dino"


def digits_cnn() -> Blueprint:
    """The demo's five-layer BatchNorm network, trained on 3,000 clean digits."""
    return Network(digits.digits_network, digits.WEIGHTS, RAW, 32)


def vit_b16() -> Blueprint:
    """ViT-B/16 for ImageNet, as in the AWS and SAR papers (timm's augreg_in21k_ft_in1k)."""
    return _timm("vit_base_patch16_224.augreg_in21k_ft_in1k", pin="87878855336a095f")


def vit_b16_cifar10() -> Blueprint:
    """ViT-B/16 for CIFAR-10 at 384 pixels (ViDA's weights)."""
    return _vida(10, "1pAoz4Wwos74DjWPQ5d-6ntyjQkmp9FPE")


def vit_b16_cifar100() -> Blueprint:
    """ViT-B/16 for CIFAR-100 at 384 pixels (ViDA's weights)."""
    return _vida(100, "1yRekkpkIdwX_LFsOh4Ba9ndaECnY-UC-")


def vit_b16_dino() -> Blueprint:
    """Self-supervised ViT-B/16 (DINO). Its prototype head needs source data."""
    return _timm(_DINO, pin="f5833cc5b8fac201")


def vit_b16_moco() -> Blueprint:
    """Self-supervised ViT-B/16 (MoCo v3; CC BY-NC 4.0). Its prototype head needs source data."""
    url = "https://dl.fbaipublicfiles.com/moco-v3/vit-b-300ep/vit-b-300ep.pth.tar"
    return _timm(_DINO, published=Published("vit_b16_moco", url))


def vit_b16_ibot() -> Blueprint:
    """Self-supervised ViT-B/16 (iBOT). Its prototype head needs source data."""
    url = "https://lf3-nlp-opensource.bytetos.com/obj/nlp-opensource/archive/2022/ibot/vitb_16/checkpoint_teacher.pth"
    return _timm(_DINO, published=Published("vit_b16_ibot", url))


def resnet50() -> Blueprint:
    """ResNet-50 for ImageNet, with torchvision's first weights."""
    return _timm("resnet50.tv_in1k", pin="e3fbbde3eff15896")


def resnet50_gn() -> Blueprint:
    """ResNet-50 with GroupNorm for ImageNet, as in the SAR paper (timm's a1h_in1k)."""
    return _timm("resnet50_gn.a1h_in1k")


def wide_resnet101() -> Blueprint:
    """WideResNet-101-2 for ImageNet, with torchvision's first weights."""
    return _timm("wide_resnet101_2.tv_in1k")


def efficientnet_b4() -> Blueprint:
    """EfficientNet-B4 for ImageNet at 320 pixels (timm's ra2_in1k)."""
    return _timm("efficientnet_b4.ra2_in1k", pin="efcb770114b10c44")


def wrn28() -> Blueprint:
    """WideResNet-28-10 for CIFAR-10 (RobustBench's Standard)."""
    return _robustbench("wrn28", "1t98aEuzeTL8P7Kpd5DIrCoCL21BNZUhC", partial(cifar.wide_resnet, 28, 10, 10), RAW)


def wrn40_2_cifar10() -> Blueprint:
    """WideResNet-40-2 for CIFAR-10, trained with AugMix (RobustBench's Hendrycks2020AugMix_WRN)."""
    return _robustbench("wrn40_2_cifar10", "1wy7gSRsUZzCzj8QhmTbcnwmES_2kkNph", partial(cifar.wide_resnet, 40, 2, 10))


def wrn40_2_cifar100() -> Blueprint:
    """WideResNet-40-2 for CIFAR-100, trained with AugMix (RobustBench's Hendrycks2020AugMix_WRN)."""
    return _robustbench("wrn40_2_cifar100", "1XpFFdCdU9LcDtcyNfo6_BV1RZHKKkBVE", partial(cifar.wide_resnet, 40, 2, 100))


def resnext29() -> Blueprint:
    """ResNeXt-29 for CIFAR-100, trained with AugMix (RobustBench's Hendrycks2020AugMix_ResNeXt)."""
    return _robustbench("resnext29", "1ocnHbvDdOBLvgNr6K7vEYL08hUdkD1Rv", partial(cifar.resnext, 100))


def resnext29_cifar10() -> Blueprint:
    """ResNeXt-29 for CIFAR-10, trained with AugMix (RobustBench's Hendrycks2020AugMix_ResNeXt)."""
    return _robustbench("resnext29_cifar10", "1uGP3nZbL3LC160kOsxwkkt6tDd4qbZT1", partial(cifar.resnext, 10))


def resnet18_cifar10(*, training_seed: Literal[0, 1, 2] = 0, iabn: bool = False) -> Blueprint:
    """ResNet-18 for CIFAR-10 (NOTE's weights)."""
    statistics = (0.4914, 0.4822, 0.4465), (0.2471, 0.2435, 0.2616)
    return _note(10, "1YsyHY3rFCaWWDTOVh-RuI1I2bJ5i9Yey", statistics, training_seed, iabn)


def resnet18_cifar100(*, training_seed: Literal[0, 1, 2] = 0, iabn: bool = False) -> Blueprint:
    """ResNet-18 for CIFAR-100 (NOTE's weights)."""
    statistics = (0.5071, 0.4865, 0.4409), (0.2673, 0.2564, 0.2762)
    return _note(100, "10JVqrgnTlG9Mbj7ogNww2MZZHHlFyzB8", statistics, training_seed, iabn)


def resnet18_pacs(*, held_out: Literal["art_painting", "cartoon", "photo", "sketch"]) -> Blueprint:
    """ResNet-18 trained on all of PACS but model.held_out (DomainAdaptor's weights, downloaded by hand)."""
    from ttabench.models.resnets import pacs_network, with_bias

    url, file = _DRIVE_FOLDER + "1Ne7FiEVv45JHJqELZ1F_0c5cknwyal40", f"resnet18_PACS/{held_out}0/models/model_best.pt"
    return Network(pacs_network, Published(f"resnet18_pacs_{held_out}", url, file), IMAGENET, 224, with_bias)


def resnet50_domainnet(*, trained_on: Literal["real", "clipart", "painting", "sketch"] = "real") -> Blueprint:
    """ResNet-50 trained on one domain of DomainNet-126 (AdaContrast's weights, downloaded by hand)."""
    from ttabench.models.resnets import domainnet_network, with_plain_head

    url, file = _DRIVE_FOLDER + "1OOSzrl6kzxIlEhNAK168dPXJcHwJ1A2X", f"best_{trained_on}_2020.pth"
    weights = Published(f"resnet50_domainnet_{trained_on}", url, file)
    return Network(domainnet_network, weights, IMAGENET, 224, with_plain_head)


def deeplabv3plus_resnet50() -> Blueprint:
    """DeepLabV3+ for Cityscapes' 19 classes (RobustNet's baseline, downloaded by hand)."""
    from ttabench.models.deeplab import DeepLabV3Plus

    url, file = _DRIVE_FOLDER + "19i1G-gcJ3BV_VxO0ZG9YMJ4Btyj8c6dM", "the ResNet-50 baseline trained on Cityscapes"
    weights = Published("deeplabv3plus_resnet50", url, file)
    return Network(
        partial(DeepLabV3Plus, 19), weights, IMAGENET, None, lambda found: without(found, "dsn", "criterion")
    )


def _timm(name: str, **details: Any) -> Blueprint:
    from ttabench.models.hub import Timm

    return Timm(name, **details)


def _vida(classes: int, file_id: str) -> Blueprint:
    weights = Published(f"vit_b16_cifar{classes}", _DRIVE + file_id)
    return _timm("vit_base_patch16_384", published=weights, statistics=RAW, classes=classes)


def _robustbench(name: str, file_id: str, build: Any, statistics: Statistics = HALVES) -> Blueprint:
    # Some of the files carry their input normalisation as `mu` and `sigma`.
    return Network(
        build, Published(name, _DRIVE + file_id), statistics, 32, lambda found: without(found, "mu", "sigma")
    )


def _note(classes: int, file_id: str, statistics: Statistics, seed: int, iabn: bool) -> Blueprint:
    member = rf"cifar{classes}/Src/.*_{seed}{'_iabn_k4' * iabn}/cp/cp_last\.pth\.tar$"
    weights = Published(f"resnet18_cifar{classes}", _DRIVE + file_id, member=member)

    def tidy(found: Weights) -> Weights:  # IABN keeps the BatchNorm that it replaces as `_bn`
        return {key.replace("._bn.", "."): value for key, value in found.items()}

    return Network(partial(cifar.resnet18, classes), weights, statistics, 32, tidy)
