"""Frost. The official sets overlay five photographs, whose rights are unclear, so these panes are drawn."""

import math
from functools import cache
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw
from scipy import ndimage

from ttabench.errors import InputError, blame
from ttabench.seeding import generator

_SIDE = 512
# Each pane's mean colour, and the deviations of its crystals and of its haze.
_PANES = [
    ((0.30, 0.58, 0.65), 0.05, 0.04),
    ((0.79, 0.81, 0.84), 0.08, 0.04),
    ((0.79, 0.81, 0.84), 0.08, 0.04),
    ((0.54, 0.60, 0.65), 0.10, 0.05),
    ((0.44, 0.48, 0.53), 0.14, 0.09),
]


def frost(x: np.ndarray, random: Generator, kept: float, cover: float, scale: float, photos: Path | None) -> np.ndarray:
    panes = read_photos(photos, scale) if photos else _drawn_panes(scale)
    pane, side = panes[random.integers(len(panes))], len(x)
    top, left = (random.integers(length - side + 1) for length in pane.shape[:2])
    return kept * x + cover * pane[top : top + side, left : left + side] / 255


@cache
def read_photos(folder: Path, scale: float) -> list[np.ndarray]:
    panes = []
    for path in sorted(folder.glob("[!.]*")):
        if path.suffix.lower() in (".jpg", ".jpeg", ".png"):
            with blame(f"The frost photo {path}"), Image.open(path) as photo:
                if min(photo.size) < 224:
                    raise InputError("it must be at least 224 pixels on each side.")
                panes.append(_scaled(photo.convert("RGB"), scale))
    if not panes:
        raise InputError(f"There are no JPEG or PNG photos in {folder}.")
    return panes


@cache
def _drawn_panes(scale: float) -> list[np.ndarray]:
    panes = []
    for number, (colour, sharp, hazy) in enumerate(_PANES):
        random = generator("frost", number)
        haze = ndimage.gaussian_filter(random.normal(size=(_SIDE, _SIDE)), 14)
        shade = sharp * _standardised(_crystals(random)) + hazy * _standardised(haze)
        pane = ((shade[..., None] + colour).clip(0, 1) * 255).astype(np.uint8)
        panes.append(_scaled(Image.fromarray(pane), scale))
    return panes


def _crystals(random: Generator) -> np.ndarray:
    """Feathers of ice, each a stem with barbs on both sides, drawn at double size to soften their edges."""
    canvas = Image.new("L", (2 * _SIDE, 2 * _SIDE), 110)
    pen = ImageDraw.Draw(canvas)

    def stroke(start: complex, direction: complex, shade: int) -> None:
        end = start + direction
        pen.line([(start.real, start.imag), (end.real, end.imag)], shade, width=3)

    for _ in range(2000):
        root = complex(*random.uniform(-50, 2 * _SIDE + 50, 2))
        stem = random.uniform(30, 150) * np.exp(1j * random.uniform(0, math.tau))
        shade = int(random.integers(256))
        stroke(root, stem, shade)
        for along in np.arange(0, 1, 9 / abs(stem)):
            for turn in (-0.7, 0.7):
                stroke(root + along * stem, stem * (1 - along) * random.uniform(0.1, 0.35) * np.exp(1j * turn), shade)
    return np.asarray(canvas.reduce(2), dtype=float)


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / values.std()


def _scaled(image: Image.Image, scale: float) -> np.ndarray:
    size = (round(image.width * scale), round(image.height * scale))
    return np.asarray(image.resize(size, Image.Resampling.BILINEAR))
