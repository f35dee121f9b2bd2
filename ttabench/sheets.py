"""CSV files as spreadsheets read and save them."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ttabench.errors import InputError, blame

_FORMULA = ("=", "+", "-", "@", "\t", "\r", "'")


def as_text(cell: Any) -> Any:
    """Marks text that a spreadsheet would run as a formula. `read_sheet` takes the mark off."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA) else cell


def read_sheet(file: Path, required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row that is not empty, with its line number. The header is the first line with the required columns."""
    with blame(f"{file} cannot be read as UTF-8 text"), file.open(encoding="utf-8-sig", newline="") as text:
        lines = text.readlines()
    try:
        start, delimiter, header = _find_header(file, lines, required)
        reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
        for row in reader:
            line, cells = start + 1 + reader.line_num, [_unmarked(cell.strip()) for cell in row]
            if any(cells[len(header) :]):
                raise InputError(f"{file}, line {line}: there are more cells than the header's {len(header)}.")
            if any(cells) and _names(cells) != header:
                yield line, dict(zip(header, cells, strict=False))
    except csv.Error as error:
        raise InputError(f"{file} is not valid CSV: {error}") from None


def _find_header(file: Path, lines: list[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    for start, line in enumerate(lines[:100]):
        for delimiter in ",;\t|":
            header = _names(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
            if set(required) <= set(header):
                if repeated := [name for name in header if name and header.count(name) > 1]:
                    raise InputError(f"{file}, line {start + 1}: there are two columns called {repeated[0]}.")
                return start, delimiter, header
    raise InputError(f"{file} has no header line with the columns {', '.join(required)}.")


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().lower().replace(" ", "_") for cell in cells]


def _unmarked(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA) else cell
