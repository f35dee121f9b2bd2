"""Which results share a chart, and which are repeats of each other. The figures are pooled as in the tables."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ttabench.errors import some
from ttabench.report.caption import caption, facts, notes, wording
from ttabench.report.layouts import Sheet
from ttabench.report.marks import GAPS, explained, marks
from ttabench.report.model import Cell
from ttabench.report.plots.canvas import Chart, Panel
from ttabench.report.plots.spec import Plot
from ttabench.report.pooling import pooled
from ttabench.report.remarks import option_remarks
from ttabench.report.result import Result, default_metric, grouped
from ttabench.report.spec import METRICS, Presentation
from ttabench.suite.names import is_scoped

MAX_SERIES = 36  # in one chart; more go on to another


@dataclass(eq=False)
class Series:
    """A table's row: one method with its options, for each seed and each value on the x axis."""

    name: str
    model: str  # where models stand side by side
    results: list[Result]
    sources: dict[Result, Result]  # each result's unadapted twin, if it has one

    @property
    def is_source(self) -> bool:
        return self.results[0].is_source

    @property
    def marks(self) -> str:
        pairs = [(own.measure("error"), source.measure("error")) for own, source in self.sources.items()]
        loss = sum(own - source for own, source in pairs if own is not None and source is not None)
        return marks(self.results, is_worse=loss > 1e-9)

    @property
    def label(self) -> str:
        gaps = ", ".join(dict.fromkeys(_gap(each) for each in self.results if each.measure("error") is None))
        return " ".join(
            filter(None, [f"{self.model}:" * bool(self.model), self.name, self.marks, gaps and f"({gaps})"])
        )


@dataclass
class Group:
    """The series of one chart."""

    plot: Plot
    look: Presentation
    series: list[Series]
    notes: list[str]

    @property
    def results(self) -> list[Result]:
        return [result for series in self.series for result in series.results]

    @property
    def metric(self) -> str:
        return self.plot.y or default_metric(self.results)

    @property
    def title(self) -> str:
        return METRICS[self.metric].title

    def first_repeats(self) -> "Group":
        """For plots of single images, which cannot be averaged."""
        firsts = [replace(each, results=[min(each.results, key=lambda run: run.seed or 0)]) for each in self.series]
        return replace(self, plot=replace(self.plot, over=""), series=firsts)

    def chart(self, lead: str, panels: Sequence[Panel], *remarks: str, **shape: Any) -> Chart:
        lead = f"{self.look.title}. " * bool(self.look.title) + lead
        text = caption(self.results, lead, shared_only=bool(self.plot.beside))
        return Chart(text, panels, [*filter(None, remarks), *self._notes()], facts(self.results), **shape)

    def _notes(self) -> Iterator[str]:
        results, varying = self.results, [name for name, values in facts(self.results).items() if len(values) > 1]
        for model, own in grouped(self.series, lambda each: each.model).items() if self.plot.beside else ():
            stated = facts(replace(self, series=own).results)
            if text := wording({name: stated.get(name, []) for name in varying}):
                yield f"{model}: {text}."
        if self.plot.over:
            yield f"Means and standard deviations are also over {self.plot.over}."
        yield from explained({mark for series in self.series for mark in series.marks})
        places = {result: str(value_of(result, self.plot.axis)) if self.plot.axis else "" for result in results}
        yield from option_remarks(Sheet(self.plot.kind, results, places), [each for each in results if each.rows])
        yield from [*self.notes, *notes(results)]
        if self.look.quirks:
            yield self.look.oddities.strip()
        yield from self.look.notes


def _gap(result: Result) -> str:
    return result.status if result.status in GAPS else "incomplete" if result.rows else "not run"


def mean_of(results: list[Result], metric: str | Callable[[Result], float | None]) -> Cell:
    """No mean unless every repeat has a figure."""
    values = [metric(result) if callable(metric) else result.measure(metric) for result in results]
    return pooled(["-" if value is None else value for value in values], 1)


def value_of(result: Result, name: str) -> Any:
    """A column, an option of the protocol or an option of the method; None where it does not apply."""
    if name in ("batch_size", "severity"):
        return result.columns[name]
    return result.options.get(option) if (option := _option(result, name)) else result.protocol.get(name)


def _option(result: Result, name: str) -> str:
    """What this run calls `lr` or `tent.lr`; nothing if that is another method's."""
    owner, _, option = name.rpartition(".")
    if owner not in ("", result.method, *result.method.split("+")):
        return ""
    return name if name in result.options else option


def groups(results: list[Result], plot: Plot, look: Presentation) -> Iterator[Group]:
    """One for each protocol, apart from what the plot itself varies. Costs are compared only on one device."""

    def device(result: Result) -> str:
        return " and ".join(sorted({row["device"] for row in result.rows if plot.is_timed}))

    free = [name for name in (plot.axis, plot.over) if name]
    placed, unplaced = _with_protocols(results)
    for same in grouped(placed, lambda each: (*each.changes, each.key_without(*free, plot.beside))).values():
        absent = [each for each in unplaced if each.changes == same[0].changes]
        names = dict.fromkeys(", ".join(filter(None, [each.section, each.label])) for each in absent)
        remarks = [f"Not run yet, and so not drawn: {some(names)}."] * bool(names)
        devices = {each: device(each) for each in same if each.rows}
        for name in dict.fromkeys(devices.values()):
            here = [each for each in same if devices.get(each, name) == name]
            series = [each for each in _series(here, plot, look, free) if _is_chosen(each, plot)]
            for page in pages(series, MAX_SERIES):
                yield Group(plot, look, page, [f"Costs were measured on {name}."] * bool(name) + remarks)


def pages(series: list[Series], size: int) -> list[list[Series]]:
    """As few even parts as have at most `size` methods each, with `source` in all of them."""
    sources = [each for each in series if each.is_source]
    others = [each for each in series if not each.is_source]
    if not others or len(sources) > size:
        sources, others = [], series
    if (count := -(-len(others) // size)) == 1:
        return [series]
    return [sources + others[len(others) * i // count : len(others) * (i + 1) // count] for i in range(count)]


def _is_chosen(series: Series, plot: Plot) -> bool:
    return not plot.methods or series.results[0].method.lower() in map(str.lower, plot.methods)


def _series(results: list[Result], plot: Plot, look: Presentation, free: list[str]) -> list[Series]:
    def identity(result: Result) -> tuple[str, str, Any]:
        hidden = {_option(result, name) or name for name in free}
        variant = {name: value for name, value in result.variant.items() if name not in hidden}
        model: str = result.cell["model"] if result.cell.get("declared") else result.columns["model"]
        name = replace(result, variant=variant).label
        return name, look.names.get(model, model) if plot.beside else "", result.key_without(*free)

    sources = {(result.key, result.seed): result for result in results if result.is_source}
    series = []
    for (name, model, _), own in grouped(results, identity).items():
        # Two runs at one point with one seed are versions of each other, and no repeats.
        points = grouped(own, lambda result: (result.seed, *(str(value_of(result, name)) for name in free)))
        kept = [max(same, key=lambda result: result.version) for same in points.values()]
        twins = {each: sources[each.key, each.seed] for each in kept if (each.key, each.seed) in sources}
        # Beside a cost, "worse than source" would seem to be about the cost.
        series.append(Series(name, model, kept, twins if METRICS[plot.y or "error"].is_score else {}))
    models = list(dict.fromkeys(each.model for each in series))
    return sorted(series, key=lambda each: (models.index(each.model), not each.is_source))


def _with_protocols(results: list[Result]) -> tuple[list[Result], list[Result]]:
    """A suite's cell that has not run borrows the protocol of one that has. The second list found none."""

    def place(result: Result) -> str:
        request = result.cell.get("request", {})
        options = {key: value for key, value in request.get("options", {}).items() if is_scoped(key)}
        return json.dumps([result.changes, request | {"method": "", "options": options}], sort_keys=True)

    blank = [result for result in results if not result.rows and not result.columns["run"]]
    known = {place(result): result for result in results if result.columns["run"]} if blank else {}
    borrowed = {}
    for result in blank:
        if other := known.get(place(result)):
            own = {"method": result.method, "seed": result.seed, "options": "", "uses_source": False, "caveat": ""}
            borrowed[result] = replace(result, columns=other.columns | own)
    unplaced = dict.fromkeys(result for result in blank if result not in borrowed)
    return [borrowed.get(result, result) for result in results if result not in unplaced], list(unplaced)
