"""Time whole commands, from cold caches, beside a peer's (see peer.py), and print the ratios against their targets."""

import argparse
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from ttabench.data.corruptions import CORRUPTIONS


@dataclass(frozen=True)
class Work:
    methods: list[str]
    model: str
    batch_size: int
    samples: int  # in each domain
    domains: int
    target: float
    options: dict[str, float] = field(default_factory=dict)
    rates: list[float] = field(default_factory=list)
    seeds: tuple[int, ...] = (0,)


_PEERS_NEAREST = {"membn": "tbn", "tent+membn": "tent"}
WORKS = {
    "aws": Work(["aws"], "vit_b16", 16, 48, 2, 3),
    "tent": Work(["tent"], "resnet50", 64, 128, 2, 2),
    "eata": Work(["eata"], "resnet50", 64, 128, 2, 2, {"fisher_size": 128}),
    "roid": Work(["roid"], "resnet50", 64, 128, 2, 2),
    "cotta": Work(["cotta"], "resnet50", 64, 64, 2, 2, {"num_augmentations": 4}),
    "tent-vit": Work(["tent"], "vit_b16", 16, 64, 2, 2),
    "sar-vit": Work(["sar"], "vit_b16", 16, 48, 2, 2),
    "tbn-1": Work(["tbn"], "wrn40_2_cifar10", 1, 1000, 3, 3),
    "membn-1": Work(["membn"], "wrn40_2_cifar10", 1, 500, 2, 1),
    "membn-4": Work(["membn"], "wrn40_2_cifar10", 4, 1000, 2, 1),
    "tent+membn-1": Work(["tent+membn"], "wrn40_2_cifar10", 1, 250, 2, 1),
    "tent+membn-4": Work(["tent+membn"], "wrn40_2_cifar10", 4, 500, 2, 1),
    "sweep": Work(["tent", "eta", "roid", "sar"], "wrn40_2_cifar10", 100, 200, 1, 3, {}, [1e-3, 1e-4, 1e-5], (0, 1)),
}


def timed(command: list[object], **variables: str) -> tuple[float, float, str]:
    """The seconds, the peak resident megabytes and the output of a command."""
    began = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, env=os.environ | variables) as process:
        assert process.stdout is not None
        output = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"This failed: {' '.join(map(str, command))}")
    return time.perf_counter() - began, usage.ru_maxrss / 1000, output


def race(work: Work, given: argparse.Namespace) -> str:
    is_cifar = "cifar" in work.model
    flags = [
        "--suite",
        "cifar10c" if is_cifar else "imagenetc",
        "--data-root",
        given.data_root,
        "--device",
        given.device,
    ]
    flags += ["--model", work.model, "--batch-size", work.batch_size, "--samples", given.samples or work.samples]
    flags += [
        "--domains",
        ",".join(CORRUPTIONS[: given.domains or work.domains]),
        *["--source", given.source] * (not is_cifar),
    ]
    if given.checkpoints and (checkpoint := given.checkpoints / f"{work.model}.pt").exists():
        flags += ["--checkpoint", checkpoint]
    options = work.options | ({"lr": ",".join(map(str, work.rates))} if work.rates else {})
    sets = [f"--set={method}.{name}={value}" for method in work.methods for name, value in options.items()]
    chosen = [
        "--methods",
        ",".join(work.methods),
        "--seeds",
        ",".join(map(str, work.seeds)),
        *sets,
        *given.flags.split(),
    ]
    with TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "ttabench", "run", *flags, *chosen, "--out", Path(scratch, "results")]
        seconds, megabytes, _ = timed(command, TTABENCH_CACHE=str(Path(scratch, "cache")))
        ended, rows = time.time(), pd.concat(map(pd.read_csv, Path(scratch, "results").rglob("results.csv")))
    first = rows.sort_values("finished").iloc[0]
    started = ended - datetime.fromisoformat(first["finished"]).timestamp() + first["seconds"]

    peer = [
        (
            method,
            *timed(
                [sys.executable, Path(__file__).with_name("peer.py"), given.peer, name, chosen, *flags, "--seeds", seed]
            ),
        )
        for method, chosen, seed in rows[["method", "options", "seed"]].drop_duplicates().itertuples(index=False)
        for name in [_PEERS_NEAREST.get(method, method)]
    ]
    theirs = pd.DataFrame([{"method": m, "whole": s, "peak": mb, **json.loads(out)} for m, s, mb, out in peer])
    errors = (each[each["method"] != "source"]["error"].mean() for each in (rows, theirs))
    return (
        f"{seconds:.0f} | {theirs['whole'].sum():.0f} | {theirs['whole'].sum() / seconds:.1f} | {work.target:g} | "
        f"{theirs['seconds'].sum() / started:.1f} | {megabytes:,.0f} / {theirs['peak'].max():,.0f} | "
        + " / ".join(f"{error:.1f}" for error in errors)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer")
    parser.add_argument("--data-root", required=True, help="with ImageNet-C and CIFAR-10-C, generated or official")
    parser.add_argument("--source", required=True, help="clean ImageNet images in class folders")
    parser.add_argument("--checkpoints", type=Path, help="a folder with MODEL.pt in place of published weights")
    parser.add_argument("--works", default=",".join(WORKS))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--samples", type=int, help="in place of each work's own, which suits two cores")
    parser.add_argument("--domains", type=int, help="likewise")
    parser.add_argument("--flags", default="", help="for ttabench alone, such as '--precision bf16 --compile'")
    given = parser.parse_args()
    print("| Work | Seconds | Peer's | Ratio | Target | Once started | Peak MB, ours / peer's | Error, ours / peer's |")
    for name in given.works.split(","):
        print(f"| {name} | {race(WORKS[name], given)} |", flush=True)


if __name__ == "__main__":
    main()
