"""Time whole commands, from cold caches, beside a peer's (see peer.py), and print the ratios against their targets."""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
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
    "tbn-1": Work(["tbn"], "wrn40_2_cifar10", 1, 800, 2, 3),
    "membn-1": Work(["membn"], "wrn40_2_cifar10", 1, 500, 2, 1),
    "membn-4": Work(["membn"], "wrn40_2_cifar10", 4, 1000, 2, 1),
    "tent+membn-1": Work(["tent+membn"], "wrn40_2_cifar10", 1, 250, 2, 1),
    "tent+membn-4": Work(["tent+membn"], "wrn40_2_cifar10", 4, 500, 2, 1),
    "sweep": Work(["tent", "eta", "roid", "sar"], "wrn40_2_cifar10", 100, 100, 2, 3, {}, [1e-3, 1e-4, 1e-5], (0, 1)),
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


def race(work: Work, given: argparse.Namespace) -> Iterator[list[str]]:
    """A row of the table for each of ttabench's sets of flags."""
    flags, theirs = shared_flags(work, given), None
    options = work.options | ({"lr": ",".join(map(str, work.rates))} if work.rates else {})
    chosen = ["--methods", ",".join(work.methods), "--seeds", ",".join(map(str, work.seeds))]
    chosen += [f"--set={method}.{name}={value}" for method in work.methods for name, value in options.items()]
    for extra in given.flags or [""]:
        with TemporaryDirectory() as scratch:
            command = [sys.executable, "-m", "ttabench", "run", *flags, *chosen, *extra.split(), "--out", scratch]
            seconds, megabytes, _ = timed(command, TTABENCH_CACHE=f"{scratch}/cache")
            rows = pd.concat(map(pd.read_csv, Path(scratch).rglob("results.csv")))
        theirs = pd.DataFrame(peer_runs(rows, flags, given.peer)) if theirs is None else theirs
        adapted, peers = (each[each["method"] != "source"] for each in (rows, theirs))
        ends = pd.to_datetime(adapted["finished"]).groupby(adapted["run"])
        images = adapted[adapted["position"] > 0]["samples"].sum()
        rates = images / (ends.max() - ends.min()).sum().total_seconds(), images / peers["seconds"].sum()
        yield [
            f"`{','.join(work.methods)}`, {work.model}, batch {work.batch_size} {extra}".strip(),
            f"{seconds:.0f} / {theirs['whole'].sum():.0f}",
            f"{theirs['whole'].sum() / seconds:.1f} ({work.target:g})",
            f"{rates[0]:,.1f} / {rates[1]:,.1f}",
            f"{rates[0] / rates[1]:.1f}",
            f"{megabytes:,.0f} / {theirs['peak'].max():,.0f}",
            f"{adapted['error'].mean():.1f} / {peers['error'].mean():.1f}",
        ]


def shared_flags(work: Work, given: argparse.Namespace) -> list[object]:
    flags = ["--suite", "cifar10c"] if "cifar" in work.model else ["--suite", "imagenetc", "--source", given.source]
    flags += ["--data-root", given.data_root, "--domains", ",".join(CORRUPTIONS[: given.domains or work.domains])]
    flags += ["--model", work.model, "--batch-size", work.batch_size, "--samples", given.samples or work.samples]
    if given.checkpoints and (checkpoint := given.checkpoints / f"{work.model}.pt").exists():
        flags += ["--checkpoint", checkpoint]
    return [*flags, "--device", given.device]


def peer_runs(rows: pd.DataFrame, flags: list[object], peer: str) -> Iterator[dict[str, object]]:
    """One process for each of ttabench's runs, with the same options."""
    script = [sys.executable, Path(__file__).with_name("peer.py"), peer]
    for method, options, seed in rows[["method", "options", "seed"]].drop_duplicates().itertuples(index=False):
        seconds, megabytes, out = timed([*script, _PEERS_NEAREST.get(method, method), options, *flags, "--seeds", seed])
        yield {"method": method, "whole": seconds, "peak": megabytes, **json.loads(out)}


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
    parser.add_argument("--flags", action="append", help="for ttabench alone, as --flags='--precision bf16'")
    given = parser.parse_args()
    print("Pairs are ttabench / the peer. Rates are of the adapting methods, from the second domain on.\n")
    print("| Work | Seconds | Ratio (target) | Images/s | Ratio | Peak MB | Error |\n|---|" + "--:|" * 6)
    for name in given.works.split(","):
        for row in race(WORKS[name], given):
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
