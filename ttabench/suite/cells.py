"""The cells of a suite's grid, listed without loading any method, model or data."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any

from ttabench.errors import InputError
from ttabench.suite.definition import Suite
from ttabench.suite.keys import Options
from ttabench.suite.names import is_scoped, method_name, model_name, option_name, reaching, same

MAX_RUNS = 100_000


@dataclass(frozen=True, eq=False)
class Cell:
    suite: Suite  # a leaf
    method: Any
    setting: str
    severity: int | None
    batch_size: int
    seed: int
    options: dict[str, Any]  # one value for each "scope.option" that reaches this cell
    lists: Options  # all the values of each

    @property
    def model(self) -> Any:
        return self.suite.model[0]

    def scope(self, scope: str) -> dict[str, Any]:
        return {key.partition(".")[2]: value for key, value in self.options.items() if is_scoped(key, scope)}

    @property
    def method_options(self) -> dict[str, Any]:
        return {key: value for key, value in self.options.items() if not is_scoped(key)}

    @property
    def overridden(self) -> list[str]:
        """The method's options that the user has given another value than the suite's, or taken out of its search."""
        return [
            key
            for key, value in self.method_options.items()
            if key in self.suite.overrides
            and (
                option_name(key) in self.suite.report.best_of
                or same(value) not in map(same, self.suite.options.get(key, []))
            )
        ]

    @property
    def searched(self) -> dict[str, str]:
        """The options in which this cell is one of several candidates for its place in the table."""
        best_of, overridden = self.suite.report.best_of, self.overridden
        keys = [key for key in self.method_options if option_name(key) in best_of and len(self.lists[key]) > 1]
        return {option_name(key): str(self.options[key]) for key in keys if key not in overridden}

    @property
    def variant(self) -> dict[str, str]:
        """The options that tell this cell's row from the method's others."""
        written, searched, overridden = self.suite.options, self.searched, self.overridden
        return {
            key if is_scoped(key) else option_name(key): str(value)
            for key, value in self.options.items()
            if key in overridden
            or (max(len(self.lists[key]), len(written.get(key, []))) > 1 and option_name(key) not in searched)
        }

    @property
    def label(self) -> str:
        """The row's name, without its variant."""
        name, label = method_name(self.method), self.suite.label
        own = [method_name(method) for method in (self.suite.written or self.suite).methods]
        return name if not label or name not in own else label if len(own) == 1 else f"{name} {label}"

    @property
    def request(self) -> dict[str, Any]:
        """All that the suite and the flags decide of this cell's result, but for its seed."""
        leaf = self.suite
        fixed = {key: getattr(leaf, key) for key in ("dataset", "data", "domains", "samples", "checkpoint", "head")}
        return {key: str(value) for key, value in fixed.items()} | {
            "model": model_name(self.model),
            "setting": self.setting.lower(),
            "severity": self.severity,
            "precision": leaf.precision,
            "method": method_name(self.method),
            "batch_size": self.batch_size,
            "options": {key: same(value) for key, value in self.options.items()},
        }


def cells(suite: Suite) -> list[Cell]:
    """The grid of each leaf, with `source` first among the methods."""
    baselines = {(leaf.dataset, *leaf.model) for leaf in suite.leaves if not leaf.label}
    grids, count = [], 0
    for leaf in suite.leaves:
        needs_source = not leaf.label or (leaf.dataset, *leaf.model) not in baselines
        methods = [method for method in leaf.methods if method_name(method) != "source"]
        methods = ["source"] * (needs_source or len(methods) < len(leaf.methods)) + methods
        scoped = {key: values for key, values in (leaf.options | leaf.overrides).items() if is_scoped(key)}
        own = [(method, reaching(method, leaf.options, leaf.overrides)) for method in methods if leaf.model]
        axes: list[list[Any]] = [leaf.severity or [None], leaf.batch_size, leaf.setting, leaf.seeds]
        count += _size(scoped) * prod(map(len, axes)) * sum(_size(lists) for _, lists in own)
        if count > MAX_RUNS:
            size = f"{count:,}" if count < 10**12 else "a trillion"
            raise InputError(f"This grid has at least {size} runs, and the limit is {MAX_RUNS:,}.")
        grids.append((leaf, scoped, axes, own))
    return [
        Cell(leaf, method, setting, severity, batch_size, seed, shared | chosen, scoped | lists)
        for leaf, scoped, axes, own in grids
        for shared, severity, batch_size, setting, seed in product(_expand(scoped), *axes)
        for method, lists in own
        for chosen in _expand(lists)
    ]


def _size(lists: Options) -> int:
    return prod(map(len, lists.values()))


def _expand(lists: Options) -> Iterator[dict[str, Any]]:
    return (dict(zip(lists, values, strict=True)) for values in product(*lists.values()))
