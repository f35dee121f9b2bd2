"""Saying in words which protocol some results come from, and what a reader must know of them."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from ttabench.errors import some
from ttabench.report.result import PROTOCOL, Result, grouped

_ORIGINS = {
    "generated": "generated corruptions, not the official set",
    "partial": "a partial copy, not the official set",
    "user": "own images",
}
_PHRASES = {
    "setting.shuffle=True": "seeded order per domain",
    "setting.shuffle=False": "stored order",
    "setting.shuffle=once": "one seeded order for all domains",
    "data.subset=standard": "from the standard 5,000",
    "data.subset=all": "from all 50,000",
    "head.shots=None": "all source images",
}
_TEMPLATES = {
    "dataset": "on {}",
    "model": "model {}",
    "head": "{} head",
    "setting": "{} setting",
    "severity": "severity {}",
    "samples": "{} images per domain",
    "batch_size": "batch {}",
    "seed": "seed {}",
    "seeds": "mean and standard deviation over seeds {}",
    "images": "images {}",
    "normalisation": "normalisation {}",
}
Facts = dict[str, list[str]]  # each with its distinct values


def caption(results: list[Result], lead: str = "Error (%)", *, shared_only: bool = False) -> str:
    """A fact that varies among the results has all its values listed or, with `shared_only`, is left out."""
    stated = {name: values for name, values in facts(results).items() if not shared_only or len(values) == 1}
    dataset, origin = (wording({name: stated.pop(name, [])}) for name in ("dataset", "origin"))
    rest = wording(stated)
    changes = list(dict.fromkeys(change for result in results for change in result.changes))
    warning = f" Shrunk or overridden, and so not a reproduction: {'; '.join(changes)}." if changes else ""
    return f"{lead}{f' {dataset}' * bool(dataset)}{f' ({origin})' * bool(origin)}{f': {rest}' * bool(rest)}.{warning}"


def wording(stated: Facts) -> str:
    texts = {name: " / ".join(filter(None, values)) for name, values in stated.items()}
    return "; ".join(_TEMPLATES.get(name, "{}").format(text) for name, text in texts.items() if text)


def facts(results: list[Result]) -> Facts:
    groups = grouped((result for result in results if result.rows), lambda result: result.key)
    each = [_facts(group) for group in groups.values()]
    names = dict.fromkeys(name for own in each for name in own)
    return {name: list(dict.fromkeys(str(own.get(name) or "") for own in each)) for name in names}


def _facts(results: list[Result]) -> dict[str, Any]:
    first = results[0].columns
    rows = [row for result in results for row in result.rows]
    samples, severities = (sorted({row[column] for row in rows} - {None}) for column in ("samples", "severity"))
    seeds = sorted({result.seed for result in results if result.seed is not None})
    stated = {
        "dataset": first["dataset"],
        "origin": _ORIGINS.get(first["origin"], first["origin"]),
        "model": first["model"],
        "head": first["head"] if first["head"] != "linear" else None,
        "setting": first["setting"],
        "severity": "/".join(map(str, severities)),
        "samples": " to ".join(f"{count:,}" for count in sorted({*samples[:1], *samples[-1:]})),
        "batch_size": first["batch_size"],
        "seeds" if len(seeds) > 1 else "seed": some(seeds, 10),
        **{name: first[name] for name in ("images", "normalisation", "precision")},
    }
    for name, value in results[0].protocol.items():
        is_moot = {
            "data.subset": first["origin"] == "generated",
            "setting.concentration": results[0].protocol.get("setting.sampler") in ("iid", "sorted"),
        }
        if not is_moot.get(name):
            stated[f"option {name}"] = _PHRASES.get(f"{name}={value}", f"{name}={value}")
    return stated


def differences(results: Iterable[Result]) -> str:
    """The fields in which these results' protocols differ."""
    firsts = list({result.key: result for result in results}.values())
    names = [name for column, name in PROTOCOL.items() if len({first.columns[column] for first in firsts}) > 1]
    keys = dict.fromkeys(key for first in firsts for key in first.protocol)
    options = [key for key in keys if len({str(first.protocol.get(key)) for first in firsts}) > 1]
    return ", ".join([name for name in names if name != "protocol"] + options)


def notes(results: list[Result]) -> list[str]:
    return list(dict.fromkeys(_notes(results)))


def _notes(results: list[Result]) -> Iterator[str]:
    begun = [result for result in results if result.columns["run"] or result.rows]
    for group in grouped(begun, lambda result: result.key).values():
        seeds = {result.seed for result in group}
        rows = grouped(group, lambda result: result.label)
        had = {label: frozenset(result.seed for result in own) for label, own in rows.items()}
        for fewer, labels in grouped((label for label in had if had[label] != seeds), had.__getitem__).items():
            verb, place = "has" if len(labels) == 1 else "have", f" ({group[0].section})" * bool(group[0].section)
            yield f"{', '.join(labels)} {verb} only seed {some(sorted(fewer, key=str), 10)}{place}."
    diverged = [result for result in results if result.status == "diverged"]
    for label, own in grouped(diverged, lambda result: result.label).items():
        if steps := sorted({row["diverged_at"] for result in own for row in result.rows} - {None}):
            yield f"{label} diverged at step {some(steps)}."
    yield from (result.cell["obstacle"] for result in results if result.cell.get("obstacle"))
    for caveat in dict.fromkeys(result.columns["caveat"] for result in results):
        yield from filter(None, re.split(r"(?<=\.) (?=[A-Z])", caveat))
    if tuned := dict.fromkeys(each.label for each in results if each.selection == "held-out" and not each.is_source):
        yield f"Tuned on held-out data: {some(tuned, 20)}."
    if replaced := sum(result.replaces for result in results):
        yield f"Left out: {replaced} earlier run(s) of the same cells, made with other code, weights, data or devices."
