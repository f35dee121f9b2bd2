"""A suite: what to run, from a YAML file with the user's flags on top."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import yaml

from ttabench.errors import InputError, blame, unknown
from ttabench.options import Count, Seed, convert
from ttabench.registry import SUITES

MAX_BYTES, MAX_INCLUDES = 1_000_000, 20
Options = dict[str, list[Any]]  # each "scope.option" with the values to sweep

# The type of each key. Those in _SWEPT take a list of it, or text with commas.
_SWEPT = {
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
    "dataset": str,
    "head": Literal["linear", "prototype"] | None,
    "samples": Count | None,
    "device": str | None,
    "precision": Literal["fp32", "tf32", "bf16"],
    "compile": bool,
    "keep_features": bool,
    "selection": str,
    **dict.fromkeys(["checkpoint", "data", "data_root", "source"], Path | None),
}


@dataclass(frozen=True, kw_only=True)
class Suite:
    name: str
    description: str = ""
    dataset: str = ""
    data: Path | None = None
    data_root: Path | None = None
    source: Path | None = None
    domains: list[str] = field(default_factory=list)  # none: all of the dataset's
    severity: list[int] = field(default_factory=list)  # none: the highest
    samples: int | None = None
    model: list[Any] = field(default_factory=list)
    checkpoint: Path | None = None
    head: str | None = None
    setting: list[str] = field(default_factory=lambda: ["continual"])
    batch_size: list[int] = field(default_factory=lambda: [64])
    seeds: list[int] = field(default_factory=lambda: [0])
    methods: list[Any] = field(default_factory=list)
    device: str | None = None
    precision: str = "fp32"
    compile: bool = False
    keep_features: bool = False
    selection: str = ""  # where the options were chosen, if by a search: "held-out" or "test"
    options: Options = field(default_factory=dict)  # the file's
    overrides: Options = field(default_factory=dict)  # the user's
    own_methods: list[str] = field(default_factory=list)  # the file's, whichever the user chose
    methods_chosen: bool = False


def load_suite(name: str | Path | None, flags: Mapping[str, Any]) -> Suite:
    """The suite of that name or file. `flags` has the keys of a suite file, and None for those not given."""
    given = _settings({key: value for key, value in flags.items() if value is not None}, Path(), spell="--{}")
    name = str(name or ("folder" if "data" in given else "demo"))
    stored = _read(_locate(name, Path()), depth=0)
    if "data" in given:
        if "data_root" in given:
            raise InputError("Give either --data, for your own images, or --data-root, for the standard sets.")
        stored = {key: value for key, value in stored.items() if key not in ("domains", "severity")}
        stored["options"] = {key: value for key, value in stored["options"].items() if not key.startswith("data.")}
    if "data_root" in given and stored.get("dataset") == "digits":
        raise InputError(f"The suite {name} reads nothing from --data-root. Name another, such as --suite imagenetc.")
    if "model" in given:
        stored.pop("checkpoint", None)
    settings = stored | given | {"options": stored["options"], "overrides": given["options"]}
    if settings.get("data"):
        settings["dataset"] = "folder"
    suite = Suite(
        name=Path(name).stem if _is_file_name(name) else name.lower(),
        own_methods=stored.get("methods", []),
        methods_chosen="methods" in given,
        **settings,
    )
    if not suite.dataset:
        raise InputError(f"The suite {name} names no dataset. Add `dataset:` or `include:` to it, or give --data.")
    if not suite.model:
        raise InputError("No model is named. Give --model NAME, timm:NAME or FILE.py:FUNCTION.")
    return suite


class _Loader(yaml.BaseLoader):
    """Reads every scalar as text, for `convert` to type: YAML's own rules make `1e-3` text and `no` false."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):  # a few lines of aliases can stand for gigabytes
            raise InputError(f"line {self.peek_event().start_mark.line + 1} has an alias. Use `include:` instead.")
        return super().compose_node(parent, index)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if (name := _key(key.value)) in seen:
                raise InputError(f"line {key.start_mark.line + 1} repeats the key {key.value!r}.")
            seen.add(name)
        return super().construct_mapping(node, deep)


def _key(text: object) -> str:
    return str(text).strip().lower().replace("-", "_")


def _is_file_name(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml"))


def _locate(name: str, folder: Path) -> Path:
    path = folder / Path(name).expanduser() if _is_file_name(name) else Path(SUITES.load(name))
    if not path.is_file():
        raise InputError(f"The suite file {path} does not exist.")
    return path


def _read(path: Path, depth: int) -> dict[str, Any]:
    if depth > MAX_INCLUDES:
        raise InputError(f"The includes of {path} form a loop, or go more than {MAX_INCLUDES} deep.")
    with blame(str(path)):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"a suite may have at most {MAX_BYTES:,} bytes.")
        with path.open("rb") as file:
            content = yaml.load(file, _Loader)
        if not isinstance(content, dict):
            raise InputError("a suite must consist of `key: value` lines.")
        content = {_key(key): value for key, value in content.items()}
        if (version := content.pop("format", "1")) != "1":
            raise InputError(f"it has format {version}, and this version of ttabench reads format 1.")
        parent = content.pop("include", None)
        included = parent and _locate(convert(parent, str), path.parent)
        own = _settings(content, path.parent, spell="{}")
    base = _read(included, depth + 1) if included else {"options": {}}
    return base | own | {"options": base["options"] | own["options"]}


def _settings(content: Mapping[str, Any], folder: Path, spell: str) -> dict[str, Any]:
    """Typed values, with relative paths taken from `folder`."""
    settings: dict[str, Any] = {"options": {}}
    for key, value in content.items():
        if key not in (keys := [*_SWEPT, *_SINGLE, "options", "include", "format"]):
            raise unknown("key", key, keys)
        with blame(spell.format(key.replace("_", "-") if "--" in spell else key)):
            if key == "options":
                settings[key] = _options(value or {})
            elif key in _SWEPT:
                # From Python, a method may be a class and a model may be a module.
                values = [item if callable(item) else convert(item, _SWEPT[key]) for item in split_list(value)]
                values = [_anchored(item, folder) for item in values]
                if len(set(values)) < len(values):
                    raise InputError(f"{next(item for item in values if values.count(item) > 1)} is given twice.")
                settings[key] = values
            else:
                value = convert(value if value != "" or key == "description" else None, _SINGLE[key])
                settings[key] = folder / value if isinstance(value, Path) else value
    return settings


def split_list(value: Any) -> list[Any]:
    """A list as it is, text split at its commas, or anything else alone."""
    if isinstance(value, str):
        value = [item.strip() for item in value.split(",") if item.strip()]
    items = list(value) if isinstance(value, list | tuple | range) else [value]
    if not items:
        raise InputError("no value is given.")
    return items


def _anchored(name: Any, folder: Path) -> Any:
    if not isinstance(name, str) or folder == Path():
        return name
    return re.sub(r"([^+]+\.py)(?=:\w)", lambda file: str(folder / Path(file[1]).expanduser()), name)


def _options(content: Any, scope: str = "") -> Options:
    """`{tent: {lr: x}}` and `{tent.lr: x}` both as `{"tent.lr": [x]}`."""
    if not isinstance(content, Mapping):
        raise InputError("expected options by method, such as {tent: {lr: 1e-3}}.")
    flat: Options = {}
    for name, value in content.items():
        key = f"{scope}{name}"
        if not isinstance(value, Mapping) and "." not in key:
            raise InputError(f"say whose option {key!r} is, as in tent.{key}.")
        if isinstance(value, Mapping):
            entries = _options(value, f"{key}.")
        else:
            with blame(key):
                entries = {key: split_list(value)}
        if repeated := entries.keys() & flat.keys():
            raise InputError(f"{repeated.pop()} is set twice.")
        flat |= entries
    return flat
