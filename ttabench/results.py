"""The result format: a folder per run, with one CSV file. docs/results.md describes it."""

import csv
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ttabench.errors import InputError
from ttabench.sheets import as_text, read_sheet
from ttabench.storage import replacing

FORMAT = 1
RESULTS, PROVENANCE, LOG = "results.csv", "provenance.json", "error.log"
REQUIRED = ("method", "domain", "error")
COLUMNS = (
    *("format", "run", "suite", "dataset", "model", "setting", "method", "options", "batch_size", "seed"),
    *("position", "domain", "severity", "samples", "error", "seconds", "status", "diverged_at", "rows"),
    *("origin", "head", "images", "normalisation", "precision", "protocol", "model_hash", "data_hash", "code_hash"),
    *("miou", "ece", "round", "frozen", "ms_per_image", "peak_mb", "forwards", "backwards"),
    *("head_seconds", "setup_seconds", "device", "selection", "uses_source", "caveat", "finished"),
)
_COUNTS = ("format", "batch_size", "seed", "position", "severity", "samples", "diverged_at", "rows", "round")
_MEASURES = (
    *("error", "seconds", "miou", "ece", "ms_per_image", "peak_mb", "forwards", "backwards"),
    *("head_seconds", "setup_seconds"),
)
_BLANKS = ("", "-", "–", "—", "n/a", "na", "nan", "#n/a")


def write_rows(folder: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    with replacing(folder / RESULTS) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([COLUMNS, *([as_text(row.get(column)) for column in COLUMNS] for row in rows)])


def write_predictions(folder: Path, position: int, **arrays: Any) -> None:
    with replacing(folder / "predictions" / f"{position:04}.npz") as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, **arrays)


def is_finished(folder: Path) -> bool:
    with suppress(InputError):
        rows = _read_rows(folder / RESULTS)
        return bool(rows) and len(rows) == rows[-1]["rows"]
    return False


def find_results(paths: Iterable[Path]) -> list[Path]:
    """The files themselves, and the CSV files below the folders."""
    files = []
    for path in paths:
        found = sorted(path.rglob("[!.]*.[cC][sS][vV]")) if path.is_dir() else [path]
        if not found or not path.exists():
            raise InputError(f"There are no CSV files in {path}." if path.exists() else f"{path} does not exist.")
        files += found
    return list({file.resolve(): file for file in files}.values())


def read_results(files: Iterable[Path]) -> pd.DataFrame:
    """The files' rows, with every column of the format. Those that a file lacks are blank."""
    rows = [row for file in files for row in _read_rows(file)]
    spellings: dict[tuple[str, str], str] = {}
    # In a table that someone typed, `Tent` is `tent`. A run's own spelling is exact, and comes first.
    for row in sorted(rows, key=lambda row: not row["run"]):
        for column in ("method", "domain"):
            first = spellings.setdefault((column, unicodedata.normalize("NFKC", row[column]).casefold()), row[column])
            row[column] = row[column] if row["run"] else first
    frame = pd.DataFrame(rows, columns=COLUMNS)
    return frame.astype(dict.fromkeys(_MEASURES, float) | dict.fromkeys(_COUNTS, "Int64"))


def _read_rows(file: Path) -> list[dict[str, Any]]:
    rows = []
    for line, cells in read_sheet(file, REQUIRED):
        try:
            rows.append(_typed({column: cells.get(column, "") for column in COLUMNS}))
        except InputError as error:
            raise InputError(f"{file}, line {line}: {error}") from None
    return rows


def _typed(row: dict[str, Any]) -> dict[str, Any]:
    if not row["method"] or not row["domain"]:
        raise InputError("the method or the domain is blank.")
    if not row["run"]:
        row["format"] = ""  # someone else's file, where that word may mean anything
    row["error"] = row["error"].removesuffix("%")
    for column in (*_MEASURES, *_COUNTS):
        row[column] = _number(row[column], column)
    if (row["format"] or 0) > FORMAT:
        raise InputError(f"it has format {row['format']}, and this version of ttabench reads up to {FORMAT}.")
    if row["error"] is not None and not 0 <= row["error"] <= 100:
        raise InputError(f"the error {row['error']} is not a percentage.")
    truths = {column: row[column].lower() == "true" for column in ("uses_source", "frozen")}
    return row | truths | {"status": row["status"].lower() or "ok"}


def _number(text: str, column: str) -> float | None:
    if text.lower() in _BLANKS:
        return None
    with suppress(ValueError):
        if column not in _COUNTS:
            return float(text.replace(",", "."))  # no error reaches a thousand, so a comma is a decimal point
        if (count := float(text.replace(",", ""))).is_integer():
            return int(count)
    raise InputError(f"the {column} {text!r} is not a {'whole ' * (column in _COUNTS)}number.")
