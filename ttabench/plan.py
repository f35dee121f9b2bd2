"""From a suite to its runs. Everything that can be refused is refused here, before any batch runs."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from torch import nn

from ttabench import options
from ttabench.compose import Composition, Values
from ttabench.data import DomainSet
from ttabench.devices import choose_device
from ttabench.environment import data_root
from ttabench.errors import InputError, Unsupported, unknown
from ttabench.models.loading import load_model, model_options
from ttabench.registry import DATASETS, METHODS, SETTINGS
from ttabench.runs import Run
from ttabench.setups import Data, Order
from ttabench.subjects import Subject
from ttabench.suite.cells import Cell, cells
from ttabench.suite.definition import Suite
from ttabench.suite.names import SCOPES, is_scoped, local_key, model_name, reaches

Made = TypeVar("Made")


def plan(suite: Suite, device: str | None = None) -> list[Run]:
    """The suite's runs, each once, with `source` first among the methods. A given `device` is taken on trust."""
    grid = cells(suite)
    planner = Planner(suite, device or choose_device(suite.device))
    # The cheap checks come first, so that a typo in the last part is not found after the first has loaded its model.
    planner.check_options(grid)
    for cell in grid:
        planner.order(cell)
    runs: dict[str, Run] = {}
    for cell in grid:
        run = planner.run(cell)
        runs.setdefault(run.id, run).cells.append(cell)
    check_carried(list(runs.values()))
    unused = [key for key in suite.overrides if is_scoped(key, "head")]
    if unused and all(run.subject.head == "linear" for run in runs.values()):
        raise InputError(f"--set {unused[0]} reaches nothing, as the head is linear. Add --head prototype.")
    return list(runs.values())


class Planner:
    """Makes each method, dataset, stream and model once, however many cells share it."""

    def __init__(self, suite: Suite, device: str) -> None:
        self.suite, self.device = suite, device
        self.made: dict[Any, Any] = {}
        self.spellings: dict[str, Any] = {}

    def once(self, make: Callable[[], Made], *key: Any) -> Made:
        key = (make.__code__, *(repr(part) if isinstance(part, list | dict) else part for part in key))
        if key not in self.made:
            self.made[key] = make()
        return self.made[key]

    def run(self, cell: Cell) -> Run:
        subject, method, given = self.subject(cell), self.method(cell), self.given(cell)
        size = cell.batch_size
        values = self.once(lambda: method.resolve(given, subject.tags, size), subject, method.name, given, size)
        obstacle = self.once(lambda: _obstacle(subject, method, values), subject, method.name, given)
        return Run(cell.suite, subject, self.order(cell), method, values, size, self.device, obstacle)

    def method(self, cell: Cell) -> Composition:
        def parse() -> Composition:
            with cell.suite.at("methods"):
                method = Composition.parse(cell.method)
            spelt, other = self.spellings.setdefault(method.name, (cell.method, method))
            if other != method:
                raise InputError(f"{spelt} and {cell.method} would both be called {method.name}. Rename one.")
            return method

        return self.once(parse, cell.method)

    def given(self, cell: Cell) -> Values:
        """The cell's options for each part of its method."""

        def route() -> Values:
            method = self.method(cell)
            given = method.route({})
            for key, value in cell.method_options.items():
                with cell.suite.at(key):
                    for part, chosen in _routed(method, local_key(key, cell.method), value).items():
                        given[part] |= chosen
            return given

        return self.once(route, cell.method, cell.method_options)

    def check_options(self, grid: list[Cell]) -> None:
        """Refuse an option that reaches nothing. A file may hold options for methods that are not being run."""
        for cell in grid:
            self.given(cell)
        methods = {cell.method: self.method(cell) for cell in grid}
        for key in self.suite.overrides:
            if not is_scoped(key) and not any(reaches(key, name) for name in methods):
                raise _unreached(key, methods.values())
        holders = {key: leaf for leaf in self.suite.leaves for key in leaf.options}
        for key, leaf in holders.items():
            if not is_scoped(key) and not any(reaches(key, name) for name in methods):
                own = [name for name in (leaf.written or leaf).methods if reaches(key, name)]
                with leaf.at(key):
                    method = Composition.parse(own[0] if own else key.partition(".")[0], host="tent")
                    if not reaches(key, method.name):
                        raise InputError(f"{method.name} has no option {key}.")
                    for value in leaf.options[key]:
                        _routed(method, local_key(key, method.name), value)

    def chosen(self, cell: Cell, scope: str, owner: Any) -> dict[str, Any]:
        """The cell's options for a dataset, model or setting, less those that only the suite's others have."""

        def choose() -> dict[str, Any]:
            given = cell.scope(scope)
            own = _declared(scope, owner) if given else {}
            for name in [name for name in given if name not in own]:
                leaves = list(self.suite.leaves)
                if f"{scope}.{name}" not in self.suite.overrides:
                    leaves += [leaf.written for leaf in leaves if leaf.written]
                if any(name in _declared(scope, other) for other in _owners(leaves, scope)):
                    del given[name]
            return given

        return self.once(choose, scope, owner, cell.scope(scope))

    def data_options(self, cell: Cell) -> dict[str, Any]:
        name, given = cell.suite.dataset, self.chosen(cell, "data", cell.suite.dataset)
        with cell.suite.at("dataset"):
            declared = self.once(lambda: _declared("data", name), name)
        return self.once(lambda: _resolved(cell, "data", declared, given), name, given)

    def dataset(self, cell: Cell) -> DomainSet:
        leaf, chosen = cell.suite, self.data_options(cell)
        root = leaf.data if leaf.dataset == "folder" else leaf.data_root or data_root()
        return self.once(lambda: DATASETS.load(leaf.dataset)(root, **chosen), leaf.dataset, root, chosen)

    def data(self, cell: Cell, graded: bool) -> Data:
        leaf, dataset, chosen = cell.suite, self.dataset(cell), self.data_options(cell)
        choice = (id(dataset), leaf.domains, leaf.samples, leaf.source, cell.severity, graded)
        return self.once(lambda: Data.choose(leaf, dataset, chosen, cell.severity, graded), *choice)

    def order(self, cell: Cell) -> Order:
        with cell.suite.at("setting"):
            stream = self.once(lambda: SETTINGS.load(cell.setting), cell.setting)
        given = self.chosen(cell, "setting", cell.setting)
        chosen = self.once(lambda: _resolved(cell, "setting", options.declared(stream, 2), given), stream, given)
        data = self.data(cell, getattr(stream, "every_severity", False))
        name = Path(cell.setting).name
        return self.once(lambda: Order(name, stream, chosen, data, cell.seed), name, stream, chosen, data, cell.seed)

    def network(self, cell: Cell) -> nn.Module:
        checkpoint, given = cell.suite.checkpoint, self.chosen(cell, "model", cell.model)
        return self.once(lambda: load_model(cell.model, checkpoint, given), cell.model, checkpoint, given)

    def subject(self, cell: Cell) -> Subject:
        leaf, data, given = cell.suite, self.order(cell).data, self.chosen(cell, "model", cell.model)
        network = self.network(cell)
        name = model_name(cell.model) + "".join(f" {key}={value}" for key, value in given.items())
        scopes = {scope: cell.scope(scope) for scope in ("head", "images")}
        return self.once(lambda: Subject(name, network, leaf.head, data, scopes), network, leaf.head, data, scopes)


def _routed(method: Composition, key: str, value: Any) -> Values:
    routed = method.route({key: value})
    for part in method.parts:
        options.check(part.options, routed[part.name], part.name)
    return routed


def _resolved(cell: Cell, scope: str, declared: dict[str, options.Option], given: dict[str, Any]) -> dict[str, Any]:
    for name, value in given.items():
        with cell.suite.at(f"{scope}.{name}"):
            options.check(declared, {name: value}, scope)
    return options.resolve(declared, given, scope)


def _owners(leaves: list[Suite], scope: str) -> set[Any]:
    lists = ({"data": [leaf.dataset], "model": leaf.model, "setting": leaf.setting}[scope] for leaf in leaves)
    return {owner for owners in lists for owner in owners if owner}


def _declared(scope: str, owner: Any) -> dict[str, options.Option]:
    if scope == "model":
        return model_options(owner)
    return options.declared(DATASETS.load(owner)) if scope == "data" else options.declared(SETTINGS.load(owner), 2)


def _unreached(key: str, methods: Iterable[Composition]) -> InputError:
    scope = key.rpartition(".")[0]
    if scope.lower() in METHODS.entries():
        return InputError(f"--set {key} reaches nothing, as {scope} is not being run. Add it to --methods.")
    names = dict.fromkeys(name for method in methods for name in (method.name, *(part.name for part in method.parts)))
    return InputError(f"--set {key}: {unknown('method or scope', scope, [*names, *SCOPES])}")


def _obstacle(subject: Subject, method: Composition, values: Values) -> str:
    """Why the model cannot carry the method, if it cannot."""
    try:
        subject.try_out(method, values)
    except InputError as error:
        message = f"{method.name} cannot run on {subject.name}: {error}"
        if isinstance(error, Unsupported):
            return message
        raise InputError(message) from error
    except Exception:  # a fault in the method, not in the input: its run will fail, with a log
        return ""
    return ""


def check_carried(runs: list[Run]) -> None:
    """A method that the user named is refused where it cannot run, unless that is a gap in the suite's own grid."""
    carried = {run.method.name for run in runs if not run.obstacle}
    for run in runs:
        if run.obstacle and run.suite.methods_chosen:
            is_own = run.cells[0].method in (run.suite.written or run.suite).methods
            if not is_own or run.method.name not in carried:
                raise Unsupported(run.obstacle)
