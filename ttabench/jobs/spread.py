"""How a sweep's runs are spread over processes and machines."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ttabench import options
from ttabench.errors import InputError, blame
from ttabench.options import Count, Whole

MAX_JOBS = 1000  # Slurm's usual limit on the size of an array
_DURATION = re.compile(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?")
_OURS = {"partition": "--partition", "time": "--time-limit", "gpus-per-node": "--gpus", "array": "--jobs"}


@dataclass(frozen=True, kw_only=True)
class Slurm:
    partition: str | None = None
    gpus: Whole | None = None  # for each job; None: one, unless the device is the CPU
    time_limit: Any = 240
    sbatch: dict = field(default_factory=dict)

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> "Slurm":
        chosen = options.check(options.declared(cls, positional=0), given, "slurm")
        extra = {key.lstrip("-").replace("_", "-"): value for key, value in chosen.get("sbatch", {}).items()}
        for key, value in (extra | {"name": chosen.get("partition")}).items():
            if key in _OURS:
                raise InputError(f"Give {_OURS[key]} in place of --sbatch {key}.")
            if not re.fullmatch(r"[a-z][a-z-]*", key) or not str(value).isprintable():
                raise InputError(f"{key!r} with the value {value!r} cannot be an option of sbatch.")
        chosen.update(time_limit=_minutes(chosen.get("time_limit", cls.time_limit)), sbatch=extra)
        return cls(**chosen)


@dataclass(frozen=True, kw_only=True)
class Spread:
    jobs: int | None = None  # local workers, or Slurm jobs
    shard: tuple[int, int] = (0, 1)  # which part, from 0, of how many
    slurm: Slurm | None = None

    @classmethod
    def read(cls, jobs: Any = None, shard: Any = None, slurm: bool | Mapping[str, Any] | None = None) -> "Spread":
        with blame("--jobs"):
            if (jobs := options.convert(jobs, Count | None)) and jobs > MAX_JOBS:
                raise InputError(f"the limit is {MAX_JOBS:,}, but got {jobs:,}.")
        cluster = None if slurm in (None, False) else Slurm.read(slurm if isinstance(slurm, Mapping) else {})
        return cls(jobs=jobs, shard=(0, 1) if shard is None else _shard(shard), slurm=cluster)

    def lanes(self, devices: Sequence[str]) -> list[str]:
        """The device of each local worker."""
        if self.jobs and self.jobs < len(devices):
            raise InputError(f"--jobs {self.jobs} would leave some of the {len(devices)} devices unused.")
        return [devices[number % len(devices)] for number in range(self.jobs or len(devices))]


def _shard(given: Any) -> tuple[int, int]:
    match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", str(given))
    if not match or int(match[1]) > int(match[2]) or not int(match[2]):
        raise InputError(f"--shard takes i/n, with i from 0 to n-1 or from 1 to n, but got {given!r}.")
    return int(match[1]) % int(match[2]), int(match[2])  # n/n is 0/n, so an array may count either way


def _minutes(given: Any) -> int:
    """Of a time as sbatch reads it: M, M:S, H:M:S, D-H, D-H:M or D-H:M:S."""
    match = _DURATION.fullmatch(str(given).strip())
    days, *parts = match.groups() if match else (None,)
    units = (3600, 60, 1) if days or all(parts) else (60, 1, 0)
    seconds = 86400 * int(days or 0) + sum(int(part or 0) * unit for part, unit in zip(parts, units, strict=False))
    if seconds < 180:  # a job is warned up to two minutes before its limit, and would be requeued at once
        raise InputError(f"--time-limit takes minutes, H:MM:SS or DAYS-HOURS, from 3 minutes up, but got {given!r}.")
    return -(-seconds // 60)
