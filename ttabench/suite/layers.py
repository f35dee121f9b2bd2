"""A suite file's includes, parts and conditions, as layers of settings."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from ttabench.errors import InputError, blame
from ttabench.options import convert
from ttabench.registry import SUITES
from ttabench.suite.keys import (
    STRUCTURE,
    typed_settings,
)
from ttabench.suite.syntax import Loader, as_mapping, at, origin_of, plain_key

MAX_BYTES, MAX_DEPTH, MAX_LAYERS = 1_000_000, 20, 100_000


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
                    content = as_mapping(yaml.load(file, Loader))
            self.files[path.resolve()] = self.block(content, path.parent, depth)
        return self.files[path.resolve()]

    def block(self, content: Mapping[str, Any], folder: Path, depth: int) -> Block:
        keys = {plain_key(key): key for key in content}
        included, conditions, parts = Block(), [], []
        for name in filter(keys.__contains__, STRUCTURE):
            with at(keys[name]):
                value = content[keys[name]]
                if name == "format" and value != "1":
                    raise InputError(f"it has format {value}, and this version of ttabench reads format 1.")
                if name == "include":
                    for other in value if isinstance(value, list) else [value]:
                        path = _locate(convert(other, str), folder)
                        included = self.join(included, _untitled(self.file(path, depth + 1)))
                if name == "where":
                    conditions = [_condition(words, each, folder) for words, each in as_mapping(value).items()]
                if name == "parts":
                    if not isinstance(value, list):
                        raise InputError("expected a list, with a dash before each part.")
                    blocks = [self.block(as_mapping(part), folder, depth) for part in value]
                    parts = [layers for block in blocks for layers in block.parts or [block.base]]
        own = {key: value for key, value in content.items() if plain_key(key) not in STRUCTURE}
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


def _condition(words: str, content: Any, folder: Path) -> Layer:
    with at(words):
        if fixed := [key for key in as_mapping(content) if plain_key(key) in (*STRUCTURE, "dataset")]:
            raise InputError(f"{fixed[0]} cannot depend on the dataset or the model.")
        choices = [frozenset(word.split("|")) for word in re.sub(r"\s*\|\s*", "|", words.lower()).split()]
        settings = typed_settings(content, folder)
        if settings.get("report", {}).keys() - {"quirks", "notes"}:
            raise InputError("of a report, only quirks and notes can depend on the dataset or the model.")
        return Layer(settings, tuple(choices), origin_of(words))
