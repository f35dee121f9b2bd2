"""The result format: a folder per run, with one CSV file. docs/results.md describes it."""

import csv
import os
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import compress
from operator import ne
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ttabench.errors import InputError
from ttabench.sheets import as_text, plain, read_count, read_number, read_percentage, read_sheet
from ttabench.storage import replacing

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
RESULTS, PROVENANCE, LOG = "results.csv", "provenance.json", "error.log"
APART = "ttabench-apart"  # a file that keeps its folder from mixing with the results around it
REQUIRED = ("method", "domain", "error")
COLUMNS = (
    *("format", "run", "suite", "dataset", "model", "setting", "method", "options", "batch_size", "seed"),
    *("position", "domain", "severity", "samples", "error", "seconds", "status", "diverged_at", "rows"),
    *("origin", "head", "images", "normalisation", "precision", "protocol", "model_hash", "data_hash", "code_hash"),
    *("miou", "ece", "round", "frozen", "ms_per_image", "peak_mb", "forwards", "backwards"),
    *("head_seconds", "setup_seconds", "device", "selection", "uses_source", "caveat", "finished"),
)
_COUNTS = {"format", "batch_size", "seed", "position", "severity", "samples", "diverged_at", "rows", "round"}
_PERCENTAGES = {"error", "miou", "ece"}
_MEASURES = _PERCENTAGES | {"seconds", "head_seconds", "setup_seconds"}
_MEASURES |= {"ms_per_image", "peak_mb", "forwards", "backwards"}
_TRUTHS = {"uses_source", "frozen"}
Row = dict[str, Any]
BLANK_ROW: Row = (
    dict.fromkeys(COLUMNS, "") | dict.fromkeys(_COUNTS | _MEASURES) | dict.fromkeys(_TRUTHS, False) | {"status": "ok"}
)


def write_rows(folder: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    with replacing(folder / RESULTS) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([COLUMNS, *([as_text(row.get(column)) for column in COLUMNS] for row in rows)])


def write_predictions(folder: Path, position: int, **arrays: Any) -> None:
    import numpy as np

    with replacing(folder / "predictions" / f"{position:04}.npz") as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, **arrays)


def is_finished(folder: Path) -> bool:
    with suppress(InputError):
        rows = _read_rows(folder / RESULTS)
        return bool(rows) and len(rows) == rows[-1]["rows"]
    return False


def below(folder: Path, suffix: str) -> list[Path]:
    """The files with this suffix, in any letter case, but for those that are hidden or in hidden folders.

    A subfolder that is marked as apart counts only if there are no such files outside it.
    """
    found, apart = [], []
    for parent, folders, names in os.walk(folder):
        if APART in names and Path(parent) != folder:
            apart.append(Path(parent))
            folders[:], names = [], []
        folders[:] = [name for name in folders if not name.startswith(".") and name != "predictions"]
        found += [(parent, name) for name in names if name.lower().endswith(suffix) and name[0] != "."]
    return [Path(*parts) for parts in sorted(found)] or [file for each in sorted(apart) for file in below(each, suffix)]


def find_results(paths: Iterable[Path]) -> list[Path]:
    """The files themselves, and the CSV files below the folders."""
    return list(dict.fromkeys(file for path in paths for file in (below(path, ".csv") if path.is_dir() else [path])))


def read_files(files: Iterable[Path]) -> list[tuple[Path, list[Row]]]:
    """Each file's rows, with every column of the format. Those that a file lacks are blank."""
    read = [(file, _read_rows(file)) for file in files]
    # In a table that someone typed, `Tent` is `tent`. A run's own spelling is exact, and comes first.
    if typed := [row for _, rows in read for row in rows if not row["format"]]:
        for column in ("method", "domain", "dataset", "model", "setting"):
            names = [*(row[column] for _, rows in read for row in rows if row["format"]), *(r[column] for r in typed)]
            spellings = {_folded(name): name for name in reversed(dict.fromkeys(names))}
            for row in typed:
                row[column] = spellings[_folded(row[column])]
    return read


def read_results(files: Iterable[Path]) -> "pd.DataFrame":
    import pandas as pd

    frame = pd.DataFrame([row for _, rows in read_files(files) for row in rows], columns=COLUMNS)
    return frame.astype(dict.fromkeys(_MEASURES, float) | dict.fromkeys(_COUNTS, "Int64"))


@lru_cache(maxsize=4096)
def _folded(name: str) -> str:
    return "_".join(unicodedata.normalize("NFKC", name).casefold().split())


def _read_rows(file: Path) -> list[Row]:
    """A run's rows differ in few cells, so only those that differ from the row above are converted."""
    header, lines = read_sheet(file, REQUIRED)
    known = [name if name in BLANK_ROW else "" for name in header]
    rows, row, above = [], BLANK_ROW, [""] * len(header)
    for line, cells in lines:
        row = row.copy()
        try:
            for column, text in compress(zip(known, cells, strict=True), map(ne, cells, above)):
                if column:
                    row[column] = _typed(column, text)
            rows.append(_checked(row))
        except InputError as error:
            raise InputError(f"{file}, line {line}: {error}") from None
        above = cells
    return rows


@lru_cache(maxsize=1024)
def _typed(column: str, text: str) -> Any:
    text = plain(text)
    if column in _MEASURES:
        return read_percentage(text, column) if column in _PERCENTAGES else read_number(text, column)
    if column == "format" and not (text.isdecimal() or text.endswith(".0")):
        return None  # in someone else's file, that word may mean anything
    if column in _COUNTS:
        return read_count(text, column)
    if column in _TRUTHS:
        return text.lower() in ("true", "yes", "1", "wahr", "vrai", "verdadero")  # spreadsheets translate it
    return text.lower() or "ok" if column == "status" else text


def _checked(row: Row) -> Row:
    if not row["method"] or not row["domain"]:
        raise InputError("the method or the domain is blank.")
    if row["run"] and (row["format"] or 0) > FORMAT:
        raise InputError(f"it has format {row['format']}, and this version of ttabench reads up to {FORMAT}.")
    return row if row["run"] else row | {"format": None}
