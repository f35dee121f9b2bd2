"""The layout `timing`: how long a model takes to prepare, and then to adapt."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from ttabench.report.caption import caption, notes
from ttabench.report.layouts import DATASETS, Sheet
from ttabench.report.marks import GAPS, explained, marks, marks_in
from ttabench.report.model import Cell, Row, Table
from ttabench.report.pooling import pooled
from ttabench.report.remarks import device_remarks, option_remarks
from ttabench.report.result import Result, grouped
from ttabench.report.spec import Presentation

_TRAINING = "source_training"  # the method whose set-up is one epoch
_EXTRAPOLATED = "~"
Clock = Callable[[Result], float | None]


def timing_table(results: list[Result], look: Presentation) -> Table:
    """The phases of each method or, if none adapts, preparation by dataset. `source` shows only under a label."""
    names = DATASETS | look.names
    shown = [result for result in results if result.label != "source"]
    if all(result.is_source or _trains(result) for result in shown):
        datasets = list(dict.fromkeys(result.cell["dataset"] for result in shown))
        columns, rows = [names.get(name, name) for name in datasets], list(_by_dataset(shown, datasets))
    else:
        columns, rows = ["Preparation", "Adaptation", "Total"], list(_by_phase(shown, names))
    text = caption(shown, f"{look.title}. " * bool(look.title) + "Time from cold caches", shared_only=True)
    text += look.oddities
    options = option_remarks(Sheet("timing", shown), [result for result in shown if result.rows])
    remarks = [*dict.fromkeys(_remarks(shown, rows, names)), *options, *notes(shown), *look.notes]
    return Table(text, columns, rows, remarks, "timing", "time", results)


def _by_dataset(results: list[Result], datasets: list[str]) -> Iterator[Row]:
    for label, own in grouped(results, lambda result: result.label).items():
        places = [[result for result in own if result.cell["dataset"] == name] for name in datasets]
        if _trains(own[0]):
            yield Row(f"{label}, one epoch", [_cell(place, _set_up) for place in places])
        yield Row(label, list(map(_preparation, places)))


def _by_phase(results: list[Result], names: dict[str, str]) -> Iterator[Row]:
    for model, same in grouped(results, lambda result: result.cell["model"]).items():
        section, training = names.get(model, model), list(filter(_trains, same))
        for label, own in grouped(same, lambda result: result.label).items():
            if _trains(own[0]):
                yield Row(f"{label}, one epoch", [_cell(own, _set_up), Cell(mark=""), Cell(mark="")], section=section)
                continue
            before = _sum(_preparation(own), _preparation(training)) if training else _preparation(own)
            during = _cell(own, _adaptation)
            yield Row(label, [before, during, _sum(before, during)], marks(own), section)


def _trains(result: Result) -> bool:
    return result.method == _TRAINING


def _set_up(result: Result) -> float | None:
    return result.measure("setup_seconds")


def _preparation(results: list[Result]) -> Cell:
    def seconds(result: Result) -> float | None:
        head, setup = result.measure("head_seconds"), _set_up(result)
        if head is None or setup is None:
            return None
        return head + setup * (result.options["epochs"] if _trains(result) else 1)

    return replace(_cell(results, seconds), flag=_EXTRAPOLATED * any(map(_trains, results)))


def _adaptation(result: Result) -> float | None:
    milliseconds = result.measure("time")
    return milliseconds and milliseconds * sum(row["samples"] for row in result.rows) / 1000


def _cell(results: list[Result], clock: Clock) -> Cell:
    return pooled([GAPS.get(each.status, "-") if (value := clock(each)) is None else value for each in results], None)


def _sum(first: Cell, second: Cell) -> Cell:
    if first.value is None or second.value is None:
        return first if first.value is None else second
    return Cell(first.value + second.value, digits=None, flag=first.flag or second.flag)


def _remarks(results: list[Result], rows: list[Row], names: dict[str, str]) -> Iterator[str]:
    made = [(result, names.get(result.cell["dataset"], result.cell["dataset"])) for result in results if result.rows]
    if counts := dict.fromkeys(f"{each.options['epochs']} on {dataset}" for each, dataset in made if _trains(each)):
        yield f"{_EXTRAPOLATED} Extrapolated: one timed epoch of source training, times {' and '.join(counts)}."
    yield from explained(marks_in(rows))
    for result, dataset in made:
        if result.status == "ok" and not result.is_source and not _trains(result):
            images, batch = sum(row["samples"] for row in result.rows), result.columns["batch_size"]
            yield f"Adaptation is the time in the method for {images:,} images of {dataset} at batch {batch}."
    yield from device_remarks(results)
