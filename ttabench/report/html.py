"""A report as one page that needs no other file, no network and no script."""

import base64
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.resources import files
from itertools import chain, islice, zip_longest
from typing import Any

from jinja2 import Environment, StrictUndefined

from ttabench.report.caption import facts, wording
from ttabench.report.model import Cell, Report
from ttabench.report.plots.files import charts
from ttabench.report.result import PROTOCOL, Record, Result, grouped
from ttabench.results import PROVENANCE

MAX_CHARTS = 8  # each takes up to a second to draw
Facts = dict[str, str]


@dataclass
class _Protocol:
    """The runs of one protocol. What they all share is listed once, which keeps the page small."""

    caption: str
    shared: Facts
    runs: list[tuple[Result, Facts]]


def page(report: Report) -> str:
    # One of each kind in turn, so that the limit leaves no kind out.
    every = filter(None, chain.from_iterable(zip_longest(*charts(report).values())))
    images = [(base64.b64encode(*chart.files("svg")).decode(), chart.text) for chart in islice(every, MAX_CHARTS)]
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)

    environment.filters["lines"] = _lines
    template = environment.from_string((files(__package__) / "page.html").read_text(encoding="utf-8"))
    protocols = list(_protocols(report.results))
    text = template.render(report=report, images=images, has_more=any(every), protocols=protocols)
    return text.encode("ascii", "xmlcharrefreplace").decode()  # whatever encoding the shell writes the file in


def _lines(cell: Cell) -> tuple[str, str]:
    """The figure, and its spread or interval. Side by side, they would push the mean off the screen."""
    figure = str(replace(cell, spread=None, interval=None, flag=""))
    return figure + cell.flag, str(replace(cell, flag="")).removeprefix(figure)


def _protocols(results: list[Result]) -> Iterator[_Protocol]:
    begun = {(each.columns["run"] or id(each)): each for each in results if each.rows or each.columns["run"]}
    for same in grouped(begun.values(), lambda result: result.key).values():
        every = [_provenance(result) for result in same]
        shared = {name: value for name, value in every[0].items() if all(own.get(name) == value for own in every)}
        rests = [{name: value for name, value in own.items() if name not in shared} for own in every]
        stated = wording({name: values for name, values in facts(same).items() if name != "seeds"})
        yield _Protocol(stated, _texts(shared), list(zip(same, map(_texts, rests), strict=True)))


def _provenance(result: Result) -> Record:
    """From the run's file or, without one, from its columns."""
    stored = {name: result.columns[name] for name in ("run", "suite", "method", "options", "seed", *PROTOCOL)}
    if result.folder:
        stored["folder"] = result.folder.name
        with suppress(OSError, ValueError, TypeError, AttributeError, RecursionError):
            stored |= json.loads((result.folder / PROVENANCE).read_bytes())
            stored |= {f"{name} hash": value for name, value in stored.pop("hashes", {}).items()}
    return stored | {"counters": None, "finished": result.rows[-1]["finished"] if result.rows else None}


def _texts(record: Record) -> Facts:
    return {name: text for name, value in record.items() if (text := _text(value))}


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}={each}" for name, each in value.items())
    return ", ".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)
