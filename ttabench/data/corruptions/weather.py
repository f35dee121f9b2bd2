import numpy as np
from numpy.random import Generator

from ttabench.data.corruptions.filters import magnify, smear, to_bytes


def snow(
    x: np.ndarray,
    random: Generator,
    mean: float,
    deviation: float,
    flake_size: float,
    threshold: float,
    radius: int,
    sigma: float,
    kept: float,
) -> np.ndarray:
    flakes = magnify(random.normal(mean, deviation, (*x.shape[:2], 1)), flake_size)
    flakes = smear(to_bytes(flakes * (flakes >= threshold)), radius, sigma, random.uniform(-135, -45))
    luma = np.average(x, -1, weights=(0.299, 0.587, 0.114), keepdims=True)
    return kept * x + (1 - kept) * np.maximum(x, 1.5 * luma + 0.5) + flakes + flakes[::-1, ::-1]


def fog(x: np.ndarray, random: Generator, density: float, decay: float) -> np.ndarray:
    side, brightest = len(x), x.max()
    clouds = _plasma(random, 1 << (side - 1).bit_length(), decay)[:side, :side, None]
    return (x + density * clouds) * brightest / (brightest + density)


def _plasma(random: Generator, side: int, decay: float) -> np.ndarray:
    """A diamond-square height map in [0, 1] that wraps around. Each round doubles the grid."""
    corners, roughness = np.zeros((1, 1)), 100.0
    while len(corners) < side:
        jitter = random.uniform(-(roughness**2), roughness**2, (3, *corners.shape))
        across, down = corners + np.roll(corners, -1, 1), corners + np.roll(corners, -1, 0)
        centres = (across + np.roll(across, -1, 0)) / 4 + jitter[0]
        grid = np.empty((2 * len(corners),) * 2)
        grid[::2, ::2], grid[1::2, 1::2] = corners, centres
        grid[::2, 1::2] = (across + centres + np.roll(centres, 1, 0)) / 4 + jitter[1]
        grid[1::2, ::2] = (down + centres + np.roll(centres, 1, 1)) / 4 + jitter[2]
        corners, roughness = grid, roughness / decay
    return (corners - corners.min()) / np.ptp(corners)


def brightness(x: np.ndarray, _: Generator, amount: float) -> np.ndarray:
    """Raise the HSV value. With hue and saturation fixed, that scales the three channels alike."""
    value = np.maximum.reduce(list(np.moveaxis(x, -1, 0)))[..., None]
    return np.divide(x, value, out=np.ones_like(x), where=value > 0) * np.minimum(value + amount, 1)
