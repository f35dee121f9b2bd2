import io

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import fft, ndimage

from ttabench.data.corruptions.filters import to_bytes


def contrast(x: np.ndarray, _: Generator, factor: float) -> np.ndarray:
    means = x.mean(0).mean(0)
    return (x - means) * factor + means


def saturate(x: np.ndarray, _: Generator, factor: float, shift: float) -> np.ndarray:
    """Change the HSV saturation, which sets how far the channels lie below the brightest. Grey has the hue of red."""
    value, lowest = (pick.reduce(list(np.moveaxis(x, -1, 0)))[..., None] for pick in (np.maximum, np.minimum))
    spread = value - lowest
    hue = np.divide(value - x, spread, out=np.zeros_like(x) + np.array([0, 1, 1]), where=spread > 0)
    return value - hue * np.minimum(spread * factor + value * shift, value)


def elastic(x: np.ndarray, random: Generator, strength: float, sigma: float, jolt: float) -> np.ndarray:
    """A random affine warp, then a smooth random displacement of every pixel."""
    side = len(x)
    grid = np.indices((side, side), dtype=float)
    anchors = side // 2 + side // 3 * np.array([[1, 1], [-1, 1], [-1, -1]])
    moved = anchors + random.uniform(-jolt, jolt, (3, 2))
    by_row, by_column, offset = np.linalg.solve(np.column_stack([moved, np.ones(3)]), anchors)[..., None, None]
    x = _sample(x, by_row * grid[0] + by_column * grid[1] + offset, "mirror")
    return _sample(x, grid + strength * _smoothed(random.uniform(-1, 1, grid.shape), sigma), "reflect")


def _smoothed(fields: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian filter with reflected borders. As a product of cosine transforms, its cost is free of sigma."""
    impulse = np.eye(1, fields.shape[-1])[0]
    gain = fft.dct(ndimage.gaussian_filter(impulse, sigma, truncate=3)) / fft.dct(impulse)
    return fft.idctn(fft.dctn(fields, axes=(1, 2)) * gain * gain[:, None], axes=(1, 2))


def _sample(x: np.ndarray, positions: np.ndarray, border: str) -> np.ndarray:
    return np.dstack(
        [ndimage.map_coordinates(plane, positions, order=1, mode=border) for plane in np.moveaxis(x, -1, 0)]
    )


def pixelate(x: np.ndarray, _: Generator, factor: float) -> np.ndarray:
    image = Image.fromarray(to_bytes(x))
    for side in (int(len(x) * factor), len(x)):
        image = image.resize((side, side), Image.Resampling.BOX)
    return np.asarray(image) / 255


def jpeg(x: np.ndarray, _: Generator, quality: int) -> np.ndarray:
    Image.fromarray(to_bytes(x)).save(encoded := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(encoded)) / 255
