"""Bringing images to a model's size."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from ttabench.errors import InputError
from ttabench.options import Count

if TYPE_CHECKING:
    from torch import Tensor  # the workers that corrupt images use this module, and need no torch


@dataclass(frozen=True)
class Geometry:
    """Resize the short side, bilinearly, then crop the centre. Sizes round as in torchvision."""

    resize: Count | None = None
    crop: Count | None = None
    squash: bool = False  # resize both sides, to a square
    upsample: Count | None = None  # last, to this side, as a tensor on the device

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        height, width = self._resized(*pixels.shape[:2])
        if (height, width) != pixels.shape[:2]:
            pixels = np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR))
        crop_height, crop_width = self.shape(height, width)
        top, left = round((height - crop_height) / 2), round((width - crop_width) / 2)
        return pixels[top : top + crop_height, left : left + crop_width]

    def finish(self, pixels: Tensor) -> Tensor:
        """From a batch of what `__call__` gives, uint8 [B, height, width, 3], to float [B, 3, H, W] in [0, 1]."""
        from torch.nn.functional import interpolate

        images = pixels.movedim(-1, -3).contiguous().div(255)
        return interpolate(images, self.upsample, mode="bilinear") if self.upsample else images

    def __str__(self) -> str:
        steps = {
            f"{'squashed' if self.squash else 'resized'} to {self.resize}": self.resize,
            f"centre-cropped to {self.crop}": self.crop,
            f"upsampled to {self.upsample}": self.upsample,
        }
        return " and ".join(filter(steps.get, steps)) or "as stored"

    def shape(self, height: int, width: int) -> tuple[int, int]:
        """What `__call__` makes of an image of this shape."""
        height, width = self._resized(height, width)
        if self.crop and self.crop > min(height, width):
            raise InputError(f"An image of {width}×{height} cannot be cropped to {self.crop}. Set images.resize too.")
        return (self.crop, self.crop) if self.crop else (height, width)

    def for_shapes(self, shapes: set[tuple[int, ...]]) -> Geometry:
        """Without the steps that change none of these images, so that a caption states only what happens."""
        resizes = any(self._resized(*shape) != shape for shape in shapes)
        crops = any(self.shape(*shape) != self._resized(*shape) for shape in shapes)
        return replace(self, resize=self.resize if resizes else None, crop=self.crop if crops else None)

    def _resized(self, height: int, width: int) -> tuple[int, int]:
        if not self.resize:
            return height, width
        short = min(height, width)
        return (self.resize,) * 2 if self.squash else (self.resize * height // short, self.resize * width // short)


STANDARD_CROP = Geometry(256, 224)  # of an ImageNet photo
