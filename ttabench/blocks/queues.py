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
        entry = with_deviation(moments)
        if not self.pushed:
            self.origin = entry.copy()
        entry -= self.origin
        if (slot := self.pushed % self.size) == len(self.entries):
            self._grow()
        new, old = entry.astype(float), self.entries[slot].astype(float) if self.pushed >= self.size else 0
        self.sums[0] += (change := new - old)
        self.sums[1] += change * (new + old)
        self.entries[slot], self.squares[slot] = entry, np.vecdot(entry, entry)
        self.pushed += 1
        means = self.sums * (1 / len(self))
        spread, pooled = abs(means[1] - means[0] ** 2), means[0] + self.origin
        pooled[1] = pooled[1] ** 2 + spread[0] + spread[1]
        self.pooled = pooled.astype(moments.dtype)

    def distances(self, moments: np.ndarray) -> tuple[list[float], np.ndarray]:
        """Of the means and of the deviations from the pooled ones: two for these, and [2, entries] for the queue."""
        pooled = with_deviation(self.pooled)
        gap, centre, count = with_deviation(moments) - pooled, pooled - self.origin, len(self)
        squares = self.squares[:count] - np.vecdot(self.entries[:count], centre + centre) + np.vecdot(centre, centre)
        return np.sqrt(np.vecdot(gap, gap)).tolist(), np.sqrt(abs(squares.T), order="C")

    def _grow(self) -> None:
        count = min(self.size, 2 * len(self.entries) + 16)
        self.entries, self.squares = (
            np.resize(rows, (count, *rows.shape[1:])) for rows in (self.entries, self.squares)
        )


def with_deviation(moments: np.ndarray) -> np.ndarray:
    """Moments [2, channels] with the standard deviation in place of the variance."""
    converted = moments.copy()
    np.sqrt(moments[1], out=converted[1])
    return converted
