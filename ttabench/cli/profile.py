"""`ttabench profile`."""

import sys
from contextlib import redirect_stdout
from dataclasses import astuple, replace
from typing import Any

from ttabench.cli.flags import command, read_assignments
from ttabench.errors import blame
from ttabench.options import NonNegative, convert
from ttabench.registry import METHODS

_HEAD = ["Model", "Method", "Batch", "Images/s", "Latency (ms)", "Peak (MB)", "Forward", "Backward", "Share (%)"]


def declare(top: Any) -> None:
    flag = command(top, "profile", profile, "Measure methods' speed and memory, on random weights and images.")
    flag("--methods", metavar="LIST", help="default: all that the model can carry")
    flag("--model", default="resnet18_cifar10", metavar="LIST", help="default: resnet18_cifar10")
    flag("--batch-size", default="64", metavar="LIST", help="default: 64")
    flag("--set", dest="assignments", action="append", default=[], metavar="OWNER.OPTION=LIST")
    flag("--device", help="such as cpu or cuda:1; default: cuda if there is one")
    flag("--precision", metavar="fp32|tf32|bf16", help="default: fp32")
    flag("--compile", action="store_const", const=True, help="as in `ttabench run`")
    flag("--seconds", default="1", help="for which to time each row; default: 1")
    flag("--format", choices=["table", "markdown"], default="table")


def profile(methods: str | None, assignments: list[str], seconds: str, format: str, **flags: Any) -> int:
    from ttabench.suite.loading import load_suite

    with blame("--seconds"):
        budget = convert(seconds, NonNegative)
    given = {"data": ".", "methods": methods or list(METHODS.entries()), "options": read_assignments(assignments)}
    suite = replace(load_suite(None, flags | given), methods_chosen=methods is not None)

    from tabulate import tabulate

    from ttabench.cli.allocator import freeze_imports
    from ttabench.devices import choose_device, device_model
    from ttabench.profiling.profiles import profiles
    from ttabench.profiling.roofline import matrix_rates
    from ttabench.progress import say

    freeze_imports()
    rows = []
    with redirect_stdout(sys.stderr):
        for row in profiles(suite, budget):
            say(f"{row.model}, {row.method}, batch {row.batch_size}: {row.images_per_second:,.1f} images/s")
            rows.append(astuple(row))
    device = choose_device(suite.device)
    product, convolution = (f"{rate / 1e9:,.0f}" for rate in matrix_rates(device, suite.precision))
    print(f"{device_model(device)}, {suite.precision}{', compiled' * suite.compile}.")
    print(f"GFLOP/s: {product} in a large matrix product, and {convolution} in a convolution.", end="\n\n")
    digits = ["", "", "", ",.1f", ",.1f", ",.0f", ".1f", ".1f", ".0f"]
    print(tabulate(rows, _HEAD, "pipe" if format == "markdown" else "simple", floatfmt=digits))
    return 0
