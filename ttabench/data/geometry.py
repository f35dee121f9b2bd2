"""Bringing images to a model's size."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from ttabench.errors import InputError
from ttabench.options import Count


@dataclass(frozen=True)
class Geometry:
    """Resize the short side, bilinearly, then crop the centre. Sizes round as in torchvision."""

    resize: Count | None = None
    crop: Count | None = None

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        height, width = self._resized(*pixels.shape[:2])
        if (height, width) != pixels.shape[:2]:
            pixels = np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR))
        crop_height, crop_width = self.shape(height, width)
        top, left = round((height - crop_height) / 2), round((width - crop_width) / 2)
        return pixels[top : top + crop_height, left : left + crop_width]

    def __str__(self) -> str:
        steps = [f"resized to {self.resize}"] * bool(self.resize) + [f"centre-cropped to {self.crop}"] * bool(self.crop)
        return " and ".join(steps) or "as stored"

    def shape(self, height: int, width: int) -> tuple[int, int]:
        """What an image of this shape comes out as."""
        height, width = self._resized(height, width)
        if self.crop and self.crop > min(height, width):
            raise InputError(f"An image of {width}×{height} cannot be cropped to {self.crop}. Set images.resize too.")
        return (self.crop, self.crop) if self.crop else (height, width)

    def for_shapes(self, shapes: set[tuple[int, ...]]) -> "Geometry":
        """Without the steps that change none of these images, so that a caption states only what happens."""
        resizes = any(self._resized(*shape) != shape for shape in shapes)
        crops = any(self.shape(*shape) != self._resized(*shape) for shape in shapes)
        return Geometry(self.resize if resizes else None, self.crop if crops else None)

    def _resized(self, height: int, width: int) -> tuple[int, int]:
        short = min(height, width)
        return (self.resize * height // short, self.resize * width // short) if self.resize else (height, width)
