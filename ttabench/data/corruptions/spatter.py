"""Drops of water or mud on the lens. The steps follow OpenCV's, with which the official sets were made."""

from itertools import product

import numpy as np
from numpy.random import Generator
from scipy import ndimage

_WATER, _MUD = np.array([175, 238, 238]) / 255, np.array([63, 42, 20]) / 255
_EMBOSS = np.array([[-2, -1, 0], [-1, 1, 1], [0, 1, 2]])
_STEPS = {1: 1, 2: 1.4, 5: 2.1969}  # the lengths of a chamfer's steps, by their exact squares
_FARTHEST = 20


def spatter(
    x: np.ndarray, random: Generator, mean: float, spread: float, size: float, floor: float, amount: float, mud: bool
) -> np.ndarray:
    liquid = ndimage.gaussian_filter(random.normal(mean, spread, x.shape[:2]), size, mode="nearest")
    if mud:
        cover = ndimage.gaussian_filter((liquid > floor).astype(float), amount, mode="nearest")[..., None]
        return x + (_MUD - x) * cover * (cover >= 0.8)
    depth = (liquid * (liquid >= floor) * 255).astype(int) % 256  # the official levels wrap around too
    relief = _equalised(_box_blur(_distance_to(_edges(depth))).astype(int))
    relief = _box_blur(ndimage.correlate(relief, _EMBOSS, mode="mirror").clip(0, 255)).round()
    shine = (depth * relief)[..., None]
    return x + _WATER * amount * shine / max(shine.max(), 1)


def _box_blur(values: np.ndarray) -> np.ndarray:
    return ndimage.correlate(values.astype(float), np.ones((3, 3)), mode="mirror") / 9


def _edges(levels: np.ndarray) -> np.ndarray:
    """Canny's: the ridges of the gradient above 50 that are joined to one above 150."""
    down, right = (ndimage.sobel(levels, axis, mode="nearest") for axis in (0, 1))
    slope = abs(down) + abs(right)
    heading = np.round(np.arctan2(down, right) / (np.pi / 4)).astype(int) % 4
    step = np.array([[0, 1, 1, 1], [1, 1, 0, -1]])[:, heading]
    before, after = (np.pad(slope, 1)[*(np.indices(slope.shape) + 1 + sign * step)] for sign in (-1, 1))
    ridges = (slope > before) & (slope > after - (heading % 2 == 0))  # along an axis, the first of two equals wins
    return ndimage.binary_propagation(ridges & (slope > 150), np.ones((3, 3)), ridges & (slope > 50))


def _distance_to(marks: np.ndarray) -> np.ndarray:
    side, distance, before = len(marks), np.where(marks, 0.0, _FARTHEST), np.empty(0)
    while not np.array_equal(distance, before):
        before, padded = distance, np.pad(distance, 2, constant_values=_FARTHEST)
        for top, left in product(range(5), repeat=2):
            if length := _STEPS.get((top - 2) ** 2 + (left - 2) ** 2):
                distance = np.minimum(distance, padded[top : top + side, left : left + side] + length)
    return distance


def _equalised(levels: np.ndarray) -> np.ndarray:
    above_lowest = np.bincount(levels[levels > levels.min()], minlength=_FARTHEST + 1).cumsum()
    return (above_lowest * 255 / max(above_lowest[-1], 1)).round()[levels]
