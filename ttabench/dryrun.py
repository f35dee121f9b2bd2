"""What a sweep would do, and what it lacks, found without running or downloading anything."""

from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from tabulate import tabulate

from ttabench.data.copies import Absent, Incomplete
from ttabench.errors import InputError
from ttabench.manifest import read_manifests
from ttabench.models.published import offline
from ttabench.models.traits import is_headless
from ttabench.plan import Planner, check_carried
from ttabench.results import is_finished
from ttabench.runs import Run
from ttabench.suite.cells import Cell, cells
from ttabench.suite.definition import Suite
from ttabench.suite.names import method_name, model_name

_COLUMNS = ("State", "Dataset", "Domains", "Model", "Setting", "Severity", "Batch", "Seed", "Method", "Options")


def describe_runs(suite: Suite, out: Path, device: str) -> str:
    """A line for each run, then the data and weights that are missing. Any other bad input is refused as usual."""
    grid, survey = cells(suite), _Survey(suite, device)
    survey.planner.check_options(grid)
    with offline():
        runs = {cell: survey.run(cell) for cell in grid}
    check_carried([run for run in runs.values() if run])

    # An id takes a digest of every image, so it is worked out only where something like the run has been planned.
    planned = {(each["columns"]["model"], each["columns"]["method"]) for each in read_manifests(out)}
    rows = {}
    for cell, run in runs.items():
        if run is None or run.obstacle:
            state = "n/a" if run else "blocked"
        else:
            is_known = (run.subject.name, run.method.name) in planned
            state = "stored" if is_known and is_finished(run.folder(out)) else "to run"
        rows[repr(cell.request), cell.seed] = state, *_place(cell)
    counts = ", ".join(f"{count:,} {state}" for state, count in Counter(row[0] for row in rows.values()).items())
    obstacles = dict.fromkeys(run.obstacle for run in runs.values() if run and run.obstacle)
    lacks = [f"- {lack}".replace("\n", "\n  ") for lack in dict.fromkeys(filter(None, survey.lacks.values()))]
    return "\n".join(
        [
            _table(list(rows.values())),
            f"\n{len(rows):,} run{'s' * (len(rows) > 1)}: {counts}.",
            *obstacles,
            *(["\nMissing:", *lacks] if lacks else ["No data or weights are missing."]),
        ]
    )


class _Survey:
    """Plans each cell as far as what is on disk allows."""

    def __init__(self, suite: Suite, device: str) -> None:
        self.planner = Planner(suite, device)
        self.lacks: dict[str, str] = {}  # by what was looked for; empty if it was found

    def run(self, cell: Cell) -> Run | None:
        leaf, planner = cell.suite, self.planner
        data = leaf.dataset, leaf.data, leaf.domains, cell.severity, cell.setting, cell.scope("data")
        has_data = self._finds(lambda: planner.order(cell), *data)
        has_model = self._finds(lambda: planner.network(cell), cell.model, leaf.checkpoint, cell.scope("model"))
        has_prototypes = leaf.head == "prototype" if leaf.head else has_model and is_headless(planner.network(cell))
        uses_source = has_prototypes or planner.method(cell).uses_source
        lacks_source = uses_source and not (planner.order(cell).data.source if has_data else leaf.source)
        if has_data and has_model:
            # A method may only prefer source data, which shows when it is built.
            with suppress(InputError) if lacks_source else nullcontext():
                run = planner.run(cell)
                run.cells.append(cell)
                return run
        if lacks_source:
            advice = planner.order(cell).data.no_source if has_data else "They are looked for in --data-root too."
            lack = f"Clean source images for {leaf.dataset}: give --source DIR. {advice}".strip()
            self.lacks[lack] = lack
        return None

    def _finds(self, look: Callable[[], object], *wanted: Any) -> bool:
        if (key := repr(wanted)) not in self.lacks:
            try:
                look()
                self.lacks[key] = ""
            except InputError as error:
                if not _is_absence(error):
                    raise
                self.lacks[key] = str(error)
        return not self.lacks[key]


def _is_absence(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, Absent | Incomplete) or _is_absence(error.__cause__))


def _place(cell: Cell) -> tuple[Any, ...]:
    leaf = cell.suite
    domains = ",".join(leaf.domains) if len(leaf.domains) < 4 else f"{len(leaf.domains)} domains"
    options = " ".join(f"{key}={value}" for key, value in cell.options.items())
    data = Path(leaf.dataset).name, domains, model_name(cell.model), Path(cell.setting).name, cell.severity or ""
    return *data, cell.batch_size, cell.seed, method_name(cell.method), options


def _table(rows: list[tuple[Any, ...]]) -> str:
    """Without the columns that are blank throughout."""
    columns = zip(_COLUMNS, zip(*rows, strict=True), strict=True)
    filled = {name: values for name, values in columns if any(value != "" for value in values)}
    return tabulate(filled, "keys", "plain", disable_numparse=True)
