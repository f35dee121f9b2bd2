"""The papers' own figures, alone or beside ours. They belong to a built-in suite, by its name."""

import csv
from collections.abc import Iterator
from dataclasses import replace
from importlib.resources import files

from ttabench.errors import some
from ttabench.report.model import Cell, Row, Table
from ttabench.report.result import grouped
from ttabench.suite.definition import Suite

Figure = dict[str, str]  # its table, section, row, column, value and note
CREDITS = {
    "aws": 'Han, Park, Han and Hwang, "When Test-Time Adaptation Meets Self-Supervised Models", arXiv:2506.23529',
    "membn": 'Kang, Kim, Ok and Kwak, "MemBN: Robust Test-Time Adaptation via Batch Norm with Statistics Memory", '
    "ECCV 2024, supplement",
}
_DOUBT = "?"


def published_figures(suite: str) -> list[Figure]:
    paper, slash, table = suite.lower().partition("/")
    if not slash or paper not in CREDITS:
        return []
    with (files("ttabench.benchmarks") / "published" / f"{paper}.csv").open(encoding="utf-8") as file:
        return [figure for figure in csv.DictReader(file) if figure["table"].lower() == table]


def alone(suite: Suite, figures: list[Figure], title: str) -> Table:
    columns = list(dict.fromkeys(figure["column"] for figure in figures))
    rows = list(_rows(figures, columns, suite).values())
    text = f"{suite.report.title}. {title}, as published: none of these figures was measured here."
    text += suite.report.oddities
    notes = [*_notes(suite, figures), *suite.report.notes]
    return Table(text, columns, rows, notes, suite.report.layout, suite.report.metric or "error")


def beside(table: Table, suite: Suite, figures: list[Figure]) -> Table:
    """Our table of the suite as it is written, with the paper's row and the difference under each of ours."""
    columns = list(dict.fromkeys([*table.columns, *(figure["column"] for figure in figures)]))
    theirs, rows = _rows(figures, columns, suite), []
    ours = grouped(table.rows, lambda row: row.section)
    for section in dict.fromkeys([*ours, *(section for section, _ in theirs)]):
        for row in ours.get(section, []):
            rows.append(row := replace(row, cells=row.cells + [Cell(mark="")] * (len(columns) - len(row.cells))))
            if printed := theirs.pop((section, row.label), None):
                gaps = list(map(_difference, row.cells, printed.cells))
                is_comparable = any(gap.value is not None for gap in gaps)
                rows += [printed, *[Row(row.label, gaps, "", section, "difference")] * is_comparable]
        rows += [row for row in theirs.values() if row.section == section]
    notes = ["A difference is our figure less the published one.", *_notes(suite, figures), *table.notes]
    return replace(table, columns=columns, rows=rows, notes=notes)


def _rows(figures: list[Figure], columns: list[str], suite: Suite) -> dict[tuple[str, str], Row]:
    rows = {}
    for same in grouped(figures, lambda figure: figure["section"]).values():
        for (section, label), own in grouped(same, lambda figure: (figure["section"], figure["row"])).items():
            cells = {figure["column"]: _cell(figure, is_time=suite.report.layout == "timing") for figure in own}
            line = [cells.get(column, Cell(mark="")) for column in columns]
            rows[section, label] = Row(label, line, "†" * any(each["selected"] for each in own), section, "published")
    return rows


def _cell(figure: Figure, *, is_time: bool) -> Cell:
    if not figure["value"]:
        return Cell(mark="n/a")
    digits = None if is_time else len(figure["value"].partition(".")[2])
    return Cell(float(figure["value"]), digits=digits, flag=_DOUBT * bool(figure["doubt"]))


def _difference(ours: Cell, theirs: Cell) -> Cell:
    if ours.value is None or theirs.value is None:
        return Cell(mark="")
    return Cell(ours.value - theirs.value, digits=theirs.digits, signed=True)


def _notes(suite: Suite, figures: list[Figure]) -> Iterator[str]:
    yield f"Published figures are from {CREDITS[suite.name.partition('/')[0]]}."
    if any(figure["selected"] for figure in figures):
        yield "† The paper selected this row's learning rate on the test stream."
    doubts = ((doubt, figure) for figure in figures for doubt in filter(None, figure["doubt"].split("; ")))
    for doubt, pairs in grouped(doubts, lambda pair: pair[0]).items():
        places = (" ".join(filter(None, (each["section"], each["row"], each["column"]))) for _, each in pairs)
        yield f"{_DOUBT} Inconsistent in the paper, at {some(places, 3)}: {doubt}."
