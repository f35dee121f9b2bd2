"""The demo's data: MNIST digits, corrupted as they are read. See NOTICE.md for their credit."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ttabench.data.classes import Classes
from ttabench.data.corruptions import CORRUPTIONS, HELD_OUT, SEVERITIES, corrupt
from ttabench.data.domain_set import DomainSet
from ttabench.data.images import ImageArray
from ttabench.storage import digest


@dataclass(frozen=True)
class _Corrupted(ImageArray):
    corruption: str
    severity: int
    made: dict[int, np.ndarray] = field(default_factory=dict)  # every run reads the same images; 6 MB at most

    def read(self, index: int) -> np.ndarray:
        row = int(self.keys[index])
        if row not in self.made:
            self.made[row] = corrupt(self.pixels[row], self.corruption, self.severity, "cifar", key=row)
        return self.made[row]

    def fingerprint(self) -> str:
        return digest(super().fingerprint(), self.corruption, self.severity)


def clean_digits() -> tuple[ImageArray, ImageArray]:
    """3,000 images to train on and 2,000 to test on, padded to 32×32, as dark ink on light paper."""
    with np.load(Path(__file__).with_name("digits.npz")) as stored:
        ink, labels = np.pad(stored["images"], [(0, 0), (2, 2), (2, 2)]), stored["labels"].astype(np.int64)
    # Pure black and white would clip away much of the noise, and hide frost and brightness altogether.
    grey = (160 - ink * (128 / 255)).round().astype(np.uint8)
    rows = np.arange(len(labels))
    digits = ImageArray(rows, labels, np.stack([grey] * 3, axis=-1))
    return digits.take(rows[rows % 5 < 3]), digits.take(rows[rows % 5 >= 3])


def open_digits() -> DomainSet:
    train, test = clean_digits()
    return DomainSet(
        domains=CORRUPTIONS,
        extra_domains=HELD_OUT,
        severities=SEVERITIES,
        load=lambda corruption, severity: _Corrupted(test.keys, test.labels, test.pixels, corruption, severity or 5),
        classes=Classes(10, rule="the digits"),
        origin="generated",
        side=32,
        tags=("cifar",),
        source=train,
    )
