"""Scenes whose images and masks are files."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from ttabench.data.files import files_digest, open_image, read_rgb
from ttabench.data.images import UNSCORED, Scenes
from ttabench.errors import InputError
from ttabench.storage import digest


@dataclass(frozen=True)
class SceneFiles(Scenes):
    """Each is scaled to `height` if there is one, then padded with unscored pixels or centre-cropped to `shape`."""

    folder: Path
    masks: Mapping[str, str]  # by key; both are paths below `folder`
    ids: tuple[tuple[int, ...], ...]  # the values in a mask that stand for each class
    in_red: bool  # the masks are 16-bit RGB, with those values in the first channel
    height: int | None
    shape: tuple[int, int]

    def read(self, index: int) -> np.ndarray:
        return self._framed(read_rgb(self.folder / self.keys[index]), Image.Resampling.BICUBIC, 0)

    def read_mask(self, index: int) -> np.ndarray:
        with open_image(self.folder / self.masks[self.keys[index]]) as mask:
            # Pillow keeps the high byte of 16-bit RGB, which is 0 here. With the order reversed it keeps the low one.
            mask.tile = [tile._replace(args="RGB;16L") if tile.args == "RGB;16B" else tile for tile in mask.tile]
            if (values := np.asarray(mask.getchannel("R") if self.in_red else mask)).ndim != 2:
                raise InputError("a mask must hold class numbers, but this one holds colours.")
        classes = np.full(256, UNSCORED, np.uint8)
        for label, ids in enumerate(self.ids):
            classes[list(ids)] = label
        return self._framed(classes.take(values, mode="clip"), Image.Resampling.NEAREST, UNSCORED)

    def shapes(self) -> set[tuple[int, ...]]:
        return {self.shape}

    def fingerprint(self) -> str:
        paths = np.array([*self.keys, *(self.masks[key] for key in self.keys)], dtype=object)
        return digest(files_digest(self.folder, paths), self.ids, self.height, self.shape)

    def _framed(self, pixels: np.ndarray, resampling: Image.Resampling, padding: int) -> np.ndarray:
        image = Image.fromarray(pixels).resize(scaled(pixels.shape[:2], self.height)[::-1], resampling)
        frame = Image.new(image.mode, self.shape[::-1], padding)
        frame.paste(image, (round((frame.width - image.width) / 2), round((frame.height - image.height) / 2)))
        return np.asarray(frame)


def scaled(shape: tuple[int, ...], height: int | None) -> tuple[int, int]:
    return (height, max(1, height * shape[1] // shape[0])) if height else (shape[0], shape[1])
