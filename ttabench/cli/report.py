"""`ttabench report`."""

from pathlib import Path
from typing import Any

from ttabench.cli.flags import command
from ttabench.errors import InputError, unknown

FORMATS = ["table", "markdown", "latex", "csv"]


def declare(top: Any) -> None:
    flag = command(top, "report", report, "Print the tables of stored results.")
    flag("paths", nargs="+", type=Path, metavar="PATH", help="CSV files, or folders of them")
    flag("--suite", metavar="NAME", help="only the runs that this suite made")
    flag("--format", choices=FORMATS, default="table")


def report(paths: list[Path], suite: str | None, format: str) -> int:
    from ttabench.report.render import show
    from ttabench.report.table import build_tables
    from ttabench.results import find_results, read_results

    frame = read_results(find_results(paths))
    if frame.empty:
        raise InputError(f"There are no results in {', '.join(map(str, paths))}.")
    if suite:
        name = Path(suite).stem if suite.endswith((".yaml", ".yml")) else suite
        if name not in set(frame["suite"]):
            raise unknown("suite in these results", name, filter(None, frame["suite"].unique()))
        frame = frame[frame["suite"] == name]
    show(build_tables(frame.sort_values("finished", kind="stable")), format)
    return 0


def show_sweep(suite: Any, frame: Any, absent: Any, out: Path, format: str) -> None:
    """What `ttabench run` prints."""
    from ttabench.report.render import show
    from ttabench.report.table import build_tables

    show(build_tables(frame, absent), format)
