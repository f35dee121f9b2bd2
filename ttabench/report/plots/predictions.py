"""What a run stored about each sample."""

from pathlib import Path

import numpy as np

from ttabench.errors import blame
from ttabench.report.result import Result


def find(result: Result, position: int) -> Path | None:
    path = result.folder and result.folder / "predictions" / f"{position:04}.npz"
    return path if path and path.exists() else None


def read(result: Result, position: int, *names: str) -> list[np.ndarray] | None:
    """These arrays of one stretch; None if they were not kept, as with others' results or in segmentation."""
    if not (path := find(result, position)):
        return None
    with blame(f"{path} is damaged (delete its run's folder, and run it again)"), np.load(path) as stored:
        return [stored[name] for name in names] if set(names) <= set(stored) else None


def positions(result: Result) -> list[int]:
    """Of the stretches that make the run's mean."""
    return list(dict.fromkeys(row["position"] for row in result.scored if row["position"] is not None))
