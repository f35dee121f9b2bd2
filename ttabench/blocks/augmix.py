"""AugMix (Hendrycks et al., ICLR 2020), at the strength that MEMO uses."""

import math

import torch
import torchvision.transforms.v2.functional as T
from torch import Tensor
from torchvision.transforms import v2

from ttabench.blocks.draws import pick, uniform

_BILINEAR = v2.InterpolationMode.BILINEAR


def augmix(image: Tensor) -> Tensor:
    """A random crop of one image, mixed with three short chains of 8-bit operations on it."""
    size = list(image.shape[-2:])
    crop = v2.RandomCrop(size, padding=4) if max(size) <= 32 else v2.RandomResizedCrop(size)
    with torch.device("cpu"):  # where torchvision draws its numbers
        base = v2.RandomHorizontalFlip()(crop((image * 255).round().to(torch.uint8)))
    weights = [-math.log(1 - uniform()) for _ in range(3)]  # normalised, these are Dirichlet(1, 1, 1)
    mixture = torch.zeros_like(image)
    for weight in weights:
        chain = base
        for _ in range(pick([1, 2, 3])):
            chain = _operation(chain)
        mixture += weight / sum(weights) * chain
    return (torch.lerp(mixture, base.to(image), uniform()) / 255).clamp(0, 1)


def _operation(image: Tensor) -> Tensor:
    level, sign = uniform(0.1, 1), pick([-1, 1])
    shear, shift = math.degrees(math.atan(sign * 0.03 * level)), sign * int(level * image.shape[-1] / 30)

    def affine(
        angle: float = 0, translate: tuple = (0, 0), shear: tuple = (0, 0), center: tuple | None = None
    ) -> Tensor:
        return T.affine(image, angle, list(translate), 1, list(shear), _BILINEAR, center=center and list(center))

    operations = [
        lambda: T.autocontrast(image),
        lambda: T.equalize(image),
        lambda: T.posterize(image, 4),
        lambda: T.solarize(image, 256 - int(25.6 * level)),
        lambda: affine(angle=sign * int(3 * level)),
        lambda: affine(shear=(shear, 0), center=(0, 0)),
        lambda: affine(shear=(0, shear), center=(0, 0)),
        lambda: affine(translate=(shift, 0)),
        lambda: affine(translate=(0, shift)),
    ]
    return pick(operations)()
