"""Count the false resets and the missed shifts of MemBN's test on the held-out corruptions, for many thresholds.

Each corruption is fed from an empty memory that is never reset. A step's score is the highest of its layers'. One above
a threshold is a false reset. Then batches of the other three are tried, each on a copy: one below it is a missed shift.
"""

import argparse
import copy
import csv
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

import ttabench
from ttabench.data.corruptions import HELD_OUT
from ttabench.data.geometry import Geometry
from ttabench.models.loading import load_model
from ttabench.registry import DATASETS, METHODS
from ttabench.suite.names import model_name

THRESHOLDS = (3, 5, 7, 10, 15, 20, 30, 50)
MemBN: Any = METHODS.load("membn")


class Listening(MemBN):
    def __call__(self, images: torch.Tensor) -> float:
        self.score = 0.0
        super().__call__(images)
        return self.score

    def surprise(self, *arguments: Any) -> float:
        self.score = max(self.score, super().surprise(*arguments))
        return 0


def batches(pixels: torch.Tensor, size: int, random: np.random.Generator) -> Iterator[torch.Tensor]:
    """Drawn with replacement, so that a small set stands for an endless stream."""
    while True:
        yield Geometry().finish(pixels[random.integers(len(pixels), size=size)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("model")
    parser.add_argument("--data-root", type=Path, required=True)
    parser.add_argument("--checkpoint", type=Path)
    parser.add_argument("--samples", type=int, required=True, help="images of each corruption")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--steps", default="1:400,4:200,16:100,64:50,200:30", help="batch size:steps per corruption")
    parser.add_argument("--trials", type=int, default=5, help="for each of the 12 shifts")
    given = parser.parse_args()

    dataset = DATASETS.load(given.dataset)(given.data_root)
    model, random = load_model(given.model, given.checkpoint, {}).to(given.device), np.random.default_rng(0)
    sets = (dataset.load(name, 5).sample(given.samples) for name in HELD_OUT)
    domains = [torch.tensor(np.stack(list(map(each.read, range(len(each)))))).to(given.device) for each in sets]
    writer = csv.writer(sys.stdout, delimiter="\t", lineterminator="\n")
    writer.writerow(["model", "batch_size", "threshold", "steps", "false_resets", "shifts", "missed"])
    for size, steps in (map(int, pair.split(":")) for pair in given.steps.split(",")):
        streams, steady, shifted = [batches(pixels, size, random) for pixels in domains], [], []
        for stream in streams:
            method: Any = ttabench.create(Listening, model)
            steady += [method(images) for images in islice(stream, steps)][11:]  # the test needs 11 entries
            others = (images for other in streams if other is not stream for images in islice(other, given.trials))
            shifted += [copy.deepcopy(method)(images) for images in others]
        for threshold in THRESHOLDS:
            false, missed = sum(score > threshold for score in steady), sum(score <= threshold for score in shifted)
            writer.writerow([model_name(given.model), size, threshold, len(steady), false, len(shifted), missed])
        sys.stdout.flush()


if __name__ == "__main__":
    main()
