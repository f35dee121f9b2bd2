"""`ttabench report`."""

import gc
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ttabench.cli.flags import command
from ttabench.errors import unknown
from ttabench.report.spec import LAYOUTS, METRICS

if TYPE_CHECKING:
    from ttabench.report.model import Report
    from ttabench.suite.definition import Suite

FORMATS = ["table", "markdown", "latex", "html", "csv"]
_GROUPS = {"passes": ["forwards", "backwards"], "cost": ["time", "memory", "forwards", "backwards"]}


def declare(top: Any) -> None:
    flag = command(top, "report", report, "Print the tables of stored results.")
    flag("paths", nargs="*", type=Path, metavar="PATH", help="CSV files, or folders of them; default: results")
    flag("--suite", metavar="NAME|FILE.yaml", help="only this suite's cells, in its own layout")
    flag("--published", action="store_true", help="add the figures of the suite's paper, and the differences")
    flag("--layout", choices=[name for name in LAYOUTS if name != "timing"], help="what the columns are")
    flag("--metric", choices=list(METRICS), help="what the cells hold; default: error, or miou")
    flag("--show", metavar="LIST", help="further metrics, such as ece,time,memory,passes; cost is the last three")
    flag("--ranked", action="store_true", help="order the rows from the best mean to the worst")
    flag("--plots", type=Path, metavar="DIR", help="write plots there, as PNG and PDF")
    flag("--format", choices=FORMATS, default="table")


def report(
    paths: list[Path],
    suite: str | None,
    published: bool,
    show: str | None,
    plots: Path | None,
    format: str,
    **look: Any,
) -> int:
    from ttabench.report.build import stored_report
    from ttabench.report.spec import Presentation

    paths = [path.expanduser() for path in paths] or [Path("results")]
    chosen = _suite(suite) if suite else None
    look["show"] = show and _metrics(show)
    presentation = replace(chosen.report if chosen else Presentation(), **{key: v for key, v in look.items() if v})
    gc.disable()  # it would scan the rows again and again as they are read, and find nothing
    try:
        built = stored_report(paths, presentation, chosen, with_published=published)
    finally:
        gc.enable()
    _show(built, format, plots or (_plot_folder(paths[0]) if built.plot else None))
    return 0


def show_sweep(suite: "Suite", manifest: Path, out: Path, format: str) -> None:
    """What `ttabench run` prints."""
    from ttabench.report.build import sweep_report

    built = sweep_report(suite, manifest)
    _show(built, format, _plot_folder(out) if built.plot else None)


def _suite(name: str) -> "Suite":
    """Results keep their suite's name, which is enough to find them when its file is not at hand."""
    from ttabench.registry import SUITES
    from ttabench.suite.definition import Suite
    from ttabench.suite.layers import is_file_name
    from ttabench.suite.loading import load_suite

    is_at_hand = Path(name).expanduser().is_file() or name.lower() in SUITES.entries()
    if not is_at_hand and "/" in name and not is_file_name(name):
        raise unknown("suite", name, SUITES.entries())
    return load_suite(name, {}, runnable=False) if is_at_hand else Suite(name=Path(name).stem)


def _metrics(text: str) -> list[str]:
    names = [name for word in text.lower().replace(",", " ").split() for name in _GROUPS.get(word, [word])]
    for name in set(names) - set(METRICS):
        raise unknown("metric", name, [*METRICS, *_GROUPS])
    return list(dict.fromkeys(names))


def _plot_folder(path: Path) -> Path:
    return (path if path.is_dir() else path.parent) / "plots"


def _show(built: "Report", format: str, plots: Path | None) -> None:
    if format == "html":
        from ttabench.report.html import page

        print(page(built))
    else:
        from ttabench.report.render import show

        show(built.tables, format)
    if plots and any(result.rows for result in built.results):
        from ttabench.report.plots.files import write_plots

        for path in write_plots(built, plots.expanduser()):
            print(f"Wrote {path}.", file=sys.stderr)
