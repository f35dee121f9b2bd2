import numpy as np
from numpy.random import Generator
from scipy import fft, ndimage

from ttabench.data.corruptions.filters import magnify, smear, to_bytes


def defocus(x: np.ndarray, _: Generator, radius: float, sigma: float) -> np.ndarray:
    reach = max(8, int(radius))
    disc = np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) <= radius
    kernel = ndimage.gaussian_filter(disc / disc.sum(), sigma, mode="mirror", radius=2 if radius > 8 else 1)
    padded = np.pad(np.moveaxis(x, -1, 0), [(0, 0), (reach, reach), (reach, reach)], mode="reflect")
    shape = [fft.next_fast_len(padded.shape[-1], real=True)] * 2
    blurred = fft.irfft2(fft.rfft2(padded, shape) * fft.rfft2(kernel, shape), shape)
    inside = slice(2 * reach, 2 * reach + len(x))
    return np.moveaxis(blurred[:, inside, inside], 0, -1)


def gaussian(x: np.ndarray, _: Generator, sigma: float) -> np.ndarray:
    return ndimage.gaussian_filter(x, sigma, mode="nearest", axes=(0, 1))


def glass(x: np.ndarray, random: Generator, sigma: float, reach: int, passes: int) -> np.ndarray:
    side = len(x)
    pixels = to_bytes(gaussian(x, random, sigma)).reshape(side * side, -1)
    inner = np.arange(side * side).reshape(side, side)[reach + 1 : side - reach + 1, reach + 1 : side - reach + 1]
    for _ in range(passes):
        down, right = random.integers(-reach, reach, (2, *inner.shape))
        neighbour = np.arange(side * side)
        neighbour[inner] += down * side + right
        pixels = pixels[_overwritten_backwards(neighbour)]
    return gaussian(pixels.reshape(x.shape) / 255, random, sigma)


def _overwritten_backwards(neighbour: np.ndarray) -> np.ndarray:
    """Where each value comes from after `for i in reversed(range(n)): a[i] = a[neighbour[i]]`, without that loop."""
    # A later neighbour has been overwritten already, so follow the chain until it points backwards.
    end = np.maximum(neighbour, np.arange(len(neighbour)))
    while not np.array_equal(further := end[end], end):
        end = further
    return neighbour[end]


def motion(x: np.ndarray, random: Generator, radius: int, sigma: float) -> np.ndarray:
    return smear(to_bytes(x), radius, sigma, random.uniform(-45, 45))


def zoom(x: np.ndarray, _: Generator, step: float, count: int) -> np.ndarray:
    factors = np.arange(1, 2, step)[:count]  # as the official ones, whose last bit decides how some sizes round
    return sum((magnify(x, factor) for factor in factors), x) / (count + 1)
