"""Reading YAML as plain text, with keys that know their file and line."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import yaml

from ttabench.errors import InputError

MAX_NESTING = 50


class Key(str):
    """A key that knows where it stands."""

    origin = ""


class _Located(InputError):
    """An error that names its file and line already."""


@contextmanager
def at(key: str) -> Iterator[None]:
    try:
        yield
    except _Located:
        raise
    except InputError as error:
        raise _Located(f"{origin_of(key)}: {error}") from None


def origin_of(key: str) -> str:
    return f"{key.origin}: {key}" if isinstance(key, Key) else key


class Loader(yaml.BaseLoader):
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
            if plain_key(key.value) in seen:
                raise InputError(f"line {line} repeats the key {key.value!r}.")
            seen.add(plain_key(key.value))
            name = Key(key.value.strip())
            name.origin = f"{self.name}, line {line}"
            mapping[name] = self.construct_object(value, deep=True)
        return mapping


def plain_key(key: str) -> str:
    return re.sub(r"[-\s]+", "_", key.strip().lower().removeprefix("--"))


def as_mapping(value: Any) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError("expected `key: value` lines.")
    return value
