"""Clean images, as methods and prototypes take them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from ttabench.data.geometry import Geometry
from ttabench.data.images import UNSCORED, Images, Scenes
from ttabench.storage import digest


@dataclass(frozen=True)
class SourceData(Dataset[tuple[Tensor, Tensor | int]]):
    """Clean images as the torch Dataset that methods and prototypes take."""

    images: Images
    geometry: Geometry

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor | int]:
        image = self.geometry.finish(torch.tensor(self.geometry(self.images.read(index)))[None])[0]
        if not isinstance(self.images, Scenes):
            return image, int(self.images.labels[index])
        mask = torch.tensor(self.images.read_mask(index)).long()
        return image, mask.masked_fill(mask == UNSCORED, -100)  # what cross_entropy ignores

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    @property
    def targets(self) -> np.ndarray:
        return self.images.labels

    def take(self, indices: np.ndarray) -> Self:
        return type(self)(self.images.take(indices), self.geometry)

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.images.fingerprint(), self.geometry)
