"""Running the candidates, and choosing among them."""

from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean, stdev

import pandas as pd
from tabulate import tabulate

from ttabench.jobs.spread import Spread
from ttabench.results import LOG
from ttabench.runs import Run
from ttabench.suite.definition import Suite
from ttabench.suite.names import is_scoped, method_name, model_name
from ttabench.sweep import sweep
from ttabench.tuning.searches import Candidate, Search

FOLDER = ".search"  # hidden, so that `report` does not take its runs for results


@dataclass(frozen=True)
class Score:
    errors: list[float]  # of each seed
    fault: str = ""  # why it cannot win: "diverged", "failed", "missing" or "n/a"

    def __str__(self) -> str:
        spread = f" ± {stdev(self.errors):.2f}" if len(self.errors) > 1 else ""
        return self.fault or f"{fmean(self.errors):.2f}{spread}"


@dataclass(frozen=True)
class Verdict:
    search: Search
    scores: list[Score]  # of each candidate

    @property
    def best(self) -> int | None:
        """The lowest mean over the seeds, and of equals the one nearest the middle of the grid."""
        sound = [index for index, score in enumerate(self.scores) if not score.fault]
        middle = (len(self.scores) - 1) / 2
        return min(sound, key=lambda index: (fmean(self.scores[index].errors), abs(index - middle)), default=None)

    @property
    def winner(self) -> Candidate | None:
        """A method with nothing to search keeps its options, however it fared."""
        best = self.best if self.search.varied else 0
        return None if best is None else self.search.pinned | self.search.candidates[best]


def judge(suite: Suite, searches: list[Search], out: Path, spread: Spread) -> tuple[list[Verdict], list[str]]:
    """Do the runs that are not stored yet. Also returns a message for each that failed."""
    trials = [[search.trial(candidate) for candidate in search.candidates] for search in searches]
    scoped = {key: values for key, values in suite.overrides.items() if is_scoped(key)}
    whole = replace(suite, overrides=scoped, parts=tuple(trial for each in trials for trial in each))
    result = sweep(whole, out / FOLDER, spread)
    stored = dict(iter(result.frame.groupby("run")))
    runs: dict[int, list[Run]] = {}
    for run in result.runs:
        for cell in run.cells:
            if method_name(cell.method) == method_name(cell.suite.methods[0]):  # and not the `source` beside it
                runs.setdefault(id(cell.suite), []).append(run)
    verdicts = [
        Verdict(search, [_score(runs[id(trial)], stored, out / FOLDER) for trial in each])
        for search, each in zip(searches, trials, strict=True)
    ]
    return verdicts, result.failures


def _score(runs: list[Run], stored: dict, folder: Path) -> Score:
    errors = []
    for run in runs:
        rows: pd.DataFrame | None = stored.get(run.id)
        if rows is None or len(rows) < run.order.rows:
            return Score([], "n/a" if run.obstacle else "failed" if (run.folder(folder) / LOG).exists() else "missing")
        if (rows["status"] != "ok").any():
            return Score([], "diverged")
        scored = rows[rows["frozen"]] if rows["frozen"].any() else rows
        errors.append((100 - scored["miou"]).fillna(scored["error"]).mean())
    return Score(errors)


def by_protocol(verdicts: list[Verdict]) -> list[list[Verdict]]:
    groups: dict[int, list[Verdict]] = {}
    for verdict in verdicts:
        groups.setdefault(id(verdict.search.test), []).append(verdict)
    return list(groups.values())


def describe(verdicts: list[Verdict]) -> str:
    """A table for each protocol, with every candidate."""
    return "\n\n".join(f"{_heading(group[0].search)}\n\n{_table(group)}" for group in by_protocol(verdicts))


def _heading(search: Search) -> str:
    leaf = search.validation
    where = "the TEST stream" if leaf is search.test else f"held-out domains ({', '.join(leaf.domains)})"
    facts = [
        f"{model_name(leaf.model[0])} on {Path(leaf.dataset).name}",
        *filter(None, [leaf.label, Path(leaf.setting[0]).name]),
        *(f"severity {severity}" for severity in leaf.severity),
        f"batch {leaf.batch_size[0]}",
        *(f"{key}={values[0]}" for key, values in leaf.options.items()),
        f"seed{'s' * (len(leaf.seeds) > 1)} {','.join(map(str, leaf.seeds))}",
    ]
    return f"Selection on {where}. These errors are not results.\n{', '.join(facts)}"


def _table(verdicts: list[Verdict]) -> str:
    rows = []
    for verdict in verdicts:
        search, varied, best = verdict.search, verdict.search.varied, verdict.best
        for index, (candidate, score) in enumerate(zip(search.candidates, verdict.scores, strict=True)):
            values = " ".join(f"{key.removeprefix(f'{search.name}.')}={candidate[key]}" for key in varied)
            is_edge = len(varied) == 1 and len(search.candidates) > 2 and index in (0, len(search.candidates) - 1)
            mark = "chosen" + ", at the end of its grid" * is_edge if varied and index == best else ""
            rows.append((search.name, values or "nothing to search", str(score), mark))
    measure = "100 - mIoU" if verdicts[0].search.segmented else "Error (%)"
    return tabulate(rows, ("Method", "Options", measure, ""), "plain", disable_numparse=True)
