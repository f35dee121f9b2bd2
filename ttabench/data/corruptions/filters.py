"""Steps that several corruptions share. Images are square float arrays [side, side, channels] in [0, 1]."""

import math
from functools import cache

import numpy as np
from scipy import sparse


def to_bytes(x: np.ndarray) -> np.ndarray:
    """Truncated, as in the official sets. The margin keeps a whole level from falling to the one below."""
    return (x.clip(0, 1) * 255 + 1e-6).astype(np.uint8)


def smear(pixels: np.ndarray, radius: int, sigma: float, degrees: float) -> np.ndarray:
    """ImageMagick's motion blur of a uint8 image: one-sided Gaussian taps along a line."""
    reach, side, angle = 2 * radius, len(pixels), math.radians(degrees)
    weights = np.exp(-(np.arange(reach + 1) ** 2) / (2 * sigma**2))
    padded = np.pad(pixels, [(reach, reach), (reach, reach), (0, 0)], mode="edge").astype(np.float32)
    total = np.zeros(pixels.shape, np.float32)
    for tap, weight in enumerate((weights / weights.sum()).tolist()):
        top, left = (reach + math.ceil(tap * direction(angle) - 0.5) for direction in (math.sin, math.cos))
        total += weight * padded[top : top + side, left : left + side]
    return total.round().astype(float) / 255


def magnify(x: np.ndarray, factor: float) -> np.ndarray:
    """The centre of the image, enlarged bilinearly."""
    side, matrix = len(x), _magnification(len(x), factor)
    for _ in range(2):
        x = (matrix @ x.reshape(side, -1)).reshape(x.shape).swapaxes(0, 1)
    return x


@cache
def _magnification(side: int, factor: float) -> sparse.csr_array:
    """One axis of `scipy.ndimage.zoom` on the central part, as a matrix, which is many times quicker to apply."""
    part = math.ceil(side / factor)
    enlarged = round(part * factor)
    centre = np.arange(side) + (enlarged - side) // 2
    positions = (side - part) // 2 + centre * (part - 1) / (enlarged - 1)
    return sparse.csr_array((1 - abs(positions[:, None] - np.arange(side))).clip(0))
