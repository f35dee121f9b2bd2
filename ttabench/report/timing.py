"""The layout `timing`: how long a model takes to prepare, and then to adapt."""

from collections.abc import Callable
from dataclasses import replace

from ttabench.report.caption import caption, notes
from ttabench.report.layouts import DATASETS
from ttabench.report.model import Cell, Row, Table, duration
from ttabench.report.result import Result, grouped
from ttabench.report.spec import Presentation
from ttabench.report.table import GAPS, MARKS, marks, pooled

_TRAINING = "source_training"  # the method whose set-up is one epoch
_EXTRAPOLATED = "~"


def timing_table(results: list[Result], look: Presentation) -> Table:
    """Preparation by dataset or, if any method adapts, the phases of each method."""
    names = DATASETS | look.names
    trainings = [result for result in results if result.method == _TRAINING]
    others = [result for result in results if result.method != _TRAINING]
    if all(result.is_source for result in others):
        # A model with its own head needs no preparation but its training.
        shown = [each for each in results if not each.is_source or each.cell["request"]["head"] == "prototype"]
        columns, rows = _by_dataset(shown, names)
    else:
        columns, rows = ["Preparation", "Adaptation", "Total"], _by_phase(shown := others, trainings, names)
    remarks = [
        f"{_EXTRAPOLATED} Extrapolated from one timed epoch on {names.get(each.cell['dataset'], each.cell['dataset'])}: "
        f"{duration(seconds)} × {each.options['epochs']}."
        for each in trainings
        if (seconds := each.measure("setup_seconds")) is not None
    ]
    used = {*"".join(row.marks for row in rows), *(c.mark for row in rows for c in row.cells if c.value is None)}
    remarks += [f"{mark} {meaning}" for mark, meaning in MARKS.items() if mark in used]
    if devices := sorted({row["device"] for result in results for row in result.rows} - {""}):
        remarks.append(f"Measured on {' and '.join(devices)}{', and so not comparable' * (len(devices) > 1)}.")
    text = caption(shown, f"{look.title}. " * bool(look.title) + "Time from cold caches")
    return Table(text, columns, rows, [*remarks, *notes(results), *look.notes], "timing", "time", results)


def _by_dataset(results: list[Result], names: dict[str, str]) -> tuple[list[str], list[Row]]:
    datasets = list(dict.fromkeys(result.cell["dataset"] for result in results))
    rows = []
    for label, own in grouped(results, lambda result: result.label).items():
        places = grouped(own, lambda result: result.cell["dataset"])
        rows.append(Row(label, [_cell(places.get(dataset, []), _preparation) for dataset in datasets]))
    return [names.get(dataset, dataset) for dataset in datasets], rows


def _by_phase(results: list[Result], trainings: list[Result], names: dict[str, str]) -> list[Row]:
    rows = []
    for (section, model, label), own in grouped(results, lambda each: (each.section, each.cell["model"], each.label)).items():
        preparation, adaptation = _cell(own, _preparation), _cell(own, _adaptation)
        if training := [each for each in trainings if each.cell["model"] == model]:
            preparation = _sum(_cell(training, _preparation), preparation)
        cells = [preparation, adaptation, _sum(preparation, adaptation)]
        rows.append(Row(label, cells, marks(own), section))
    return rows


def _preparation(result: Result) -> float | None:
    head, setup = result.measure("head_seconds"), result.measure("setup_seconds")
    epochs = result.options.get("epochs", 1) if result.method == _TRAINING else 1
    return None if head is None or setup is None else head + setup * epochs


def _adaptation(result: Result) -> float | None:
    milliseconds = result.measure("time")
    return milliseconds and milliseconds * sum(row["samples"] for row in result.rows) / 1000


def _cell(results: list[Result], seconds: Callable[[Result], float | None]) -> Cell:
    values = [GAPS.get(each.status, "-") if (value := seconds(each)) is None else value for each in results]
    return replace(pooled(values, None), flag=_EXTRAPOLATED * any(each.method == _TRAINING for each in results))


def _sum(first: Cell, second: Cell) -> Cell:
    if first.value is None or second.value is None:
        return first if first.value is None else second
    return Cell(first.value + second.value, digits=None, flag=first.flag or second.flag)
