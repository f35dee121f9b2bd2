"""From a report to its charts, and to their files."""

import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import get_args

from ttabench.errors import blame, some
from ttabench.report.caption import wording
from ttabench.report.model import Report
from ttabench.report.plots import samples, scores
from ttabench.report.plots.canvas import Chart
from ttabench.report.plots.series import Group, groups
from ttabench.report.plots.spec import KINDS, Plot
from ttabench.report.plots.stream import is_ordered, stream
from ttabench.storage import replacing

FORMATS = ("png", "pdf")
_PER_SAMPLE = "the runs' predictions/ folders"
# Each kind, and what it cannot be drawn without.
_PAINTERS: dict[str, tuple[Callable[[Group], Iterator[Chart]], str]] = {
    "stream": (stream, "results that ttabench made"),
    "sweep": (scores.sweep, "runs that have the option {x!r}"),
    "cost": (scores.cost, "finished runs with their costs"),
    "domains": (scores.domains, "results"),
    "means": (scores.means, "results"),
    "entropy": (samples.entropy, _PER_SAMPLE),
    "features": (samples.features, "runs made with `keep_features: true`"),
    "transitions": (samples.transitions, f"finished runs of source and another method, with {_PER_SAMPLE}"),
}


def charts(report: Report) -> dict[Plot, Iterator[Chart]]:
    """The suite's own plots or, if it has none, those that the results allow."""
    return {plot: _charts(report, plot) for plot in report.look.plot or _usual(report)}


def _usual(report: Report) -> list[Plot]:
    made = [result for result in report.results if result.rows]
    streams = {is_ordered(result) and result.rows[0]["miou"] is None for result in made}
    wanted = {
        "stream": True in streams,
        "domains": False in streams,
        "sweep": len({each.key for each in made}) > len({each.key_without("batch_size") for each in made}),
        "cost": any(result.measure("time") for result in made),
    }
    metric = report.look.metric
    return [Plot(kind, y=metric * (metric in get_args(KINDS[kind]["y"]))) for kind in filter(wanted.get, wanted)]


def _charts(report: Report, plot: Plot) -> Iterator[Chart]:
    for group in groups(report.results, plot, report.look):
        yield from _PAINTERS[plot.kind][0](group)


def write_plots(report: Report, folder: Path) -> Iterator[Path]:
    found = {plot: list(own) for plot, own in charts(report).items()}
    for plot in (plot for plot, own in found.items() if not own):
        absent = {*map(str.lower, plot.methods)} - {each.method.lower() for each in report.results if each.rows}
        need = f"results of {some(sorted(absent))}" if absent else _PAINTERS[plot.kind][1].format(x=plot.axis)
        print(f"There is no {plot.kind} plot: it needs {need}.", file=sys.stderr)
    taken: Counter[str] = Counter()
    for plot, own in found.items():
        for chart, distinction in zip(own, _distinctions(own), strict=True):
            stem = re.sub(r"[^\w+]+", "-", f"{report.name} {plot.kind} {distinction}", flags=re.ASCII).strip("-")[:100]
            taken[stem.lower()] += 1
            stem += f".{taken[stem.lower()]}" * (taken[stem.lower()] > 1)
            for format, content in zip(FORMATS, chart.files(*FORMATS), strict=True):
                path = folder / f"{stem}.{format}"
                with blame(f"Cannot write {path}"), replacing(path) as temporary:
                    temporary.write_bytes(content)
                yield path


def _distinctions(charts: list[Chart]) -> list[str]:
    """For each chart, the first few facts that tell it from the others."""
    names: list[str] = []

    def kinds(names: list[str]) -> int:
        return len({str([chart.facts.get(name) for name in names]) for chart in charts})

    for name in dict.fromkeys(name for chart in charts for name in chart.facts):
        names += [name] * (kinds([*names, name]) > kinds(names))
    return [wording({name: chart.facts.get(name, []) for name in names}) for chart in charts]
