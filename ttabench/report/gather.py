"""From stored rows and manifests to results: one for each cell and seed, in its current version."""

import json
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from statistics import fmean
from typing import Any

from ttabench.errors import InputError
from ttabench.manifest import Entry, describe
from ttabench.report.result import PROTOCOL, Record, Result, grouped
from ttabench.results import BLANK_ROW, LOG, read_files
from ttabench.suite.cells import cells
from ttabench.suite.definition import Suite
from ttabench.suite.names import SCOPES, is_scoped

_RUN = itemgetter("run", "method", "options", "seed", *PROTOCOL)
_SLOT = itemgetter("position", "round", "domain", "severity")
_AXES = itemgetter("setting", "severity", "batch_size")
_SUMMARIES = ("mean", "average", "avg", "avg.")


def stored_results(files: Iterable[Path]) -> list[Result]:
    runs: dict[Any, tuple[Path, list[Record]]] = {}
    for file, rows in read_files(files):
        for key, own in grouped(rows, _RUN).items():
            runs.setdefault(key, (file, []))[1].extend(own)
    return sorted((_result(*run) for run in runs.values()), key=lambda result: result.version)


def _result(file: Path, rows: list[Record]) -> Result:
    slots: dict[Any, Record] = {}
    for row in rows:  # a copy of a file repeats its rows, and adds nothing
        if slots.setdefault(_SLOT(row), row)["error"] != row["error"]:
            count = len({each["error"] for each in rows if _SLOT(each) == _SLOT(row)})
            raise InputError(
                f"{file}: there are {count} different errors for {row['method']} on {row['domain']}. "
                "Tell them apart with a column such as seed, severity, model or options."
            )
    rows = sorted(slots.values(), key=lambda row: row["position"] or 0)
    if not rows[0]["format"]:  # someone's own mean is no further domain
        rows = [row for row in rows if row["domain"].lower() not in _SUMMARIES] or rows
    first, folder = rows[0], file.parent if rows[0]["run"] else None
    gap = _gap(folder) if len(rows) < (first["rows"] or 0) else ""
    return Result(first, rows, folder, gap, max(row["finished"] for row in rows), selection=first["selection"])


def _gap(folder: Path | None) -> str:
    return "failed" if folder and (folder / LOG).exists() else "missing"


def planned(entries: list[Entry], stored: list[Result]) -> list[Result]:
    """A result for each cell of each entry, with whatever rows its run has."""
    by_id = {result.columns["run"]: result for result in stored}
    results = []
    for entry in entries:
        result = by_id.get(entry["run"]) or Result(
            BLANK_ROW | entry["columns"], [], entry["folder"], "n/a" if entry["obstacle"] else _gap(entry["folder"])
        )
        for cell in entry["cells"]:
            cell = cell | {"suite": entry["suite"], "obstacle": entry["obstacle"]}
            results.append(_placed(result, cell, version=entry["planned"]))
    return results


def _placed(result: Result, cell: Record, **more: Any) -> Result:
    fields = {"name": cell["label"], "variant": cell["variant"], "selection": cell["selection"]}
    return replace(result, cell=cell, changes=list(cell["changes"]), **fields, **more)


def by_protocol(stored: list[Result], asked: list[Result]) -> list[Result]:
    """For tables that follow the results' own protocols. `asked` is what `planned` gives, oldest first."""
    by_id = {result.columns["run"]: result for result in asked}
    searched = {result.columns["run"] for result in asked if result.selection == "test"}
    results = [result for result in stored if result.columns["run"] not in by_id]
    results += [replace(each, selection="test") if run in searched else each for run, each in by_id.items()]
    results = _current(results, lambda result: (result.key, result.method, result.columns["options"]))
    for same in grouped(results, lambda result: (result.key, result.method)).values():
        texts = {result.columns["options"]: result.options for result in same}
        names = dict.fromkeys(name for options in texts.values() for name in options)
        differing = [name for name in names if len({str(options.get(name)) for options in texts.values()}) > 1]
        for result in same:
            result.name, result.changes = result.method, []  # a caption states the whole protocol
            result.variant = {name: str(result.options[name]) for name in differing if name in result.options}
    # A file that does not say how many rows a run has is judged by the runs beside it.
    unsized = [result for result in results if not result.columns["rows"]]
    for same in grouped(unsized, lambda result: result.key_without("batch_size")).values():
        slots = [{_SLOT(row)[1:] for row in result.rows} for result in same]
        count = len(set().union(*slots))
        for result, own in zip(same, slots, strict=True):
            result.gap = result.gap or "missing" * (len(own) < count)
    return results


def _current(results: list[Result], row: Callable[[Result], Hashable]) -> list[Result]:
    """Of each row, the seeds that its latest code has run. An earlier version of a run is not a second seed."""
    kept: list[Result] = []
    for versions in grouped(results, row).values():
        versions.sort(key=lambda result: result.version)
        latest = versions[-1]
        by_seed = {each.seed: each for each in versions if each.columns["code_hash"] == latest.columns["code_hash"]}
        made = {each.columns["run"] for each in versions if each.rows}
        latest.replaces += len(made - {each.columns["run"] for each in by_seed.values()})
        kept += by_seed.values()
    return kept


def by_suite(suite: Suite, asked: list[Result], *, whole: bool) -> list[Result]:
    """For a suite's own table. With `whole`, it has every cell of the suite, and takes runs that others asked for."""
    results = _with_every_cell(suite, asked) if whole else asked
    for result in results:
        result.cell = result.cell | {"declared": True}
        if _is_other_data(suite, result):
            result.changes.append(f"{result.columns['origin']} data")
    results = _current(results, lambda result: (*result.changes, _place(result.cell), _text(result.cell["request"])))
    results = _on_latest(_on_latest(results, "data_hash", "model"), "model_hash")
    _tell_apart(results)
    return _winners(results)


def _with_every_cell(suite: Suite, asked: list[Result]) -> list[Result]:
    """The suite's cells as it is written, each with any run that made the same request, and then its other runs."""
    written = {(_text(cell["request"]), _place(cell)): cell for cell in map(describe, cells(suite))}
    answers = grouped(asked, lambda result: _text(result.cell["request"]))
    results = []
    for (request, _), cell in written.items():
        for result in answers.get(request, []):
            results.append(_placed(result, cell | {key: result.cell[key] for key in ("obstacle", "source")}))
        if all(_is_other_data(suite, result) for result in answers.get(request, [])):
            results.append(_placed(Result(_blank(cell), [], gap="missing"), cell))

    requests = {request for request, _ in written}
    methods = grouped(written.values(), lambda cell: _shared(cell["request"]))
    for result in (result for result in asked if result.cell["suite"] == suite.name):
        cell, request = result.cell, result.cell["request"]
        if cell["changes"]:
            results.append(result)
        elif _text(request) not in requests or cell["overridden"]:
            own = {each["request"]["method"] for each in methods.get(_shared(request), [])}
            is_addition = own and (cell["overridden"] or request["method"] not in own)
            results.append(result if is_addition else replace(result, changes=["another version of the suite"]))
    return results


def _is_other_data(suite: Suite, result: Result) -> bool:
    return suite.is_a_papers and result.columns["origin"] not in ("official", "user", "")


def _blank(cell: Record) -> Record:
    return BLANK_ROW | {name: cell["request"][name] for name in ("method", "batch_size")} | {"seed": cell["seed"]}


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _place(cell: Record) -> str:
    return _text([cell[key] for key in ("dataset", "model", "piece", "label", "variant", "searched")])


def _shared(request: Record, *ignored: str) -> str:
    """The part of a request that the methods of one table have in common."""
    scopes = ("data",) if "model" in ignored else SCOPES
    options = {key: value for key, value in request["options"].items() if is_scoped(key, *scopes)}
    return _text(request | {"options": options} | dict.fromkeys(["method", "batch_size", *ignored]))


def _on_latest(results: list[Result], column: str, *ignored: str) -> list[Result]:
    """Empty the cells that were run on other weights or data than their table's latest."""
    known = [result for result in results if result.columns[column]]
    stale = set()
    for same in grouped(known, lambda result: (*result.changes, _shared(result.cell["request"], *ignored))).values():
        latest = max(same, key=lambda result: result.version).columns[column]
        stale |= {result for result in same if result.columns[column] != latest}
    return [_emptied(result) if result in stale else result for result in results]


def _emptied(result: Result) -> Result:
    columns = _blank(result.cell) | {"seed": result.seed}
    return replace(result, columns=columns, rows=[], gap="missing", replaces=result.replaces + bool(result.rows))


def _tell_apart(results: list[Result]) -> None:
    """Parts that would share a place in the table get rows of their own, named by what differs."""
    for same in grouped(results, lambda each: (*each.changes, _place(each.cell), _AXES(each.cell["request"]))).values():
        requests = [result.cell["request"] | {"options": ""} | result.cell["request"]["options"] for result in same]
        names = dict.fromkeys(name for request in requests for name in request)
        differing = [name for name in names if len({request.get(name) for request in requests}) > 1]
        for result, request in zip(same, requests, strict=True):
            result.variant = result.variant | {name: request[name] for name in differing if name in request}


def _winners(results: list[Result]) -> list[Result]:
    """Of each search, the candidate with the lowest mean error. A search that is not finished has no result."""

    def search(result: Result) -> Hashable:
        return (
            *result.changes,
            result.cell["dataset"],
            result.cell["model"],
            result.label,
            _AXES(result.cell["request"]),
        )

    def rank(candidate: list[Result]) -> tuple[int, float]:
        statuses = {result.status for result in candidate}
        if statuses != {"ok"}:
            return 2 if statuses <= {"ok", "diverged", "n/a"} else 0, 0
        scores = [(result.measure("miou"), result.measure("error")) for result in candidate]
        return 1, fmean(-miou if miou is not None else error or 0 for miou, error in scores)

    losers = set()
    for same in grouped((result for result in results if result.cell["searched"]), search).values():
        candidates = grouped(same, lambda result: _text(result.cell["searched"])).values()
        winner = min(candidates, key=rank)
        losers |= set(same) - set(winner)
    return [result for result in results if result not in losers]
