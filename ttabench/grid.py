"""Handing each of a suite's options to its owner, and expanding lists of values into a grid."""

import re
from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

from ttabench import options
from ttabench.compose import Composition, Values
from ttabench.errors import InputError, blame, unknown
from ttabench.registry import METHODS
from ttabench.suite import Suite

MAX_RUNS = 100_000
SCOPES = ("data", "images", "model", "head", "setting")  # any other scope is a method


def limit(count: int) -> None:
    if count > MAX_RUNS:
        raise InputError(f"This grid has at least {count:,} runs, and the limit is {MAX_RUNS:,}.")


def _expand(lists: Mapping[Any, list[Any]]) -> list[dict[Any, Any]]:
    limit(prod(map(len, lists.values())))
    return [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]


def scope_grid(suite: Suite, scope: str) -> list[dict[str, Any]]:
    """Each combination of the values given to `scope.option`."""
    given = (suite.options | suite.overrides).items()
    return _expand({key.partition(".")[2]: values for key, values in given if key.partition(".")[0] == scope})


def method_grid(suite: Suite, method: Composition) -> list[Values]:
    """Each combination of the values that reach this method.

    The user's options beat the suite's. In each, `tent+membn.lr` beats `tent.lr`.
    """
    lists = {}
    for layer in (suite.options, suite.overrides):
        reached = [(target, values) for key, values in layer.items() if (target := _target(key, method))]
        for (_, part, option), values in sorted(reached, key=lambda pair: pair[0][0]):
            declared = next(each.options for each in method.parts if each.name == part)
            for value in values:
                options.check(declared, {option: value}, part)
            lists[part, option] = values
    return [
        {
            part.name: {name: value for (owner, name), value in cell.items() if owner == part.name}
            for part in method.parts
        }
        for cell in _expand(lists)
    ]


def check_scopes(suite: Suite, methods: Sequence[Composition]) -> None:
    """Refuse an option that reaches nothing. A suite may hold options for methods that are not being run."""
    for key in suite.overrides | suite.options:
        if key.partition(".")[0] in SCOPES or any(_target(key, method) for method in methods):
            continue
        scope = key.rpartition(".")[0]
        if key in suite.overrides:
            names = dict.fromkeys(name for method in methods for name in (method.name, *(p.name for p in method.parts)))
            if scope.lower() in METHODS.entries():
                raise InputError(f"--set {key} reaches nothing, as {scope} is not being run. Add it to --methods.")
            raise InputError(f"--set {key}: {unknown('method or scope', scope, [*names, *SCOPES])}")
        with blame(f"The suite's option {key}"):
            owners = [name for name in suite.own_methods if name.endswith(f":{scope}")] or [key.partition(".")[0]]
            _target(key, Composition.parse(owners[0], host="tent"))


def _target(key: str, method: Composition) -> tuple[bool, str, str] | None:
    """Whether `key` names the whole composition, and the part and the option that it sets. None if it is another's."""
    key = re.sub(r"[^+]*[/\\]", "", key)  # a file's folder is no part of a method's name
    scopes = {
        name: part.name + "."
        for part, alias in zip(method.parts, method.name.split("+"), strict=False)
        for name in (*part.aliases, alias)
    }
    for scope, prefix in ({method.name: ""} | scopes).items():
        # Registered names match in any letter case. A class's name does not, so that `Tent` is not `tent`.
        if (key.lower() if scope.islower() else key).startswith(f"{scope}."):
            name = key[len(scope) + 1 :]
            if prefix and "." in name:
                continue  # such as mine.py:Mine.scale, which is not for a method called mine
            for part, chosen in method.route({prefix + name: None}).items():
                for option in chosen:
                    return not prefix, part, option
    return None
