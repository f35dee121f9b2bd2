"""From a method's logits to errors. Only this side sees the labels."""

import numpy as np
import torch
from torch import Tensor

from ttabench.data.images import UNSCORED
from ttabench.streams import Stretch

# Weights that have blown up can still give finite logits, but none that a working model comes near.
_LARGEST_LOGIT = 1e12
_BINS = 15  # of confidence, for the calibration error


class Score:
    """A stretch's score. `settle` books all that was added, so that `add` need not copy from the device."""

    def __init__(self, stretch: Stretch) -> None:
        self.stretch, self.booked = stretch, 0
        self.pending: list[tuple[Tensor, ...]] = []

    def add(self, logits: Tensor, masks: Tensor | None) -> None:
        raise NotImplementedError

    def settle(self, batch_size: int) -> bool:
        """False if a batch has diverged. That batch, and all after it, are not booked."""
        if not self.pending:
            return True
        largest, *measured = (torch.cat(parts).cpu() for parts in zip(*self.pending, strict=True))
        self.pending.clear()
        unsound = (~(largest.abs() < _LARGEST_LOGIT)).nonzero()  # NaN too
        count = int(unsound[0]) // batch_size * batch_size if len(unsound) else len(largest)
        self._book(slice(self.booked, self.booked + count), *(values[:count] for values in measured))
        self.booked += count
        return not len(unsound)

    def measures(self, domain: int | None = None) -> dict[str, float | None]:
        """The result columns of one domain, or of all that is booked."""
        raise NotImplementedError

    def arrays(self) -> dict[str, np.ndarray]:
        """What is stored as the predictions."""
        raise NotImplementedError

    def _book(self, here: slice, *measured: Tensor) -> None:
        raise NotImplementedError


class ImageScore(Score):
    """One class per image."""

    def __init__(self, stretch: Stretch, labels: np.ndarray) -> None:
        super().__init__(stretch)
        self.label, self.prediction = labels, np.full(len(labels), -1)  # -1 after divergence
        self.confidence, self.entropy, self.loss = np.full((3, len(labels)), np.nan, np.float32)

    def add(self, logits: Tensor, masks: Tensor | None) -> None:
        self.pending.append((logits.amax(1), logits.to(torch.float, copy=True)))

    def measures(self, domain: int | None = None) -> dict[str, float | None]:
        here = slice(self.booked) if domain is None else self.stretch.domains == domain
        right, confidence = self.prediction[here] == self.label[here], self.confidence[here].astype(float)
        bins = (confidence * _BINS).clip(0, _BINS - 1).astype(int)
        gaps = np.bincount(bins, confidence - right)
        return {"error": 100 * int((~right).sum()) / len(right), "ece": 100 * float(abs(gaps).sum()) / len(right)}

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in ("label", "prediction", "confidence", "entropy", "loss")}

    def _book(self, here: slice, *measured: Tensor) -> None:
        (logits,) = measured
        # A method that returns probabilities would otherwise look far less sure than it is.
        are_probabilities = (logits.amin(1) >= 0) & ((logits.sum(1) - 1).abs() < 1e-4)
        log_probabilities = torch.where(are_probabilities[:, None], logits.log(), logits.log_softmax(1))
        self.prediction[here] = logits.argmax(1)
        self.confidence[here] = log_probabilities.amax(1).exp()
        self.entropy[here] = torch.special.entr(log_probabilities.exp()).sum(1)
        self.loss[here] = -log_probabilities.gather(1, torch.as_tensor(self.label[here, None]).long())[:, 0]


class PixelScore(Score):
    """One class per pixel, in one confusion matrix [label, prediction] for each domain."""

    def __init__(self, stretch: Stretch, classes: int) -> None:
        super().__init__(stretch)
        self.classes = classes
        self.confusion = np.zeros((stretch.domains.max() + 1, classes, classes), np.int64)

    def add(self, logits: Tensor, masks: Tensor | None) -> None:
        assert masks is not None
        top, predictions = logits.max(1)
        cells = self.classes**2
        pairs = torch.where(masks == UNSCORED, cells, masks.long() * self.classes + predictions)
        counts = torch.stack([image.flatten().bincount(minlength=cells + 1)[:cells] for image in pairs])
        self.pending.append((top.abs().amax((1, 2)), counts))

    def measures(self, domain: int | None = None) -> dict[str, float | None]:
        confusion = self.confusion.sum(0) if domain is None else self.confusion[domain]
        if not confusion.any():
            return {"error": None, "miou": None}
        hits = confusion.diagonal()
        unions = confusion.sum(0) + confusion.sum(1) - hits
        return {
            "error": 100 * float(1 - hits.sum() / confusion.sum()),
            "miou": 100 * float((hits[unions > 0] / unions[unions > 0]).mean()),
        }

    def arrays(self) -> dict[str, np.ndarray]:
        return {"confusion": self.confusion}

    def _book(self, here: slice, *measured: Tensor) -> None:
        np.add.at(self.confusion, self.stretch.domains[here], measured[0].unflatten(1, (self.classes, -1)).numpy())
