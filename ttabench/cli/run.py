"""`ttabench run`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ttabench.cli.flags import command, read_assignments
from ttabench.cli.report import FORMATS, show_sweep
from ttabench.errors import InputError

if TYPE_CHECKING:
    from ttabench.jobs.spread import Spread
    from ttabench.suite.definition import Suite


def declare(top: Any) -> None:
    flag = command(top, "run", run, "Run a suite and print its table. Lists of values, with commas, are swept.")
    declare_suite(flag)
    declare_spread(flag)
    flag("--dry-run", action="store_true", help="only list the runs, and the data and weights that are missing")
    flag("--out", type=Path, default=Path("results"), metavar="DIR", help="default: results")
    flag("--format", choices=FORMATS, default="table")


def declare_suite(flag: Any) -> None:
    flag("--suite", metavar="NAME|FILE.yaml", help="default: demo, or folder if --data is given")
    flag("--methods", action="append", metavar="LIST", help="such as aws,tent+membn,./mine.py:Mine; source always runs")
    flag("--dataset", metavar="LIST", help="default: the suite's")
    flag("--model", metavar="LIST", help="each a NAME, timm:NAME or FILE.py:FUNCTION")
    flag("--checkpoint", metavar="FILE", help="weights for the model")
    flag("--head", metavar="linear|prototype", help="default: linear, or prototype if the model has no head")
    flag("--data-root", metavar="DIR", help="where the standard datasets are; default: $TTABENCH_DATA")
    flag("--data", metavar="DIR", help="your own images, in DIR/<domain>/<class>/<images>")
    flag("--source", metavar="DIR", help="clean images in class folders, for prototypes and methods that need them")
    flag("--setting", metavar="LIST", help="such as continual or single")
    flag("--domains", metavar="LIST", help="the stream's domains, in order")
    flag("--severity", metavar="LIST", help="default: 5")
    flag("--samples", metavar="N", help="images per domain, spread over the classes")
    flag("--batch-size", metavar="LIST")
    flag("--seeds", metavar="LIST")
    flag(
        "--set",
        dest="assignments",
        action="append",
        default=[],
        metavar="OWNER.OPTION=LIST",
        help="such as tent.lr=1e-3",
    )
    flag("--device", metavar="LIST", help="such as cpu or cuda:0,cuda:1; default: cuda if there is one")
    flag("--precision", metavar="fp32|tf32|bf16", help="default: fp32")
    flag("--compile", action="store_const", const=True, help="compile the model, and replay small steps as CUDA graphs")


def declare_spread(flag: Any) -> None:
    flag("--jobs", metavar="N", help="worker processes, or with --slurm, jobs; default: one for each device")
    flag("--shard", metavar="I/N", help="do only this part of the runs; I counts from 0 or from 1")
    flag("--slurm", action="store_true", help="submit the runs as a job array, and wait for them")
    flag("--partition", metavar="NAME", help="for --slurm")
    flag("--gpus", metavar="N", help="for each Slurm job; default: 1, or 0 with --device cpu")
    flag("--time-limit", metavar="H:MM:SS", help="after which a Slurm job is requeued; default: 4:00:00")
    flag("--sbatch", action="append", metavar="KEY=VALUE", help="any other option of sbatch, such as mem=32G")


def read_suite(flags: dict[str, Any]) -> "Suite":
    """From all the flags that are left, so call it last."""
    from ttabench.suite.loading import load_suite

    name, methods, options = flags.pop("suite"), flags.pop("methods"), read_assignments(flags.pop("assignments"))
    return load_suite(name, flags | {"methods": methods and ",".join(methods), "options": options})


def read_spread(flags: dict[str, Any]) -> "Spread":
    """Takes its own flags out."""
    from ttabench.jobs.spread import Spread

    slurm = {key: value for key in ("partition", "gpus", "time_limit", "sbatch") if (value := flags.pop(key))}
    if not (is_wanted := flags.pop("slurm")) and slurm:
        raise InputError(f"--{next(iter(slurm)).replace('_', '-')} is for Slurm jobs. Add --slurm.")
    pairs = (given.partition("=") for given in slurm.get("sbatch", ()))
    slurm["sbatch"] = {key.strip(): value.strip() if equals else True for key, equals, value in pairs}
    return Spread.read(flags.pop("jobs"), flags.pop("shard"), is_wanted and slurm)


def run(out: Path, format: str, dry_run: bool, **flags: Any) -> int:
    spread, suite, out = read_spread(flags), read_suite(flags), out.expanduser()

    from ttabench.cli.allocator import freeze_imports
    from ttabench.sweep import sweep

    if dry_run:
        return _rehearse(suite, spread, out)
    freeze_imports()
    with redirect_stdout(sys.stderr):  # whatever a plugin prints must not end up in the table
        result = sweep(suite, out, spread)
    show_sweep(suite, result.manifest, out, format)
    print(*result.failures, f"Results are in {out}.", sep="\n", file=sys.stderr)
    return 1 if result.failures else 0


def _rehearse(suite: "Suite", spread: "Spread", out: Path) -> int:
    from ttabench.dryrun import describe_runs
    from ttabench.sweep import choose_devices

    with redirect_stdout(sys.stderr):
        text = describe_runs(suite, out, choose_devices(suite, spread)[0])
    print(text)
    return 0
