"""The layout `timing`: how long a model takes to prepare, and then to adapt."""

from collections.abc import Iterator
from dataclasses import replace

from ttabench.report.caption import caption, notes
from ttabench.report.layouts import DATASETS
from ttabench.report.model import Cell, Row, Table
from ttabench.report.result import Result, grouped
from ttabench.report.spec import Presentation
from ttabench.report.table import GAPS, MARKS, pooled

_TRAINING = "source_training"  # the method whose set-up is one epoch
_EXTRAPOLATED = "~"


def timing_table(results: list[Result], look: Presentation) -> Table:
    """A part that runs `source` under a label stands for building its head. If none adapts, datasets are columns."""
    names = DATASETS | look.names
    shown = [result for result in results if result.label != "source"]
    adapts = not all(map(_prepares, shown))

    def column(result: Result) -> str:
        return "Time" if adapts else names.get(result.cell["dataset"], result.cell["dataset"])

    columns, rows = list(dict.fromkeys(map(column, shown))), []
    for model, same in grouped(shown, lambda result: result.cell["model"] if adapts else "").items():
        section, phases = names.get(model, model), dict[bool, list[Cell]]()
        for label, own in grouped(same, lambda result: result.label).items():
            places = [[result for result in own if column(result) == name] for name in columns]
            if own[0].method == _TRAINING:
                rows.append(Row(f"{label}, one epoch", [_time(place) for place in places], section=section))
                label += ", all epochs"
            rows.append(Row(label, [_time(place, whole=True) for place in places], section=section))
            phases.setdefault(_prepares(own[0]), []).append(rows[-1].cells[0])
        if len(phases) == 2:
            rows.append(Row("total, at most", [_total(list(phases.values()))], section=section))
    text = caption(shown, f"{look.title}. " * bool(look.title) + "Time from cold caches", shared_only=True)
    remarks = [*dict.fromkeys(_remarks(shown, rows, names)), *notes(shown), *look.notes]
    return Table(text, columns, rows, remarks, "timing", "time", results)


def _prepares(result: Result) -> bool:
    return result.is_source or result.method == _TRAINING


def _time(results: list[Result], *, whole: bool = False) -> Cell:
    values = [GAPS.get(each.status, "-") if (value := _seconds(each, whole)) is None else value for each in results]
    return replace(pooled(values, None), flag=_EXTRAPOLATED * any(whole and each.method == _TRAINING for each in results))


def _seconds(result: Result, whole: bool) -> float | None:
    if result.is_source:
        return result.measure("head_seconds")
    setup, milliseconds = result.measure("setup_seconds"), result.measure("time")
    if setup is None or milliseconds is None:
        return None
    if result.method == _TRAINING:
        return setup * (result.options["epochs"] if whole else 1)
    return setup + milliseconds * _images(result) / 1000


def _images(result: Result) -> int:
    return sum(row["samples"] for row in result.rows)


def _total(phases: list[list[Cell]]) -> Cell:
    """The slowest way to prepare, and then the slowest method."""
    if lacking := [cell for cells in phases for cell in cells if cell.value is None]:
        return lacking[0]
    slowest = [max(cells, key=lambda cell: cell.value or 0) for cells in phases]
    return Cell(sum(cell.value or 0 for cell in slowest), digits=None, flag="".join(cell.flag for cell in slowest))


def _remarks(results: list[Result], rows: list[Row], names: dict[str, str]) -> Iterator[str]:
    trained = [result for result in results if result.method == _TRAINING and result.status == "ok"]
    counts = (f"{each.options['epochs']} on {names.get(each.cell['dataset'], each.cell['dataset'])}" for each in trained)
    if trained:
        yield f"{_EXTRAPOLATED} Extrapolated: one timed epoch, times {' and '.join(dict.fromkeys(counts))}."
    gaps = {cell.mark for row in rows for cell in row.cells if cell.value is None}
    yield from (f"{mark} {meaning}" for mark, meaning in MARKS.items() if mark in gaps)
    for result in results:
        if result.status == "ok" and not _prepares(result):
            stream = f"{_images(result):,} images of {names.get(result.cell['dataset'], result.cell['dataset'])}"
            yield f"A method's time covers its set-up and {stream} at batch {result.columns['batch_size']}, not loading."
    if devices := sorted({row["device"] for result in results for row in result.rows} - {""}):
        yield f"Measured on {' and '.join(devices)}{', and so not comparable' * (len(devices) > 1)}."
