import numpy as np
from numpy.random import Generator


def gaussian(x: np.ndarray, random: Generator, deviation: float) -> np.ndarray:
    return x + random.normal(0, deviation, x.shape)


def shot(x: np.ndarray, random: Generator, photons: float) -> np.ndarray:
    return random.poisson(x * photons) / photons


def impulse(x: np.ndarray, random: Generator, share: float) -> np.ndarray:
    draws = random.random(x.shape)
    return np.where(draws < share, draws < share / 2, x)


def speckle(x: np.ndarray, random: Generator, deviation: float) -> np.ndarray:
    return x + x * random.normal(0, deviation, x.shape)
