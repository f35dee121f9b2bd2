"""The marks in tables and legends, and what they mean."""

from collections.abc import Collection

from ttabench.report.model import Row
from ttabench.report.result import Result

_MEANINGS = {
    "*": "Uses source data.",
    "!": "Worse than source.",
    "†": "Its options were selected on the test stream.",
    "div": "The method diverged.",
    "n/a": "The model cannot carry the method.",
    "fail": "The run failed.",
    "-": "No result, and so no mean.",
}
GAPS = {"diverged": "div", "failed": "fail", "n/a": "n/a"}


def marks(results: list[Result], *, is_worse: bool = False) -> str:
    """What follows the name of a row with these results."""
    is_selected = any(result.selection == "test" and not result.is_source for result in results)
    return "*" * any(result.columns["uses_source"] for result in results) + "!" * is_worse + "†" * is_selected


def marks_in(rows: list[Row]) -> set[str]:
    in_cells = (cell.mark if cell.value is None else cell.flag for row in rows for cell in row.cells)
    return {*"".join(row.marks for row in rows), *in_cells}


def explained(shown: Collection[str]) -> list[str]:
    return [f"{mark} {meaning}" for mark, meaning in _MEANINGS.items() if mark in shown]
