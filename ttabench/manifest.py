"""Which run answers each cell of a suite. Reports read this, since working out a run's id takes its model and data."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ttabench.errors import InputError, blame
from ttabench.results import below
from ttabench.storage import digest, replacing
from ttabench.suite.cells import Cell
from ttabench.suite.names import method_name, model_name

if TYPE_CHECKING:
    from ttabench.runs import Run

FORMAT, FOLDER, SUFFIX = 1, "suites", ".cells.json"
Entry = dict[str, Any]  # a run: its id, folder, obstacle, columns and cells, and the suite that planned it, and when


def describe(cell: Cell) -> dict[str, Any]:
    """A cell's place in its suite's table, and what was asked of it."""
    written = cell.suite.written or cell.suite
    is_own = method_name(cell.method) in map(method_name, written.methods)
    return {
        "request": cell.request,
        "seed": cell.seed,
        "dataset": Path(written.dataset).name,
        "model": model_name((written.model or cell.suite.model)[0]),
        "piece": ",".join(written.domains),
        "label": cell.label,
        "variant": cell.variant,
        "searched": cell.searched,
        "overridden": bool(cell.overridden),
        "selection": "test" if cell.searched else cell.suite.selection * is_own,
        "changes": list(cell.suite.changes),
        "source": str(cell.suite.source or ""),
    }


def write_manifest(runs: Sequence["Run"], out: Path) -> Path:
    """Named after its content, so that sweeps which share a folder never overwrite each other's."""
    entries = [
        {
            "run": run.id,
            "folder": run.folder(out).name,
            "obstacle": run.obstacle,
            "columns": run.columns,
            "cells": [describe(cell) for cell in run.cells],
        }
        for run in runs
    ]
    planned = datetime.now(UTC).isoformat(timespec="microseconds")
    content = {"format": FORMAT, "suite": runs[0].suite.name, "planned": planned, "runs": entries}
    path = out / FOLDER / f"{digest(entries)[:16]}{SUFFIX}"
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(content), encoding="utf-8")
    return path


def read_manifest(path: Path) -> list[Entry]:
    with blame(f"{path} is damaged (delete it, and run its suite again)"):
        content = json.loads(path.read_bytes())
        if content["format"] <= FORMAT:
            shared = {"suite": content["suite"], "planned": content["planned"]}
            return [
                each | shared | {"folder": path.parent.parent / Path(each["folder"]).name} for each in content["runs"]
            ]
    raise InputError(f"{path} has format {content['format']}, and this version of ttabench reads up to {FORMAT}.")


def read_manifests(*folders: Path) -> list[Entry]:
    """Those of every results folder at or below these, oldest first."""
    paths = dict.fromkeys(path for folder in folders for path in below(folder, SUFFIX))
    return sorted((entry for path in paths for entry in read_manifest(path)), key=lambda entry: entry["planned"])
