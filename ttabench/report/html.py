"""A report as one page that needs no other file, no network and no script."""

import base64
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from itertools import chain, zip_longest
from typing import Any

from jinja2 import Environment, StrictUndefined

from ttabench.report.caption import caption
from ttabench.report.model import Report
from ttabench.report.plots.files import charts
from ttabench.report.result import PROTOCOL, Result, grouped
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
    every = [chart for chart in chain(*zip_longest(*charts(report).values())) if chart]
    images = [(base64.b64encode(*chart.files("svg")).decode(), chart.text) for chart in every[:MAX_CHARTS]]
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)

    template = environment.from_string((files(__package__) / "page.html").read_text(encoding="utf-8"))
    protocols = list(_protocols(report.results))
    text = template.render(report=report, images=images, left_out=len(every) - len(images), protocols=protocols)
    return text.encode("ascii", "xmlcharrefreplace").decode()  # whatever encoding the shell writes the file in


def _protocols(results: list[Result]) -> Iterator[_Protocol]:
    begun = {(each.columns["run"] or id(each)): each for each in results if each.rows or each.columns["run"]}
    for same in grouped(begun.values(), lambda result: result.key).values():
        each = [_facts(result) for result in same]
        shared = {name: value for name, value in each[0].items() if all(own.get(name) == value for own in each)}
        own = [{name: value for name, value in facts.items() if name not in shared} for facts in each]
        yield _Protocol(caption(same, "Runs"), shared, list(zip(same, own, strict=True)))


def _facts(result: Result) -> Facts:
    """From the run's provenance file or, without one, from its columns."""
    stored = {name: result.columns[name] for name in ("run", "suite", "method", "options", "seed", *PROTOCOL)}
    if result.folder:
        stored["folder"] = result.folder.name
        with suppress(OSError, ValueError, TypeError, RecursionError):
            stored |= dict(json.loads((result.folder / PROVENANCE).read_bytes()))
    stored |= {"counters": None, "finished": result.rows[-1]["finished"] if result.rows else None}
    nested = {
        f"{name}: {key}": value
        for name in ("hashes",)
        if isinstance(stored.get(name), dict)
        for key, value in stored.pop(name).items()
    }
    return {name: text for name, value in (stored | nested).items() if (text := _text(value))}


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}={each}" for name, each in value.items())
    return ", ".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)
