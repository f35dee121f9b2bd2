"""Run another implementation of a method as research code does: one process, a DataLoader, and an eager loop.

The peer is a .py file with one function per method, `method(model, options, batch_size, source)`. It gets a
`Normalised` model, ttabench's option names and a DataLoader of clean images, and returns a step from images to logits.
"""

import argparse
import json
import os
import sys
import time
from pathlib import Path

import torch
from torch.utils.data import DataLoader

from ttabench.data import Images
from ttabench.data.folders import clean_images
from ttabench.data.geometry import STANDARD_CROP, Geometry
from ttabench.data.source_data import SourceData
from ttabench.models.loading import load_model
from ttabench.registry import DATASETS, METHODS
from ttabench.streams import Domain, domain_generator


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("peer", "method", "options"):
        parser.add_argument(name)
    for name in ("suite", "model", "domains", "device"):
        parser.add_argument(f"--{name}", required=True)
    for name in ("data-root", "source", "checkpoint"):
        parser.add_argument(f"--{name}", type=Path)
    for name in ("samples", "batch-size", "seeds"):
        parser.add_argument(f"--{name}", type=int, required=True)
    given = parser.parse_args()

    def loader(images: Images, geometry: Geometry) -> DataLoader:
        return DataLoader(SourceData(images, geometry), given.batch_size, num_workers=min(4, os.cpu_count() or 1))

    dataset = DATASETS.load(given.suite)(given.data_root)
    model = load_model(given.model, given.checkpoint, {}).to(given.device)
    source = given.source and loader(clean_images(given.source, dataset.classes)[0], STANDARD_CROP)
    torch.manual_seed(given.seeds)
    step = METHODS.load(f"{given.peer}:{given.method}")(model, json.loads(given.options), given.batch_size, source)
    errors, ends = [], []
    for name in given.domains.split(","):
        images = dataset.load(name, 5).sample(given.samples)
        order = domain_generator(Domain(name, 5, images.labels), given.seeds).permutation(len(images))
        wrong = sum(
            (step(pixels.to(given.device)).argmax(1) != labels.to(given.device)).sum()
            for pixels, labels in loader(images.take(order), Geometry())
        )
        errors.append(100 * float(wrong) / len(images))
        ends.append(time.perf_counter())
    json.dump({"error": sum(errors) / len(errors), "seconds": ends[-1] - ends[0]}, sys.stdout)


if __name__ == "__main__":
    main()
