"""`ttabench run`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from ttabench.cli.flags import command, read_assignments
from ttabench.cli.report import FORMATS, show_sweep


def declare(top: Any) -> None:
    flag = command(top, "run", run, "Run a suite and print its table. Lists of values, with commas, are swept.")
    flag("--suite", metavar="NAME|FILE.yaml", help="default: demo, or folder if --data is given")
    flag("--methods", action="append", metavar="LIST", help="such as aws,tent+membn,./mine.py:Mine; source always runs")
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
    flag("--device", help="such as cpu or cuda:1; default: cuda if there is one")
    flag("--precision", metavar="fp32|tf32|bf16", help="default: fp32")
    flag("--compile", action="store_const", const=True, help="compile the model, and replay small steps as CUDA graphs")
    flag("--out", type=Path, default=Path("results"), metavar="DIR", help="default: results")
    flag("--format", choices=FORMATS, default="table")


def run(
    suite: str | None, methods: list[str] | None, assignments: list[str], out: Path, format: str, **flags: Any
) -> int:
    from ttabench.suite import load_suite

    chosen = load_suite(
        suite, flags | {"methods": methods and ",".join(methods), "options": read_assignments(assignments)}
    )

    from ttabench.cli.allocator import keep_freed_memory
    from ttabench.sweep import sweep

    keep_freed_memory()
    with redirect_stdout(sys.stderr):  # whatever a plugin prints must not end up in the table
        result = sweep(chosen, out.expanduser())
    show_sweep(chosen, result.frame, result.absent, out.expanduser(), format)
    print(*result.failures, f"Results are in {out}.", sep="\n", file=sys.stderr)
    return 1 if result.failures else 0
