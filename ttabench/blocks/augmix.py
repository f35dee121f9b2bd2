"""AugMix (Hendrycks et al., ICLR 2020), at the strength that MEMO uses. As in the original, Pillow does the work."""

import math

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor
from torchvision.transforms import v2

from ttabench.blocks.draws import pick, uniform

_BILINEAR = Image.Resampling.BILINEAR


def augmix(images: Tensor) -> Tensor:
    """For each image, a random crop that is mixed with three short chains of 8-bit operations on it."""
    size = list(images.shape[-2:])
    crop = v2.RandomCrop(size, padding=4) if max(size) <= 32 else v2.RandomResizedCrop(size)
    layers, weights = [], []
    for pixels in (images * 255).round().to(torch.uint8).movedim(1, -1).numpy(force=True):
        with torch.device("cpu"):  # where torchvision draws its numbers
            base = crop(Image.fromarray(pixels))
        base = ImageOps.mirror(base) if uniform() < 0.5 else base
        layers.append([np.asarray(picture) for picture in (base, _chain(base), _chain(base), _chain(base))])
        kept, shares = uniform(), [-math.log(1 - uniform()) for _ in range(3)]  # normalised, Dirichlet(1, 1, 1)
        weights.append([kept, *((1 - kept) * share / sum(shares) for share in shares)])
    stack, mix = (torch.from_numpy(np.array(each)).to(images.device, non_blocking=True) for each in (layers, weights))
    mixed = (stack * (mix.to(images) / 255)[..., None, None, None]).sum(1)
    return mixed.movedim(-1, 1).clamp(0, 1).contiguous()


def _chain(image: Image.Image) -> Image.Image:
    for _ in range(pick([1, 2, 3])):
        image = _operation(image)
    return image


def _operation(image: Image.Image) -> Image.Image:
    level, sign = uniform(0.1, 1), pick([-1, 1])
    shear, shift = sign * 0.03 * level, sign * int(level * image.width / 30)

    def affine(*matrix: float) -> Image.Image:
        return image.transform(image.size, Image.Transform.AFFINE, matrix, _BILINEAR)

    operations = [
        lambda: ImageOps.autocontrast(image),
        lambda: ImageOps.equalize(image),
        lambda: ImageOps.posterize(image, 4),
        lambda: ImageOps.solarize(image, 256 - int(25.6 * level)),
        lambda: image.rotate(sign * int(3 * level), _BILINEAR),
        lambda: affine(1, shear, 0, 0, 1, 0),
        lambda: affine(1, 0, 0, shear, 1, 0),
        lambda: affine(1, 0, shift, 0, 1, 0),
        lambda: affine(1, 0, 0, 0, 1, shift),
    ]
    return pick(operations)()
