"""From results folders to a report."""

import sys
from pathlib import Path

from ttabench.errors import InputError, some
from ttabench.manifest import read_manifest, read_manifests
from ttabench.report import gather, published
from ttabench.report.caption import differences
from ttabench.report.layouts import Sheet, protocol_sheets, suite_sheets
from ttabench.report.mce import mce_tables
from ttabench.report.model import Report, Table
from ttabench.report.result import Result, measure
from ttabench.report.spec import METRICS, Presentation
from ttabench.report.table import build_table
from ttabench.results import RESULTS, find_results
from ttabench.suite.definition import Suite


def sweep_report(suite: Suite, manifest: Path) -> Report:
    """Of the cells that one command asked for."""
    entries = read_manifest(manifest)
    stored = gather.stored_results(filter(Path.exists, (entry["folder"] / RESULTS for entry in entries)))
    asked, look = gather.planned(entries, stored), suite.report
    if _has_own_table(suite):
        results = gather.by_suite(suite, asked, whole=False)
        return Report(suite.name, look, _suite_tables(results, look), results)
    results = gather.by_protocol([], asked)
    return Report(suite.name, look, _protocol_tables(results, look), results)


def stored_report(paths: list[Path], look: Presentation, suite: Suite | None, *, with_published: bool) -> Report:
    """Of everything in these files and folders or, given a suite, of its cells."""
    figures = published.published_figures(suite.name) if suite and with_published else []
    if with_published and not figures and not (suite and look.plot and suite.is_a_papers):
        raise InputError("--published needs the suite of a paper's table, such as --suite aws/table3.")
    for path in (path for path in paths if not path.exists()):
        if not with_published:
            raise InputError(f"{path} does not exist.")
        print(f"{path} does not exist, so nothing of it is shown.", file=sys.stderr)
    stored = gather.stored_results(find_results(filter(Path.exists, paths)))
    if look.metric and stored and not suite and all(measure(each.rows[:1], look.metric) is None for each in stored):
        raise InputError(f"These results have no {look.metric}.")
    asked = gather.planned(read_manifests(*filter(Path.is_dir, paths)), stored)
    tables, results = _of_suite(suite, look, stored, asked) if suite else _of_protocols(look, stored, asked)
    if suite and figures:
        tables = _with_published(tables, suite, look, figures)
    elif with_published:
        text = "The paper prints this figure as a picture, without numbers, so nothing published is set beside ours."
        tables.append(Table(f"{look.title}. {text}", [], [], [] if tables else look.notes))
    if not tables:
        names = {*(result.columns["suite"] for result in stored), *(result.cell["suite"] for result in asked)} - {""}
        if suite and stored:
            raise InputError(
                f"No run of {suite.name} is among these results. Their suites: {some(sorted(names)) or 'none'}."
            )
        raise InputError(f"There are no results in {', '.join(map(str, paths))}.")
    return Report(suite.name if suite else "", look, tables, results)


def _of_protocols(look: Presentation, stored: list[Result], asked: list[Result]) -> tuple[list[Table], list[Result]]:
    results = gather.by_protocol(stored, [result for result in asked if _has_begun(result)])
    return _protocol_tables(results, look), results


def _of_suite(
    suite: Suite, look: Presentation, stored: list[Result], asked: list[Result]
) -> tuple[list[Table], list[Result]]:
    made = [result for result in stored if result.columns["suite"] == suite.name]
    if not _has_own_table(suite):
        return _of_protocols(look, made, [result for result in asked if result.cell["suite"] == suite.name])
    results = gather.by_suite(suite, asked, whole=True)
    begun = {tuple(result.changes) for result in results if _has_begun(result)}
    results = [result for result in results if tuple(result.changes) in begun]
    # Runs that no manifest places cannot be known to follow the suite.
    known = {result.columns["run"] for result in asked}
    tables, loose = _of_protocols(Presentation(), [each for each in made if each.columns["run"] not in known], [])
    return _suite_tables(results, look) + tables, results + loose


def _has_begun(result: Result) -> bool:
    return bool(result.rows) or result.gap != "missing"


def _has_own_table(suite: Suite) -> bool:
    look = suite.report
    return bool(look.layout or look.title or look.best_of or look.names or any(leaf.label for leaf in suite.leaves))


def _suite_tables(results: list[Result], look: Presentation) -> list[Table]:
    sheets = suite_sheets(results, look)
    if look.layout == "timing":
        from ttabench.report.timing import timing_table

        return [timing_table(sheet.results, look) for sheet in sheets]
    return [table for sheet in sheets for table in _tables(sheet, look)]


def _protocol_tables(results: list[Result], look: Presentation) -> list[Table]:
    sheets = list(protocol_sheets(results, look.layout))
    tables = [table for sheet in sheets for table in _tables(sheet, look)]
    if len(sheets) > 1:
        fields = differences(sheet.results[0] for sheet in sheets)
        tables[-1].notes.append(f"These {len(sheets)} tables are not pooled: they differ in {fields}.")
    return tables + list(mce_tables(results))


def _tables(sheet: Sheet, look: Presentation) -> list[Table]:
    """A further metric is a column where a row is one run, and else a table of its own."""
    return [build_table(sheet, look, metric) for metric in ["", *([] if sheet.spreads_runs else look.show)]]


def _with_published(
    tables: list[Table], suite: Suite, look: Presentation, figures: list[published.Figure]
) -> list[Table]:
    """Published figures stand beside the suite as it is written, and apart from anything else."""
    own = suite.report
    if (look.layout, look.metric or "error") == (own.layout, own.metric or "error"):
        for number, table in enumerate(tables):
            if all(result.cell.get("declared") and not result.changes for result in table.results):
                return [*tables[:number], published.beside(table, suite, figures), *tables[number + 1 :]]
    table = published.alone(suite, figures, "Time" if own.layout == "timing" else METRICS[own.metric or "error"].title)
    if tables:
        table.notes.insert(0, "These figures come from another protocol or layout than ours, and are not compared.")
    return [*tables, table]
