"""What is searched: for each method and each protocol of a suite, its candidates and the domains that judge them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ttabench.data.corruptions import HELD_OUT
from ttabench.errors import InputError, some, unknown
from ttabench.plan import Planner
from ttabench.seeding import generator
from ttabench.suite.cells import Cell, cells
from ttabench.suite.definition import Suite
from ttabench.suite.names import SCOPES, local_key, method_name, same

BUDGET = 7
_DECADES = 3.5  # the default grid of rates spans at most this, around the method's own
Candidate = dict[str, Any]  # a value for each "method.option"


@dataclass(eq=False)
class Search:
    """One method's options, on one model, stream and batch size."""

    test: Suite  # that protocol alone, without any method's options
    validation: Suite  # the same, on the domains that judge
    method: Any
    candidates: list[Candidate] = field(default_factory=list)
    rate: tuple[str, float] | None = None  # the option to search if the user lists none, and its present value
    pinned: Candidate = field(default_factory=dict)  # the present rate, lest tent's winner reach tent+membn too
    obstacle: str = ""
    segmented: bool = False

    @property
    def name(self) -> str:
        return method_name(self.method)

    @property
    def varied(self) -> list[str]:
        return [key for key in self.candidates[0] if len({same(each[key]) for each in self.candidates}) > 1]

    def trial(self, candidate: Candidate) -> Suite:
        return _with_options(self.validation, candidate, methods=[self.method], label="", keep_features=False)


def plan_searches(suite: Suite, on_test: bool, held_out: Sequence[str], budget: int | None) -> list[Search]:
    """`held_out` names the domains that judge, in place of the held-out corruptions."""
    grid, planner = cells(suite), Planner(suite, "cpu")
    planner.check_options(grid)
    protocols: dict[Any, tuple[Suite, Suite]] = {}
    searches: dict[Any, Search] = {}
    for cell in grid:
        if cell.seed != cell.suite.seeds[0]:
            continue
        place = id(cell.suite), cell.setting, cell.severity, cell.batch_size, repr([*map(cell.scope, SCOPES)])
        if place not in protocols:
            test = _protocol(cell, planner)
            protocols[place] = (test, test) if on_test else _split(test, cell, planner, held_out)
        search = searches.setdefault((place, cell.method), Search(*protocols[place], cell.method))
        search.candidates.append({_own_key(key, cell): value for key, value in cell.method_options.items()})
        if len(search.candidates) == 1:
            _inspect(search, cell, planner)
    _equalise([search for search in searches.values() if not search.obstacle], budget)
    if not any(search.varied for search in searches.values()):
        raise InputError("There is nothing to search. List the values to try, as in --set membn.gamma=0.1,0.5,0.9.")
    return list(searches.values())


def _with_options(suite: Suite, options: dict[str, Any], **changes: Any) -> Suite:
    return replace(suite, options=suite.options | {key: [value] for key, value in options.items()}, **changes)


def _own_key(key: str, cell: Cell) -> str:
    """The option under a name that reaches this method alone, or that each longer composition overrides."""
    name = method_name(cell.method)
    return f"{name}.{local_key(key, cell.method) if '+' in name else key.rpartition('.')[2]}"


def _protocol(cell: Cell, planner: Planner) -> Suite:
    leaf = cell.suite
    owners = {"data": leaf.dataset, "model": cell.model, "setting": cell.setting}
    given = {scope: cell.scope(scope) for scope in SCOPES}
    given |= {scope: planner.chosen(cell, scope, owner) for scope, owner in owners.items()}
    scoped = {f"{scope}.{name}": value for scope, values in given.items() for name, value in values.items()}
    stream = {"setting": [cell.setting], "severity": [cell.severity] if cell.severity else []}
    return _with_options(replace(leaf, options={}, overrides={}), scoped, batch_size=[cell.batch_size], **stream)


def _split(test: Suite, cell: Cell, planner: Planner, held_out: Sequence[str]) -> tuple[Suite, Suite]:
    """The protocol on its test domains, and on others."""
    dataset = planner.dataset(cell)
    if not held_out and not set(HELD_OUT) <= set(dataset.extra_domains):
        raise InputError(
            f"The dataset {test.dataset} has no held-out corruptions. Name domains to select on with --held-out LIST, "
            "or use --select test, which every table then marks."
        )
    known = [name.lower() for name in (*dataset.domains, *dataset.extra_domains)]
    if misspelt := [name for name in test.domains if name.lower() not in known]:  # or only the winners' run would tell
        raise unknown("domain", misspelt[0], known)
    judges = {name.lower() for name in held_out or HELD_OUT}
    if both := [name for name in test.domains if name.lower() in judges]:
        raise InputError(
            f"A domain cannot be both held out and tested on: {some(both)}. Change --domains or --held-out."
        )
    if not test.domains and judges & {name.lower() for name in dataset.domains}:
        test = replace(test, domains=[name for name in dataset.domains if name.lower() not in judges])
        if not test.domains:
            raise InputError(f"--held-out leaves no domain of {test.dataset} to test on.")
    # adapt_on counts the test stream's domains. Its default is a share, which suits any number.
    options = {key: values for key, values in test.options.items() if key != "setting.adapt_on"}
    return test, replace(test, domains=list(held_out or HELD_OUT), options=options)


def _inspect(search: Search, cell: Cell, planner: Planner) -> None:
    """Note what only a planned run tells, such as the rate, which depends on model, data and batch size."""
    run = planner.run(cells(search.trial(search.candidates[0]))[-1])
    search.obstacle, search.segmented = run.obstacle, run.subject.data.dataset.segmented
    loss = run.method.parts[0].name
    rate = run.values[loss].get("lr")
    if isinstance(rate, float):
        given = [key for key in cell.method_options if "lr" in run.method.route({local_key(key, cell.method): 0})[loss]]
        key = _own_key(given[0] if given else f"{loss}.lr", cell)
        search.pinned = {key: f"{rate:.12g}"}
        search.rate = None if cell.suite.overrides.keys() & given else (key, rate)


def _equalise(searches: list[Search], budget: int | None) -> None:
    """Give each method that has something to search the same number of candidates."""
    sizes = {f"{each.name} has {len(each.candidates)}": len(each.candidates) for each in searches if each.varied}
    smallest = min(sizes.values(), default=budget or BUDGET)
    if (budget or max(sizes.values(), default=0)) > smallest:
        raise InputError(
            f"Every method gets the same number of candidates{f', {budget}' * bool(budget)}, but {some(sizes, 9)}. "
            f"List as many for each, or give --budget {smallest} to draw that many from each grid."
        )
    budget = budget or smallest
    for search in searches:
        if search.varied:
            drawn = generator("candidates", search.name).choice(len(search.candidates), budget, replace=False)
            search.candidates = [search.candidates[index] for index in sorted(drawn)]
        elif search.rate:
            key, rate = search.rate
            factors = [10 ** (min(1, _DECADES / budget) * (step - budget // 2)) for step in range(budget)]
            search.candidates = [search.candidates[0] | {key: f"{rate * factor:.3g}"} for factor in factors]
