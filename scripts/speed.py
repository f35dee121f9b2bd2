"""Time methods beside another implementation of them, step by step in one process, and print the ratio."""

import argparse
import copy
import time
from statistics import median

import timm
import torch

import ttabench
from ttabench.registry import METHODS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", help="a .py file with one function per method, from a model to a step on images")
    parser.add_argument("--methods", default="aws")
    parser.add_argument("--model", default="vit_base_patch16_224.augreg_in21k_ft_in1k", help="a timm name")
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--steps", type=int, default=4, help="timed steps, after one that is not")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    model = timm.create_model(arguments.model, pretrained=True).eval()
    shape = (arguments.batch_size, *model.pretrained_cfg["input_size"])
    for name in arguments.methods.split(","):
        rivals = [ttabench.create(name, model), METHODS.load(f"{arguments.peer}:{name}")(copy.deepcopy(model))]
        seconds: list[list[float]] = [[], []]
        for _ in range(1 + arguments.steps):
            images, logits = torch.rand(shape), []
            for step, times in zip(rivals, seconds, strict=True):
                began = time.perf_counter()
                logits.append(step(images))
                times.append(time.perf_counter() - began)
        ours, theirs = (arguments.batch_size / median(times[1:]) for times in seconds)
        gap = (logits[0] - logits[1]).abs().max()
        print(
            f"{name}: {ours:.2f} images/s against {theirs:.2f}, ratio {ours / theirs:.2f}; last logits within {gap:.0e}"
        )


if __name__ == "__main__":
    main()
