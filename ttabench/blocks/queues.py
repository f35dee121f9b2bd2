"""A queue of batch moments. It lives in NumPy, where sums over so few numbers take a fraction of torch's time."""

import numpy as np


class MomentQueue:
    """The latest `size` moments [2, channels], and `pooled`, the moments of their union."""

    def __init__(self, size: int, like: np.ndarray) -> None:
        self.size, self.pooled = size, like
        # Entries are means and deviations, less the first entry's: sums of squares then lose no precision.
        self.entries, self.squares = np.zeros((0, *like.shape), like.dtype), np.zeros((0, 2), like.dtype)
        self.origin, self.sums = like, np.zeros((2, *like.shape))
        self.pushed = 0

    def __len__(self) -> int:
        return min(self.pushed, self.size)

    def clear(self) -> None:
        self.pushed, self.sums = 0, np.zeros_like(self.sums)

    def push(self, moments: np.ndarray) -> None:
        """In the same time whatever the size, since running sums stand for the entries."""
        if not self.pushed:
            self.origin = with_deviation(moments)
        if (slot := self.pushed % self.size) == len(self.entries):
            self._grow()
        if self.pushed >= self.size:
            self._count(self.entries[slot], -1)
        self.entries[slot] = entry = with_deviation(moments) - self.origin
        self.squares[slot] = np.vecdot(entry, entry)
        self.pushed += 1
        self._count(entry, 1)
        centre, mean_square = self.sums / len(self)
        spread, pooled = np.maximum(mean_square - centre * centre, 0), centre + self.origin
        pooled[1] = pooled[1] * pooled[1] + spread[0] + spread[1]
        self.pooled = pooled.astype(moments.dtype)

    def distances(self, moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of the means and of the deviations from the pooled ones: [2] for these, [2, entries] for the queue."""
        pooled = with_deviation(self.pooled)
        gap, centre, count = with_deviation(moments) - pooled, pooled - self.origin, len(self)
        squares = self.squares[:count] - 2 * np.vecdot(self.entries[:count], centre) + np.vecdot(centre, centre)
        return np.sqrt(np.vecdot(gap, gap)), np.sqrt(np.maximum(squares, 0)).T

    def _count(self, entry: np.ndarray, sign: int) -> None:
        signed = sign * entry.astype(float)
        self.sums[0] += signed
        self.sums[1] += signed * entry

    def _grow(self) -> None:
        count = min(self.size, 2 * len(self.entries) + 16)
        self.entries, self.squares = (
            np.resize(rows, (count, *rows.shape[1:])) for rows in (self.entries, self.squares)
        )


def with_deviation(moments: np.ndarray) -> np.ndarray:
    """Moments [2, channels] with the standard deviation in place of the variance."""
    return np.array([moments[0], np.sqrt(moments[1])])
