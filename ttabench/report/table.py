"""From the results of one table to its cells: means over seeds, gains, marks and notes."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf

from ttabench.report.caption import caption, notes
from ttabench.report.layouts import ALL, Sheet, revisits, spread
from ttabench.report.marks import GAPS, explained, marks, marks_in
from ttabench.report.model import Cell, Row, Table
from ttabench.report.pooling import Value, mean_or_mark, pooled, with_interval
from ttabench.report.remarks import remarks
from ttabench.report.result import Record, Result, default_metric, grouped, measure
from ttabench.report.spec import METRICS, Presentation

MEAN, GAIN = "Mean", "Gain"
Series = dict[int | None, Value]  # by seed


@dataclass
class _Line:
    """A row's figures, before they are pooled over seeds."""

    section: str
    label: str
    results: list[Result]
    columns: dict[str, Series] = field(default_factory=dict)
    mean: Series = field(default_factory=dict)
    baseline: "_Line | None" = None


def build_table(sheet: Sheet, look: Presentation, metric: str = "") -> Table:
    results = sheet.results
    metric = metric or look.metric or default_metric(results)
    table = _Builder(sheet, look, metric).table()
    timed = bool({"time", "memory"} & {metric, *look.show * sheet.spreads_runs})
    table.notes += dict.fromkeys([*_mark_notes(table), *remarks(sheet, timed=timed), *notes(results), *look.notes])
    table.caption += look.oddities
    return table


class _Builder:
    def __init__(self, sheet: Sheet, look: Presentation, metric: str) -> None:
        self.sheet, self.look, self.name, self.metric = sheet, look, metric, METRICS[metric]
        self.digits = look.digits if look.digits is not None and self.metric.is_score else self.metric.digits
        self.has_mean = look.mean or sheet.layout in ("domain", "round", "batch_size")
        self.lines = _lines(sheet.results)
        self.is_contest = self.metric.is_score and not all(line.results[0].is_source for line in self.lines)
        self.has_gains = self.is_contest and not self.has_mean and sheet.layout != "option"  # one for each column
        if sheet.spreads_runs:
            self._spread()
        else:
            self._gather()
        if look.ranked:
            sections = grouped(self.lines, lambda line: line.section).values()
            self.lines = [line for lines in sections for line in sorted(lines, key=self._rank)]

    def table(self) -> Table:
        headings: dict[tuple[int, str], bool] = {}  # with whether more is better
        rows = []
        for line in self.lines:
            entries = list(self._cells(line))
            headings = {(number, heading): is_more for number, (heading, _, is_more) in enumerate(entries)}
            rows.append(Row(line.label, [cell for _, cell, _ in entries], self._marks(line), line.section))
        for section in grouped(rows, lambda row: row.section).values():
            for (number, _), is_more in headings.items() if len(section) > 1 else ():
                _embolden(section, number, is_more)
        lead = f"{self.look.title}. " * bool(self.look.title) + self.metric.title
        lead += " by batch size" * (self.sheet.layout == "batch_size")
        results, layout = self.sheet.results, self.sheet.layout
        text = caption(results, lead, shared_only=True)
        return Table(text, [name for _, name in headings], rows, [], layout, self.name, results)

    def _rank(self, line: _Line) -> tuple[bool, float]:
        """`source`, then from the best mean to the worst, then the lines that have none."""
        mean, sign = mean_or_mark(list(line.mean.values())), -1 if self.metric.higher_is_better else 1
        return not line.results[0].is_source, inf if isinstance(mean, str) else sign * mean

    def _spread(self) -> None:
        """Fill the lines of a layout that spreads each run over the columns."""
        columns, parts = spread(self.sheet.results, self.sheet.layout)
        for line in self.lines:
            line.columns = {column: {} for column in columns}
            for seed, pieces in grouped(line.results, lambda result: result.seed).items():
                gap = next((GAPS.get(piece.gap, "-") for piece in pieces if piece.gap), "")
                own = {name: rows for piece in pieces for name, rows in parts[piece].items()}
                # Of a run that stopped, a mean over several stretches may lack some of them.
                is_partial = gap and (self.sheet.layout == "round" or any(map(revisits, pieces)))
                for column, series in line.columns.items():
                    series[seed] = self._of_rows(own[column]) if column in own and not is_partial else gap or "-"
            line.mean = _series(line.results, self.name)

    def _gather(self) -> None:
        """Fill the lines of a layout that gives each run one column."""
        columns = [name for name in dict.fromkeys(self.sheet.columns.values()) if name != ALL] or [ALL]
        for line in self.lines:
            own = grouped(line.results, self.sheet.columns.__getitem__)
            line.columns = {column: _series(own.get(column, own.get(ALL, [])), self.name) for column in columns}
            seeds = dict.fromkeys(result.seed for result in line.results)
            line.mean = {seed: mean_or_mark([each.get(seed, "-") for each in line.columns.values()]) for seed in seeds}

    def _of_rows(self, rows: list[Record]) -> Value:
        for row in rows:
            if row["status"] != "ok":
                return GAPS.get(row["status"], "-")
        value = measure(rows, self.name)
        return "-" if value is None else value

    def _cells(self, line: _Line) -> Iterator[tuple[str, Cell, bool]]:
        """Each heading, with this line's cell and whether more is better."""
        is_more, base = self.metric.higher_is_better, line.baseline
        for column, series in line.columns.items():
            cell = pooled(series.values(), self.digits)
            if self.sheet.spreads_runs:
                yield column, cell, is_more
                continue
            gain = self._gain(series, base.columns[column] if base else {})
            yield column, replace(cell, flag="!" * _is_loss(gain)), is_more
            if self.has_gains:
                yield f"{column} gain", gain, True
        if self.has_mean:
            yield MEAN, pooled(line.mean.values(), self.digits), is_more
            if self.is_contest or (self.metric.is_score and len(self.lines) == 1):
                yield GAIN, self._gain(line.mean, base.mean if base else {}), True
        if self.sheet.spreads_runs:
            if peak := self._peak_severity:
                tops = [replace(each, rows=[r for r in each.rows if r["severity"] == peak]) for each in line.results]
                yield f"Severity {peak}", pooled(_series(tops, self.name).values(), self.digits), is_more
            for name in self.look.show:
                shown = METRICS[name]
                yield (
                    shown.heading,
                    pooled(_series(line.results, name).values(), shown.digits),
                    shown.higher_is_better,
                )

    @cached_property
    def _peak_severity(self) -> int | None:
        graded = [result for result in self.sheet.results if revisits(result) == "severities"]
        return max((row["severity"] or 0 for result in graded for row in result.rows), default=None)

    def _gain(self, series: Series, baseline: Series) -> Cell:
        """Gains compare the same seeds, and so the same streams."""
        if not self.metric.is_score or (own := pooled(series.values(), self.digits)).value is None:
            return Cell(mark=own.mark if self.metric.is_score else "")
        sign = 1 if self.metric.higher_is_better else -1
        pairs = [(value, baseline.get(seed, "")) for seed, value in series.items()]
        gain = pooled(["" if isinstance(b, str) else sign * (float(a) - b) for a, b in pairs], self.digits)
        return replace(gain, spread=None) if series is baseline else with_interval(gain, len(pairs))

    def _marks(self, line: _Line) -> str:
        is_worse = self.has_mean and line.baseline is not None and _is_loss(self._gain(line.mean, line.baseline.mean))
        return marks(line.results, is_worse=is_worse)


def _series(results: list[Result], metric: str) -> Series:
    """Runs that share a seed and a cell each cover some of its domains."""
    series: Series = {}
    by_seed = grouped(results, lambda result: result.seed)
    most = max(map(len, by_seed.values()), default=0)
    for seed, pieces in by_seed.items():
        rows = [row for piece in pieces for row in piece.counted(metric)]
        status = next((piece.status for piece in pieces if piece.status != "ok"), "ok")
        value = measure(rows, metric) if status == "ok" and len(pieces) == most else None
        series[seed] = GAPS.get(status, "-") if value is None else value
    return series


def _is_loss(gain: Cell) -> bool:
    return (gain.value or 0) < -1e-9


def _lines(results: list[Result]) -> list[_Line]:
    """By section, with `source` first and a method's variants together."""
    lines = []
    for section, same in grouped(results, lambda result: result.section).items():
        same.sort(key=lambda result: not result.is_source)
        names = grouped(same, lambda result: result.name).values()
        own = [
            _Line(section, label, group)
            for variants in names
            for label, group in grouped(variants, lambda result: result.label).items()
        ]
        sources = [line for line in own if line.results[0].is_source]
        keys = [{result.key for result in source.results} for source in sources]
        for line in own:
            fitting = [source for source, known in zip(sources, keys, strict=True) if line.results[0].key in known]
            line.baseline = sources[0] if len(sources) == 1 else fitting[0] if len(fitting) == 1 else None
        lines += own
    return lines


def _embolden(rows: list[Row], column: int, is_more: bool) -> None:
    """Mark the best of a column as it is printed."""
    shown = {id(row): round(cell.value, cell.digits) for row in rows if (cell := row.cells[column]).value is not None}
    best = (max if is_more else min)(shown.values(), default=None)
    for row in rows:
        if id(row) in shown and shown[id(row)] == best:
            row.cells[column] = replace(row.cells[column], best=True)


def _mark_notes(table: Table) -> Iterator[str]:
    yield from explained(marks_in(table.rows))
    if any(cell.interval for row in table.rows for cell in row.cells):
        yield "After a gain stands its 95% interval, from the paired differences over seeds (Student's t)."
