"""The keys that a suite file or the flags may have, and their types."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from ttabench.errors import InputError, unknown
from ttabench.options import Count, Seed, between, convert
from ttabench.report.plots.spec import read_figures
from ttabench.report.spec import LAYOUTS, METRICS
from ttabench.suite.syntax import Key, as_mapping, at, plain_key

Options = dict[str, list[Any]]  # each "scope.option" with the values to sweep

# The type of each key. Those in _SWEPT take a list of it, or text with commas.
_SWEPT = {
    "dataset": str,
    "methods": str,
    "model": str,
    "setting": str,
    "domains": str,
    "severity": Count,
    "batch_size": Count,
    "seeds": Seed,
}
_SINGLE = {
    "description": str,
    "label": str,
    "head": Literal["linear", "prototype"] | None,
    "samples": Count | None,
    "device": str | None,
    "precision": Literal["fp32", "tf32", "bf16"],
    "compile": bool,
    "keep_features": bool,
    "selection": Literal["", "held-out", "test"],
    **dict.fromkeys(["checkpoint", "data", "data_root", "source"], Path | None),
}
_METRIC: Any = Literal[tuple(METRICS)]
_REPORT = {
    "title": str,
    "layout": Literal[LAYOUTS],
    "metric": _METRIC,
    "show": list[_METRIC],
    "mean": bool,
    "ranked": bool,
    "digits": Annotated[int, between(0, 6)],
    "names": dict,
    "best_of": list[str],
    "quirks": list[str],
    "notes": list[str],
    "plot": list,
}
STRUCTURE = ("format", "include", "where", "parts")


def typed_settings(content: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """The values of a file's keys or of flags, with relative paths taken from `folder`."""
    settings: dict[str, Any] = {"origins": {}}
    for key, value in content.items():
        name = plain_key(key)
        with at(key):
            if name == "options":
                settings[name] = _options(value or {}, "", settings["origins"])
            elif name == "report":
                settings[name] = dict(_report_entry(*entry) for entry in as_mapping(value or {}).items())
            elif name in _SWEPT:
                # From Python, a method may be a class and a model may be a module.
                values = [item if callable(item) else convert(item, _SWEPT[name]) for item in split_list(value)]
                settings[name] = _distinct([anchored(item, folder) for item in values])
            elif name in _SINGLE:
                value = convert(None if value == "" and _is_optional(_SINGLE[name]) else value, _SINGLE[name])
                settings[name] = folder / value if isinstance(value, Path) else value
            else:
                raise unknown("key", name, [*_SWEPT, *_SINGLE, "options", "report", *STRUCTURE])
        settings["origins"][name] = getattr(key, "origin", "")
    return settings


def _is_optional(hint: Any) -> bool:
    return type(None) in getattr(hint, "__args__", ())


def _distinct(values: list[Any]) -> list[Any]:
    seen = set()
    for value in values:
        if value in seen:
            raise InputError(f"{value} is given twice.")
        seen.add(value)
    return values


def _report_entry(key: str, value: Any) -> tuple[str, Any]:
    with at(key):
        if (name := plain_key(key)) not in _REPORT:
            raise unknown("key of a report", name, _REPORT)
        if name == "plot":
            return name, read_figures([value] if isinstance(value, Mapping) else value)
        if name == "names":
            return name, {str(each): convert(text, str) for each, text in as_mapping(value).items()}
        if name in ("quirks", "notes"):  # sentences, whose commas split nothing
            return name, [convert(text, str) for text in (value if isinstance(value, list) else [value])]
        if name in ("show", "best_of"):
            return name, [convert(item, _METRIC if name == "show" else str) for item in split_list(value)]
        return name, convert(value, _REPORT[name])


def split_list(value: Any) -> list[Any]:
    """A list as it is, text split at its commas, or anything else alone."""
    if isinstance(value, str):
        value = [item.strip() for item in value.split(",") if item.strip()]
    items = list(value) if isinstance(value, list | tuple | range) else [value]
    if not items:
        raise InputError("no value is given.")
    return items


def anchored(name: Any, folder: Path) -> Any:
    if not isinstance(name, str) or folder == Path() or ".py:" not in name:
        return name
    return re.sub(r"(?<![^+])[^+]+\.py(?=:\w)", lambda file: str(folder / Path(file[0]).expanduser()), name)


def _options(content: Any, scope: str, origins: dict[str, str]) -> Options:
    """`{tent: {lr: x}}` and `{tent.lr: x}` both as `{"tent.lr": [x]}`."""
    if not isinstance(content, Mapping):
        raise InputError("expected options by method, such as {tent: {lr: 1e-3}}.")
    flat: Options = {}
    for name, value in content.items():
        key = f"{scope}{name}"
        with at(name if isinstance(name, Key) else f"--set {key}"):
            if isinstance(value, Mapping):
                entries = _options(value, f"{key}.", origins)
            elif "." not in key:
                raise InputError(f"say whose option {key!r} is, as in tent.{key}.")
            else:
                entries, origins[key] = {key: split_list(value)}, getattr(name, "origin", "")
            if repeated := [each for each in entries if each in flat]:
                raise InputError(f"{repeated[0]} is set twice.")
        flat |= entries
    return flat
