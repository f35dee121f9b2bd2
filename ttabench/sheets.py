"""CSV files as spreadsheets read and save them."""

import csv
import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from ttabench.errors import InputError, blame

_FORMULA = ("=", "+", "-", "@", "\t", "\r", "'")
_BLANKS = ("", "-", "–", "—", "n/a", "na", "#n/a")


def as_text(cell: Any) -> Any:
    """Marks text that a spreadsheet would run as a formula. `plain` takes the mark off."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA) else cell


def plain(cell: str) -> str:
    """A cell without the spaces around it, or the mark of `as_text`."""
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA) else cell


def read_number(text: str, column: str) -> float | None:
    """With a decimal point or comma, and any thousands marks. None if it is blank."""
    digits = "nan" if text.lower() in _BLANKS else re.sub(r"[\s'’]", "", text)
    if "," in digits and "." in digits:  # the later of the two is the decimal mark
        digits = digits.replace(min(",.", key=digits.rindex), "")
    with suppress(ValueError):
        if not math.isinf(value := float(digits.replace(",", "."))):
            return None if math.isnan(value) else value
    raise InputError(f"the {column} {text!r} is not a number.")


def read_percentage(text: str, column: str) -> float | None:
    value = read_number(text := text.removesuffix("%").strip(), column)
    if value is not None and not 0 <= value <= 100:
        raise InputError(f"the {column} {text} is not a percentage.")
    return value


def read_count(text: str, column: str) -> int | None:
    """No count has a fraction, so a comma before three digits marks thousands."""
    if re.fullmatch(r"[1-9]\d{0,2}\.000", text):
        raise InputError(f"the {column} {text!r} may be {text[:-4]} or {text[:-4]}000. Write it without a point.")
    is_grouped = re.fullmatch(r"\d{1,3}(,\d{3})+(\.0*)?", text)
    with suppress(InputError):
        value = read_number(text.replace(",", "") if is_grouped else text, column)
        if value is None or value.is_integer():
            return None if value is None else int(value)
    raise InputError(f"the {column} {text!r} is not a whole number.")


def read_sheet(file: Path, required: Sequence[str]) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header, which is the first line with the required columns, and each row that is not empty, with its line."""
    with blame(f"{file} cannot be read (save it as CSV in UTF-8)"), file.open(encoding="utf-8-sig", newline="") as text:
        lines = text.readlines()
    rows, line = [], 0
    try:
        start, delimiter, header = _find_header(file, lines, required)
        width, named = len(header), header.index(required[0])
        reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True, strict=True)
        line = start + 1
        for cells in reader:
            line = start + 1 + reader.line_num
            if len(cells) != width:
                if any(map(str.strip, cells[width:])):
                    raise InputError(f"{file}, line {line}: there are more cells than the header's {width}.")
                cells = cells[:width] + [""] * (width - len(cells))
            is_header = cells[named].strip().lower() == required[0] and _names(cells) == header
            if any(map(str.strip, cells)) and not is_header:
                rows.append((line, cells))
    except csv.Error as error:
        raise InputError(f"{file}, line {line + 1}: this is not valid CSV ({error}).") from None
    return header, rows


def _find_header(file: Path, lines: list[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    for start, line in enumerate(lines[:100]):
        for delimiter in ",;\t|":
            header = _header(line, delimiter)
            if set(required) <= set(header):
                if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
                    raise InputError(f"{file}, line {start + 1}: there are two columns called {repeated[0]}.")
                return start, delimiter, header
    raise InputError(f"{file} has no header line with the columns {', '.join(required)}.")


@lru_cache(maxsize=16)  # a folder's thousands of files share theirs
def _header(line: str, delimiter: str) -> list[str]:
    return _names(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))


def _names(cells: list[str]) -> list[str]:
    return [re.sub(r"[\s-]+", "_", cell.lower().replace("(%)", "").strip()) for cell in cells]
