"""One run, as reports see it."""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from math import fsum
from pathlib import Path
from typing import Any, TypeVar

Record = dict[str, Any]
Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)

# The columns in which results must agree to be compared, and what a note calls each.
PROTOCOL = {
    "dataset": "dataset",
    "origin": "origin",
    "data_hash": "data (its domains, severity, samples or content)",
    "model": "model",
    "model_hash": "model weights or code",
    "head": "head",
    "setting": "setting",
    "batch_size": "batch size",
    "images": "image size",
    "normalisation": "normalisation",
    "precision": "precision",
    "protocol": "protocol",
}
# What cannot stay the same when something else varies. A name with a dot begins the names of options.
_FOLLOWERS = {
    "model": ("model_hash", "head", "images", "normalisation", "head.", "images."),
    "dataset": ("origin", "data_hash", "model_hash", "images", "data.", "images."),
    "severity": ("data_hash",),
    "setting": ("setting.",),
    "head.": ("model_hash",),
    "model.": ("model", "model_hash", "images", "normalisation"),
    "data.": ("data_hash",),
    "images.": ("images", "model_hash"),
}
_COSTS = {"time": "ms_per_image", "memory": "peak_mb"}


@dataclass(eq=False)
class Result:
    columns: Record  # those that all of its rows share
    rows: list[Record]  # in the stream's order; none if it never began
    folder: Path | None = None
    gap: str = ""  # why rows are lacking, if any are: "n/a", "failed" or "missing"
    version: str = ""  # when it was last written or asked for
    cell: Record = field(default_factory=dict)  # its place in a suite, as manifest.describe gives it
    name: str = ""  # of its row
    variant: dict[str, str] = field(default_factory=dict)  # the options that tell it from its name's other rows
    section: str = ""
    changes: list[str] = field(default_factory=list)  # how it was shrunk or overridden
    selection: str = ""
    replaces: int = 0  # how many earlier versions of it are left out

    @property
    def method(self) -> str:
        return self.columns["method"]

    @property
    def seed(self) -> int | None:
        return self.columns["seed"]

    @property
    def is_source(self) -> bool:
        return self.method.lower() == "source"

    @property
    def label(self) -> str:
        words = (f"{name}={value}" if name else value for name, value in self.variant.items())
        return " ".join([self.name or self.method, *words])

    @property
    def options(self) -> Record:
        return parsed(self.columns["options"], "")

    @property
    def protocol(self) -> Record:
        """The options of the data, the setting, the head and the images."""
        return parsed(self.columns["protocol"], "protocol")

    @property
    def status(self) -> str:
        return next((row["status"] for row in self.rows if row["status"] != "ok"), self.gap or "ok")

    @cached_property
    def key(self) -> tuple[Any, ...]:
        """Equal for results of one protocol."""
        return tuple(self.columns[name] for name in PROTOCOL)

    def key_without(self, *names: str) -> tuple[Any, ...]:
        """The key, less these columns or options, and whatever follows from them."""
        return _without(self.key, names)

    @cached_property
    def scored(self) -> list[Record]:
        """The rows that make the mean. A stream with frozen stretches is about those alone."""
        return [row for row in self.rows if row["frozen"]] or self.rows

    def measure(self, metric: str) -> float | None:
        """Over the whole run: a score's plain mean, or a cost per image. None unless the run ended well."""
        if self.status != "ok":
            return None
        return measure(self.counted(metric), metric)

    def counted(self, metric: str) -> list[Record]:
        """A cost is that of adapting, which frozen stretches do not."""
        is_quality = metric in ("error", "accuracy", "miou", "ece")
        return self.scored if is_quality else [row for row in self.rows if not row["frozen"]]


def measure(rows: list[Record], metric: str) -> float | None:
    column = "error" if metric == "accuracy" else _COSTS.get(metric, metric)
    values = [row[column] for row in rows]
    if not values or None in values:
        return None
    if column in ("peak_mb", "head_seconds", "setup_seconds"):
        return max(values)
    if column in ("error", "miou", "ece"):
        mean = fsum(values) / len(values)
        return 100 - mean if metric == "accuracy" else mean
    weights = [row["samples"] or 1 for row in rows]
    return fsum(value * weight for value, weight in zip(values, weights, strict=True)) / sum(weights)


def default_metric(results: list[Result]) -> str:
    return "miou" if any(result.rows[0]["miou"] is not None for result in results if result.rows) else "error"


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


@lru_cache(maxsize=4096)
def parsed(text: str, otherwise: str) -> Record:
    try:
        return dict(json.loads(text or "{}").items())
    except (ValueError, AttributeError, RecursionError):  # someone else's file may put anything there
        return {otherwise: text}


@lru_cache(maxsize=4096)
def _without(key: tuple[Any, ...], names: tuple[str, ...]) -> tuple[Any, ...]:
    free = {*names, *(each for name in names for each in _FOLLOWERS.get("".join(name.partition(".")[:2]), ()))}
    columns = dict(zip(PROTOCOL, key, strict=True))
    options = parsed(columns.pop("protocol"), "protocol").items()
    kept = [(name, str(value)) for name, value in options if not free & {name, "".join(name.partition(".")[:2])}]
    return *(value for name, value in columns.items() if name not in free), *kept
