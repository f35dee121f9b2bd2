"""Label orders: each turns a domain's labels and a generator into the order of its images."""

import numpy as np
from numpy.random import Generator

from ttabench.errors import InputError

CONCENTRATION = 0.1
_SMALLEST_SLOT = 10  # NOTE's
_MOST_DRAWS = 100_000  # of one class's shares, over all of NOTE's attempts: a few seconds


def stored(labels: np.ndarray, random: Generator) -> np.ndarray:
    return np.arange(len(labels))


def iid(labels: np.ndarray, random: Generator) -> np.ndarray:
    return random.permutation(len(labels))


def by_class(labels: np.ndarray, random: Generator) -> np.ndarray:
    """One class after another, in a random order of classes."""
    counts = _class_counts(labels)
    return _emit(_grouped(labels, random), counts, np.zeros(len(labels), int), random)


def rotta(labels: np.ndarray, random: Generator, concentration: float = CONCENTRATION) -> np.ndarray:
    """RoTTA's Dirichlet order: a slot for each class, but at most 100."""
    return _dirichlet(labels, random, concentration, slots=min(len(_class_counts(labels)), 100))


def delta(labels: np.ndarray, random: Generator, concentration: float = CONCENTRATION) -> np.ndarray:
    """DELTA's Dirichlet order: ten slots."""
    return _dirichlet(labels, random, concentration, slots=10)


def note(labels: np.ndarray, random: Generator, concentration: float = CONCENTRATION) -> np.ndarray:
    """NOTE's Dirichlet order: a slot for each class. Full slots take no more, and each must end with ten images."""
    counts = _class_counts(labels)
    share = len(labels) / len(counts)
    for _ in range(max(1, _MOST_DRAWS // len(counts)) if share >= _SMALLEST_SLOT else 0):
        sizes, slots = np.zeros(len(counts), int), []
        for count in counts:
            # Drawing for the open slots alone equals zeroing the others and renormalising, but cannot divide by zero.
            slots.append(_spread(count, np.flatnonzero(sizes < share), concentration, random))
            sizes += np.bincount(slots[-1], minlength=len(counts))
        if sizes.min() >= _SMALLEST_SLOT:
            return _emit(_grouped(labels, random), counts, np.concatenate(slots), random)
    raise InputError(
        f"the note sampler needs {_SMALLEST_SLOT} images in each of {len(counts):,} slots, and finds no such split of "
        f"{len(labels):,} images. Use more images, or --set setting.sampler=rotta."
    )


def imbalanced(labels: np.ndarray, random: Generator, ratio: float, turn: int | None = None) -> np.ndarray:
    """SAR's order, with replacement: for `turn` draws, one class is `ratio` times as likely as each other."""
    counts = _class_counts(labels)
    others = len(counts) - 1
    major = random.permutation(len(counts)).repeat(turn or round(2 * counts.mean()))
    strays = random.random(len(major)) < others / (ratio + others)
    classes = (major + strays * random.integers(1, len(counts), len(major))) % len(counts)
    return labels.argsort(kind="stable")[(counts.cumsum() - counts)[classes] + random.integers(counts[classes])]


def _class_counts(labels: np.ndarray) -> np.ndarray:
    counts = np.unique(labels, return_counts=True)[1]
    if len(counts) < 2:
        raise InputError("an order by label needs images of two classes or more, with one class for each image.")
    return counts


def _grouped(labels: np.ndarray, random: Generator) -> np.ndarray:
    """The images by ascending class, shuffled within each."""
    return np.lexsort((random.random(len(labels)), labels))


def _dirichlet(labels: np.ndarray, random: Generator, concentration: float, slots: int) -> np.ndarray:
    counts = _class_counts(labels)
    chosen = [_spread(count, np.arange(slots), concentration, random) for count in counts]
    return _emit(labels.argsort(kind="stable"), counts, np.concatenate(chosen), random)


def _spread(count: int, slots: np.ndarray, concentration: float, random: Generator) -> np.ndarray:
    """The slot of each of a class's images, which are cut at the truncated sums of Dirichlet shares."""
    cuts = (count * random.dirichlet(np.full(len(slots), concentration)).cumsum()[:-1]).astype(int)
    return slots[cuts.searchsorted(np.arange(count), side="right")]


def _emit(images: np.ndarray, counts: np.ndarray, slots: np.ndarray, random: Generator) -> np.ndarray:
    """`images`, which are grouped by class, slot after slot. Each slot has its classes in a new random order."""
    pieces, piece = np.unique(slots * len(counts) + np.arange(len(counts)).repeat(counts), return_inverse=True)
    return images[np.lexsort((random.permutation(len(pieces))[piece], slots))]
