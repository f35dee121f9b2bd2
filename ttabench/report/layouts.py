"""Which table, section and column each result belongs in."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from ttabench.report.result import Record, Result, grouped
from ttabench.report.spec import Presentation

ALL = "all"  # the column of a result that has no value on the table's axis, and so holds for each
_AXES = ("dataset", "model", "setting", "severity", "batch_size")
DATASETS = {
    "imagenetc": "ImageNet-C",
    "cifar10c": "CIFAR-10-C",
    "cifar100c": "CIFAR-100-C",
    "imagenet": "ImageNet",
    "cifar10": "CIFAR-10",
    "cifar100": "CIFAR-100",
    "imagenet_r": "ImageNet-R",
    "imagenet_a": "ImageNet-A",
    "imagenet_v2": "ImageNet-V2",
    "imagenet_sketch": "ImageNet-Sketch",
    "pacs": "PACS",
    "bdd100k": "BDD-100K",
    "mapillary": "Mapillary",
    "gta5": "GTA5",
    "synthia": "SYNTHIA",
    "cityscapes": "Cityscapes",
}


@dataclass
class Sheet:
    """The results of one table."""

    layout: str
    results: list[Result]
    columns: dict[Result, str] = field(default_factory=dict)  # in the layouts that give a whole run one column

    @property
    def spreads_runs(self) -> bool:
        return self.layout in ("domain", "round")


def suite_sheets(results: list[Result], look: Presentation) -> Iterator[Sheet]:
    """One table for the suite as it is written, and one for each way in which it was overridden."""
    names = DATASETS | look.names

    def axes(result: Result) -> dict[str, str]:
        request = result.cell["request"]
        return {
            "dataset": names.get(result.cell["dataset"], result.cell["dataset"]),
            "model": names.get(result.cell["model"], result.cell["model"]),
            "setting": request["setting"],
            "severity": f"severity {request['severity']}" if request["severity"] else "",
            "batch_size": f"batch {request['batch_size']}",
        }

    layout = look.layout or "domain"
    for same in grouped(results, lambda result: tuple(result.changes)).values():
        places = {result: axes(result) for result in same}
        # A section is named by the axes that neither the columns nor the axes before them settle.
        named: list[str] = []
        for axis in (axis for axis in _AXES if axis != layout):
            settled = [*named, *[layout] * (layout in ("dataset", "model") and axis not in ("dataset", "model"))]
            groups = grouped(places.values(), lambda place: tuple(map(place.get, settled)))  # noqa: B023
            named += [axis] * any(len({place[axis] for place in group}) > 1 for group in groups.values())
        for result, place in places.items():
            result.section = ", ".join(filter(None, (place[axis] for axis in named)))
        columns = {result: place[layout].removeprefix("batch ") for result, place in places.items() if layout in place}
        yield _by_option(same) if layout == "option" else Sheet(layout, same, columns)


def protocol_sheets(results: list[Result], layout: str) -> Iterator[Sheet]:
    """One table for each protocol, apart from what the layout itself sets side by side."""
    if layout in ("dataset", "model"):
        yield from _models_and_datasets(results, layout)
        return
    for same in grouped(
        results, lambda each: each.key_without(layout) if layout == "batch_size" else each.key
    ).values():
        if layout == "batch_size":
            same.sort(key=lambda result: -(result.columns["batch_size"] or 0))
            yield Sheet(layout, same, {result: str(result.columns["batch_size"] or "unstated") for result in same})
        else:
            yield _by_option(same) if layout == "option" else Sheet(layout or default_layout(same), same)


def default_layout(results: list[Result]) -> str:
    return "round" if any((result.rows[-1]["round"] or 1) > 1 for result in results if result.rows) else "domain"


def _models_and_datasets(results: list[Result], layout: str) -> Iterator[Sheet]:
    """A second protocol for one model and dataset goes to a second table."""
    seen: Counter[Any] = Counter()
    tables: dict[Any, Sheet] = {}
    for same in grouped(results, lambda result: result.key).values():
        first = same[0].columns
        shared = first["setting"], first["precision"]
        seen[place := (shared, first["model"], first["dataset"])] += 1
        sheet = tables.setdefault((shared, seen[place]), Sheet(layout, []))
        sheet.results += same
        for result in same:
            result.section = first["model" if layout == "dataset" else "dataset"]
            sheet.columns[result] = first[layout] or "unstated"
    return iter(tables.values())


def _by_option(results: list[Result]) -> Sheet:
    """A row's variants become its columns."""
    columns = {replace(result, variant={}): result.label.removeprefix(result.name).strip() or ALL for result in results}
    return Sheet("option", list(columns), columns)


def spread(results: list[Result], layout: str) -> tuple[list[str], dict[Result, dict[str, list[Record]]]]:
    """The columns of the layout `domain` or `round`, and each run's rows by column."""
    by_severity = len({row["severity"] for result in results for row in result.rows}) > 1
    parts = {result: _by_column(result, layout, by_severity=by_severity) for result in results}
    return list(dict.fromkeys(name for own in sorted(parts.values(), key=len, reverse=True) for name in own)), parts


def _by_column(result: Result, layout: str, *, by_severity: bool) -> dict[str, list[Record]]:
    if layout == "round":
        return grouped(result.scored, lambda row: f"Round {row['round'] or 1}")
    if revisits(result):
        return grouped(result.scored, lambda row: row["domain"])
    columns, visits = {}, Counter[str]()
    for row in result.scored:
        name = f"{row['domain']} {row['severity']}" if by_severity and row["severity"] else row["domain"]
        visits[name] += 1
        columns[name if visits[name] == 1 else f"{name} ({visits[name]})"] = [row]
    return columns


def revisits(result: Result) -> str:
    """Over what a domain's column is a mean, if the stream comes back to its domains by design."""
    if result.rows and (result.rows[-1]["round"] or 1) > 1:
        return "rounds"
    is_stream = result.columns["rows"] or result.columns["setting"] == "gradual"
    return "severities" if is_stream and len({row["severity"] for row in result.rows}) > 1 else ""
