"""Time each method's step against one forward pass of the same model, with random weights and images."""

import argparse
import time
from collections.abc import Callable
from typing import Any

import timm
import torch
from torch.utils.data import TensorDataset

import ttabench
from ttabench.cli.allocator import keep_freed_memory
from ttabench.compose import Composition
from ttabench.registry import METHODS

CLASSES = 10
# No set-up worth waiting for, and filters that keep every image: the cost when a method does all that it can.
WORST_CASE = {"post_epochs": 0, "warmup_samples": 0, "entropy_margin": 2, "redundancy_margin": 2, "plpd_threshold": -1}
WORST_CASE |= {"reset_threshold": -1}


def seconds(step: Callable[[torch.Tensor], Any], batches: tuple[torch.Tensor, ...], budget: float) -> float:
    """The mean over the batches, after the first. A slow method stops at the budget."""
    step(batches[0])
    began = time.perf_counter()
    for done, images in enumerate(batches[1:], 1):
        step(images)
        if time.perf_counter() - began > budget:
            return (time.perf_counter() - began) / done
    return (time.perf_counter() - began) / done


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="resnet18", help="a timm name")
    parser.add_argument("--side", type=int, default=224)
    parser.add_argument("--methods", default=",".join(METHODS.entries()))
    parser.add_argument("--budget", type=float, default=3, help="seconds per method and batch size")
    arguments = parser.parse_args()

    keep_freed_memory()
    torch.manual_seed(0)
    sized = {"img_size": arguments.side} if "vit" in arguments.model else {}
    model = timm.create_model(arguments.model, num_classes=CLASSES, **sized).eval()
    images = torch.rand(192, 3, arguments.side, arguments.side)
    source = TensorDataset(images[:CLASSES], torch.arange(CLASSES))
    streams = [images.split(64), images[:65].split(1)]  # so that each holds whole rounds of a bank's 64 images
    for name in arguments.methods.split(","):
        composition = Composition.parse(name, host="tent")
        given = {key: value for part in composition.parts for key, value in WORST_CASE.items() if key in part.options}
        is_per_image = name == "memo"
        try:
            costs = [
                seconds(ttabench.create(composition.name, model, source=source, **given), batches, arguments.budget)
                / seconds(ttabench.create("source", model), batches[:17], arguments.budget)
                for batches in streams[is_per_image:]
            ]
        except ttabench.Unsupported:
            continue
        print(
            f"| `{composition.name}` | {'| ' * is_per_image}{' | '.join(f'{cost:.1f}' for cost in costs)} |", flush=True
        )


if __name__ == "__main__":
    main()
