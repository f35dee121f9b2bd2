"""From a suite to its runs. Everything that can be refused is refused here, before any batch runs."""

from collections.abc import Iterator
from itertools import product
from math import prod
from pathlib import Path

from ttabench import options
from ttabench.compose import Composition, Values
from ttabench.devices import choose_device
from ttabench.errors import InputError, Unsupported
from ttabench.grid import check_scopes, limit, method_grid, scope_grid
from ttabench.models.loading import load_model, model_name
from ttabench.registry import DATASETS, SETTINGS
from ttabench.runs import Run
from ttabench.setups import Data, Order
from ttabench.storage import data_root
from ttabench.subjects import Subject
from ttabench.suite import Suite


def plan(suite: Suite) -> list[Run]:
    """The suite's grid, with `source` first in each cell."""
    device = choose_device(suite.device)
    methods = _methods(suite)
    variants = [(method, given) for method in methods for given in method_grid(suite, method)]
    settings = [
        (Path(name).name, stream, options.resolve(options.declared(stream, positional=2), given, "setting"))
        for name in suite.setting
        for stream in [SETTINGS.load(name)]
        for given in scope_grid(suite, "setting")
    ]
    axes: list[list] = [variants, settings, suite.model, suite.severity or [None], suite.batch_size, suite.seeds]
    limit(prod(map(len, axes + [scope_grid(suite, scope) for scope in ("data", "model", "head", "images")])))
    if suite.checkpoint and len(suite.model) > 1:
        raise InputError("--checkpoint holds the weights of one model, but several are named.")

    datas = list(_datas(suite, {_is_graded(stream) for _, stream, _ in settings}))
    orders = {
        data: [
            Order(*each, data, seed) for each in settings if _is_graded(each[1]) == data.graded for seed in suite.seeds
        ]
        for data in datas
    }
    runs = []
    for subject in _subjects(suite, datas):
        tags = subject.tags
        obstacles = [_obstacle(suite, subject, method, method.resolve(given, tags)) for method, given in variants]
        for size, order, ((method, given), obstacle) in product(
            suite.batch_size, orders[subject.data], zip(variants, obstacles, strict=True)
        ):
            values = method.resolve(given, tags, size)
            runs.append(Run(suite, subject, order, method, values, size, device, obstacle))
    return list({run.id: run for run in runs}.values())


def _methods(suite: Suite) -> list[Composition]:
    methods: dict[str, Composition] = {}
    spelt: dict[str, object] = {}
    for name in ("source", *suite.methods):
        method = Composition.parse(name)
        if methods.setdefault(method.name, method) != method:
            raise InputError(f"{spelt[method.name]} and {name} would both be called {method.name}. Rename one.")
        spelt[method.name] = name
    check_scopes(suite, list(methods.values()))
    return list(methods.values())


def _is_graded(stream: object) -> bool:
    return getattr(stream, "every_severity", False)


def _datas(suite: Suite, gradings: set[bool]) -> Iterator[Data]:
    open_dataset = DATASETS.load(suite.dataset)
    root = suite.data if suite.dataset == "folder" else suite.data_root or data_root()
    for given in scope_grid(suite, "data"):
        chosen = options.resolve(options.declared(open_dataset), given, "data")
        dataset = open_dataset(root, **chosen)
        for severity, graded in product(suite.severity or [None], sorted(gradings)):  # type: ignore[list-item]
            yield Data.choose(suite, dataset, chosen, severity, graded)


def _subjects(suite: Suite, datas: list[Data]) -> list[Subject]:
    subjects = []
    for model, given in product(suite.model, scope_grid(suite, "model")):
        network = load_model(model, suite.checkpoint, given)
        name = model_name(model) + "".join(f" {key}={value}" for key, value in given.items())
        for data, head, images in product(datas, scope_grid(suite, "head"), scope_grid(suite, "images")):
            subjects.append(Subject(name, network, suite.head, data, {"head": head, "images": images}))
    unused = [key for key in suite.overrides if key.startswith("head.")]
    if unused and all(subject.head == "linear" for subject in subjects):
        raise InputError(f"--set {unused[0]} reaches nothing, as the head is linear. Add --head prototype.")
    return subjects


def _obstacle(suite: Suite, subject: Subject, method: Composition, values: Values) -> str:
    """Why the model cannot carry one of the suite's own methods, if so. One that the user named is refused."""
    try:
        subject.try_out(method, values)
    except InputError as error:
        message = f"{method.name} cannot run on {subject.name}: {error}"
        if isinstance(error, Unsupported) and not suite.methods_chosen:
            return message
        raise type(error)(message) from error
    except Exception:  # a fault in the method, not in the input: its run will fail, with a log
        return ""
    return ""
