"""The main table: a row per method, a column per domain, then Mean and Gain."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any, TypeVar

import pandas as pd

from ttabench.errors import InputError
from ttabench.report.caption import PROTOCOL, caption, differences

Record = dict[str, Any]
Key = TypeVar("Key")
Column = tuple[str, int | None, int]  # the domain, its severity, and how often the run has met the two before

_MARKS = {
    "*": "Uses source data.",
    "!": "Worse than source.",
    "div": "The method diverged.",
    "n/a": "The model cannot carry the method.",
    "fail": "The run failed.",
    "-": "No result, and so no mean.",
}


@dataclass(frozen=True)
class Cell:
    value: float | None = None
    mark: str = "-"  # shown where there is no value
    best: bool = False

    def __str__(self) -> str:
        return self.mark if self.value is None else f"{round(self.value, 1) + 0:.1f}"


@dataclass
class Row:
    method: str
    label: str
    seeds: list[Any]
    means: dict[Any, float | None]  # by seed
    cells: list[Cell]
    marks: str = ""

    @property
    def title(self) -> str:
        return f"{self.label} {self.marks}".strip()


@dataclass
class Table:
    caption: str
    columns: list[str]
    rows: list[Row]
    notes: list[str] = field(default_factory=list)


def build_tables(*frames: pd.DataFrame) -> list[Table]:
    """One table for each protocol, since results under different protocols must not be compared as equals."""
    records = [row for frame in frames for row in frame.astype(object).where(frame.notna(), None).to_dict("records")]
    groups = list(_grouped(records, lambda record: tuple(record[name] for name in PROTOCOL)).values())
    tables = [_table(group) for group in groups]
    if len(tables) > 1:
        tables[-1].notes.append(f"These {len(tables)} tables are not pooled: they differ in {differences(groups)}.")
    return tables


def _grouped(records: Iterable[Any], key: Callable[[Any], Key]) -> dict[Key, list[Any]]:
    groups = defaultdict(list)
    for record in records:
        groups[key(record)].append(record)
    return groups


def _table(records: list[Record]) -> Table:
    variants = {
        variant: {seed: _latest_run(rows) for seed, rows in _grouped(group, lambda record: record["seed"]).items()}
        for variant, group in _grouped(records, lambda record: (record["method"], record["options"])).items()
    }
    runs = [run for by_seed in variants.values() for run in by_seed.values()]
    columns = list(dict.fromkeys(key for run in sorted(runs, key=len, reverse=True) for key in run if key[0]))
    labels = _labels(list(variants))
    order = list(dict.fromkeys(method for method, _ in variants))
    rows = [_row(variant[0], labels[variant], by_seed, columns) for variant, by_seed in variants.items()]
    rows.sort(key=lambda row: (row.method.lower() != "source", order.index(row.method)))
    _add_gains(rows)
    _embolden(rows)
    kept = [record for run in runs for record in run.values()]
    table = Table(caption(kept), [*_headings(columns), "Mean", "Gain"], rows)
    _annotate(table, kept)
    if replaced := len({record["run"] for record in records}) - len({record["run"] for record in kept}):
        table.notes.append(f"Left out: {replaced} earlier run(s) of the same cells, made with other code or devices.")
    return table


def _latest_run(records: list[Record]) -> dict[Column, Record]:
    """One run's rows by column. An earlier version of a run is not a second seed."""
    rows = max(_grouped(records, lambda record: record["run"]).values(), key=lambda run: run[-1].get("finished") or "")
    columns: dict[Column, Record] = {}
    visits: Counter[tuple[str, int | None]] = Counter()
    # A copy of a file repeats its rows, and adds nothing.
    for (position, *place), same in _grouped(
        rows, lambda r: (r.get("position"), r.get("domain"), r.get("severity"))
    ).items():
        if len({record.get("error") for record in same}) > 1:
            raise InputError(
                f"There are {len(same)} different errors for {same[0]['method']} on {place[0]}. "
                "Tell them apart with a column such as seed, severity, model or options."
            )
        columns[place[0], place[1], visits[place[0], place[1]]] = same[0] | {"position": position}
        visits[place[0], place[1]] += 1
    return dict(sorted(columns.items(), key=lambda item: item[1]["position"] or 0))


def _labels(variants: list[tuple[str, str]]) -> dict[tuple[str, str], str]:
    """Each method's name, with just the options that tell it from its other rows."""
    labels = {}
    for method, group in _grouped(variants, lambda variant: variant[0]).items():
        chosen = [_parse_options(options) for _, options in group]
        for variant, own in zip(group, chosen, strict=True):
            differing = [text for name, text in own.items() if any(other.get(name) != text for other in chosen)]
            labels[variant] = " ".join([method, *differing])
    return labels


def _parse_options(text: str) -> dict[str, str]:
    try:
        return {name: f"{name}={value}" for name, value in json.loads(text).items()}
    except (ValueError, AttributeError):  # someone else's file may put anything there
        return {text: text} if text else {}


def _row(method: str, label: str, runs: dict[Any, dict[Column, Record]], columns: list[Column]) -> Row:
    cells = {seed: [_cell(run, column) for column in columns] for seed, run in runs.items()}
    means = {seed: _average(each) for seed, each in cells.items()}
    for seed, run in runs.items():
        if means[seed].value is not None and len(run) < (next(iter(run.values()))["rows"] or 0):
            means[seed] = Cell()  # every run of this table stopped early
    pooled = [_average(list(column)) for column in zip(*cells.values(), strict=True)]
    by_seed = {seed: mean.value for seed, mean in means.items()}
    return Row(method, label, list(runs), by_seed, [*pooled, _average(list(means.values()))])


def _cell(run: dict[Column, Record], column: Column) -> Cell:
    record = run.get(column) or run.get((None, None, 0))  # type: ignore[arg-type]
    if record is None:
        return Cell()
    if record["status"] == "ok":
        return Cell(record["error"])
    return Cell(mark={"diverged": "div", "failed": "fail", "n/a": "n/a"}.get(record["status"], "-"))


def _average(cells: list[Cell]) -> Cell:
    """The mean of the cells or, if one has no value, its mark."""
    values = [cell.value for cell in cells if cell.value is not None]
    return (
        Cell(fmean(values))
        if cells and len(values) == len(cells)
        else next((c for c in cells if c.value is None), Cell())
    )


def _add_gains(rows: list[Row]) -> None:
    """Gains compare the same seeds, and so the same streams."""
    sources = [row for row in rows if row.method.lower() == "source"]
    baseline = sources[0].means if len(sources) == 1 else {}
    for row in rows:
        source, mean = _average([Cell(baseline.get(seed)) for seed in row.seeds]), row.cells[-1]
        gain = None if source.value is None or mean.value is None else source.value - mean.value
        row.cells.append(Cell(gain, mean.mark if mean.value is None else ""))


def _embolden(rows: list[Row]) -> None:
    """Mark the best of each column as it is printed: the lowest error, and the highest gain."""
    width = len(rows[0].cells)
    for column in range(width if len(rows) > 1 else 0):
        values = [value for row in rows if (value := row.cells[column].value) is not None]
        best = Cell((max if column == width - 1 else min)(values, default=None))
        for row in rows:
            if row.cells[column].value is not None and str(row.cells[column]) == str(best):
                row.cells[column] = replace(row.cells[column], best=True)


def _headings(columns: list[Column]) -> list[str]:
    several = len({severity for _, severity, _ in columns}) > 1
    return [f"{name}{f' {severity}' * several}{f' ({visit + 1})' * bool(visit)}" for name, severity, visit in columns]


def _annotate(table: Table, records: list[Record]) -> None:
    seeds = {record["seed"] for record in records}
    with_source = {record["method"] for record in records if record["uses_source"]}
    for row in table.rows:
        row.marks = "*" * (row.method in with_source) + "!" * ((row.cells[-1].value or 0) < -1e-9)
        if set(row.seeds) != seeds:
            table.notes.append(f"{row.label} has only seed {', '.join(map(str, row.seeds))}.")
    shown = {mark for row in table.rows for mark in (*row.marks, *(c.mark for c in row.cells if c.value is None))}
    table.notes += [f"{mark} {meaning}" for mark, meaning in _MARKS.items() if mark in shown]
    steps = {(r["method"], r["diverged_at"]): None for r in records if r.get("diverged_at")}
    table.notes += [f"{method} diverged at step {step}." for method, step in steps]
    caveats = dict.fromkeys(record["caveat"] for record in records if record["caveat"])
    table.notes += dict.fromkeys(sentence for caveat in caveats for sentence in re.split(r"(?<=\.) (?=[A-Z])", caveat))
