"""`ttabench.run`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from torch import nn

from ttabench.errors import RunsFailed
from ttabench.jobs.spread import Spread
from ttabench.suite.keys import split_list
from ttabench.suite.loading import load_suite
from ttabench.sweep import sweep


def run(
    suite: str | Path | None = None,
    methods: str | Sequence[str | type] | None = None,
    *,
    dataset: str | Sequence[str] | None = None,
    model: str | nn.Module | Sequence[str | nn.Module] | None = None,
    checkpoint: str | Path | None = None,
    head: str | None = None,
    data_root: str | Path | None = None,
    data: str | Path | None = None,
    source: str | Path | None = None,
    setting: str | Sequence[str] | None = None,
    domains: str | Sequence[str] | None = None,
    severity: int | Sequence[int] | None = None,
    samples: int | None = None,
    batch_size: int | Sequence[int] | None = None,
    seeds: int | Sequence[int] | None = None,
    options: Mapping[str, Any] | None = None,
    device: str | Sequence[str] | None = None,
    precision: str | None = None,
    compile: bool | None = None,
    jobs: int | None = None,
    shard: str | None = None,
    slurm: bool | Mapping[str, Any] = False,
    out: str | Path = "results",
) -> pd.DataFrame:
    """Do what `ttabench run` does, and return the rows of the runs' CSV files.

    The arguments are the command's flags, and `options={"tent.lr": [1e-3, 1e-4]}` is its `--set`. A method may also
    be a class, and a model a module. `slurm` may hold `partition`, `gpus`, `time_limit` and `sbatch`. Bad input raises
    `InputError` before any batch runs. If a run fails, the others finish and are stored, and `RunsFailed` is raised.
    """
    device = ",".join(map(str, split_list(device))) if device else None
    flags = {name: value for name, value in locals().items() if name not in ("suite", "jobs", "shard", "slurm", "out")}
    result = sweep(load_suite(suite, flags), Path(out).expanduser(), Spread.read(jobs, shard, slurm))
    if result.failures:
        raise RunsFailed("\n".join(result.failures))
    return result.frame
