"""Reading a suite's YAML, with its includes, parts and conditions, into layers of typed settings."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml

from ttabench.errors import InputError, blame, unknown
from ttabench.options import Count, Must, Seed, convert
from ttabench.registry import SUITES
from ttabench.report.plots.spec import read_figures
from ttabench.report.spec import LAYOUTS, METRICS

MAX_BYTES, MAX_DEPTH, MAX_NESTING, MAX_LAYERS = 1_000_000, 20, 50, 100_000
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
    "digits": Annotated[int, Must("from 0 to 6", lambda value: 0 <= value <= 6)],
    "names": dict,
    "best_of": list[str],
    "quirks": list[str],
    "notes": list[str],
    "plot": list,
}
_STRUCTURE = ("format", "include", "where", "parts")


@dataclass(frozen=True)
class Layer:
    settings: dict[str, Any]
    words: tuple[frozenset[str], ...] = ()  # it applies where each of these sets has the dataset or the model
    origin: str = ""

    def fits(self, *names: object) -> bool:
        return all(any(str(name).lower() in choices for name in names) for choices in self.words)


@dataclass(frozen=True)
class Block:
    """A file, or one of its parts. Of two layers, the later wins."""

    base: list[Layer] = field(default_factory=list)
    parts: list[list[Layer]] = field(default_factory=list)  # each with all of its layers, the base's too


def read_suite(name: str) -> Block:
    return _Reader().file(_locate(name, Path()), depth=0)


def is_file_name(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml"))


class _Key(str):
    """A key that knows where it stands."""

    origin = ""


class _Located(InputError):
    """An error that names its file and line already."""


@contextmanager
def _at(key: str) -> Iterator[None]:
    try:
        yield
    except _Located:
        raise
    except InputError as error:
        raise _Located(f"{_origin(key)}: {error}") from None


def _origin(key: str) -> str:
    return f"{key.origin}: {key}" if isinstance(key, _Key) else key


class _Loader(yaml.BaseLoader):
    """Reads every scalar as text, for `convert` to type: YAML's own rules make `1e-3` text and `no` false."""

    nesting = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        line = self.peek_event().start_mark.line + 1
        if self.check_event(yaml.AliasEvent):  # a few lines of aliases can stand for gigabytes
            raise InputError(f"line {line} has an alias. Use `include:` instead.")
        if self.nesting > MAX_NESTING:
            raise InputError(f"line {line} is nested more than {MAX_NESTING} deep.")
        self.nesting += 1
        node = super().compose_node(parent, index)
        self.nesting -= 1
        return node

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        mapping, seen = {}, set()
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key.value, str):
                raise InputError(f"line {line} has a list or a mapping as its key.")
            if _plain(key.value) in seen:
                raise InputError(f"line {line} repeats the key {key.value!r}.")
            seen.add(_plain(key.value))
            name = _Key(key.value.strip())
            name.origin = f"{self.name}, line {line}"
            mapping[name] = self.construct_object(value, deep=True)
        return mapping


def _plain(key: str) -> str:
    return re.sub(r"[-\s]+", "_", key.strip().lower().removeprefix("--"))


def _locate(name: str, folder: Path) -> Path:
    path = folder / Path(name).expanduser() if is_file_name(name) else Path(SUITES.load(name))
    if not path.is_file():
        raise InputError(f"The suite file {path} does not exist.")
    return path


class _Reader:
    def __init__(self) -> None:
        self.files: dict[Path, Block] = {}  # each is read once, however often it is included
        self.layers = 0

    def file(self, path: Path, depth: int) -> Block:
        if depth > MAX_DEPTH:
            raise InputError(f"the includes form a loop, or go more than {MAX_DEPTH} deep.")
        if path.resolve() not in self.files:
            with blame(str(path)):
                if path.stat().st_size > MAX_BYTES:
                    raise InputError(f"a suite may have at most {MAX_BYTES:,} bytes.")
                with path.open("rb") as file:
                    content = _mapping(yaml.load(file, _Loader))
            self.files[path.resolve()] = self.block(content, path.parent, depth)
        return self.files[path.resolve()]

    def block(self, content: Mapping[str, Any], folder: Path, depth: int) -> Block:
        keys = {_plain(key): key for key in content}
        included, conditions, parts = Block(), [], []
        for name in filter(keys.__contains__, _STRUCTURE):
            with _at(keys[name]):
                value = content[keys[name]]
                if name == "format" and value != "1":
                    raise InputError(f"it has format {value}, and this version of ttabench reads format 1.")
                if name == "include":
                    for other in value if isinstance(value, list) else [value]:
                        path = _locate(convert(other, str), folder)
                        included = self.join(included, _untitled(self.file(path, depth + 1)))
                if name == "where":
                    conditions = [_condition(words, each, folder) for words, each in _mapping(value).items()]
                if name == "parts":
                    if not isinstance(value, list):
                        raise InputError("expected a list, with a dash before each part.")
                    blocks = [self.block(_mapping(part), folder, depth) for part in value]
                    parts = [layers for block in blocks for layers in block.parts or [block.base]]
        own = {key: value for key, value in content.items() if _plain(key) not in _STRUCTURE}
        base = [Layer(typed_settings(own, folder)), *conditions]
        self.spend(len(base) * len(parts))
        return self.join(included, Block(base, [base + layers for layers in parts]))

    def join(self, first: Block, second: Block) -> Block:
        """`second` on top of `first`. If both have parts, only the second's remain."""
        pairs = [(first.base, part) for part in second.parts] or [(part, second.base) for part in first.parts]
        self.spend(sum(len(lower) + len(upper) for lower, upper in [(first.base, second.base), *pairs]))
        return Block(first.base + second.base, [lower + upper for lower, upper in pairs])

    def spend(self, layers: int) -> None:
        self.layers += layers
        if self.layers > MAX_LAYERS:
            raise InputError(f"The suite's includes, parts and conditions expand to more than {MAX_LAYERS:,} blocks.")


def _untitled(block: Block) -> Block:
    """A suite that builds on a paper's table is no longer that table."""

    def without(layer: Layer) -> Layer:
        report = layer.settings.get("report", {})
        return (
            replace(layer, settings=layer.settings | {"report": {k: v for k, v in report.items() if k != "title"}})
            if report
            else layer
        )

    return Block([*map(without, block.base)], [[*map(without, layers)] for layers in block.parts])


def _mapping(value: Any) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError("expected `key: value` lines.")
    return value


def _condition(words: str, content: Any, folder: Path) -> Layer:
    with _at(words):
        if fixed := [key for key in _mapping(content) if _plain(key) in (*_STRUCTURE, "dataset")]:
            raise InputError(f"{fixed[0]} cannot depend on the dataset or the model.")
        choices = [frozenset(word.split("|")) for word in re.sub(r"\s*\|\s*", "|", words.lower()).split()]
        settings = typed_settings(content, folder)
        if settings.get("report", {}).keys() - {"quirks", "notes"}:
            raise InputError("of a report, only quirks and notes can depend on the dataset or the model.")
        return Layer(settings, tuple(choices), _origin(words))


def typed_settings(content: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """The values of a file's keys or of flags, with relative paths taken from `folder`."""
    settings: dict[str, Any] = {"origins": {}}
    for key, value in content.items():
        name = _plain(key)
        with _at(key):
            if name == "options":
                settings[name] = _options(value or {}, "", settings["origins"])
            elif name == "report":
                settings[name] = dict(_report_entry(*entry) for entry in _mapping(value or {}).items())
            elif name in _SWEPT:
                # From Python, a method may be a class and a model may be a module.
                values = [item if callable(item) else convert(item, _SWEPT[name]) for item in split_list(value)]
                settings[name] = _distinct([anchored(item, folder) for item in values])
            elif name in _SINGLE:
                value = convert(None if value == "" and _is_optional(_SINGLE[name]) else value, _SINGLE[name])
                settings[name] = folder / value if isinstance(value, Path) else value
            else:
                raise unknown("key", name, [*_SWEPT, *_SINGLE, "options", "report", *_STRUCTURE])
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
    with _at(key):
        if (name := _plain(key)) not in _REPORT:
            raise unknown("key of a report", name, _REPORT)
        if name == "plot":
            return name, read_figures([value] if isinstance(value, Mapping) else value)
        if name == "names":
            return name, {str(each): convert(text, str) for each, text in _mapping(value).items()}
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
        with _at(name if isinstance(name, _Key) else f"--set {key}"):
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
