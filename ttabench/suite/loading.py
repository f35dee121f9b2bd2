"""From a suite's layers and the user's flags to its leaves, each with one dataset and one model."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ttabench.errors import InputError, unknown
from ttabench.registry import DATASETS, MODELS, SUITES
from ttabench.report.spec import Presentation
from ttabench.suite.definition import Suite
from ttabench.suite.keys import typed_settings
from ttabench.suite.layers import Layer, is_file_name, read_suite
from ttabench.suite.names import is_scoped, same

MAX_ENTRIES = 200_000  # over all datasets, models and parts
# A flag that gives one of these another value changes the experiment. One that picks from a list does not.
_FIXED = ("data", "domains", "samples", "checkpoint", "head", "precision")
_LISTED = ("setting", "severity", "batch_size")
_SENTENCES = ("quirks", "notes")


def load_suite(name: str | Path | None, flags: Mapping[str, Any], *, runnable: bool = True) -> Suite:
    """The suite of that name or file. `flags` has the keys of a suite file, and None for those not given."""
    spelt = {f"--{key.replace('_', '-')}": value for key, value in flags.items() if value is not None}
    given = typed_settings(spelt, Path())
    name = str(name or ("folder" if "data" in given else "demo"))
    if "data" in given and "data_root" in given:
        raise InputError("Give either --data, for your own images, or --data-root, for the standard sets.")
    block = read_suite(name)
    leaves = _Expansion(suite_name(name), block.parts or [block.base], given).leaves()
    for leaf in leaves if runnable else ():
        if "data_root" in given and leaf.dataset == "digits":
            raise InputError(
                f"The suite {name} reads nothing from --data-root. Name another, such as --suite imagenetc."
            )
        if not leaf.dataset:
            raise InputError(f"The suite {name} names no dataset. Add `dataset:` or `include:` to it, or give --data.")
        if not leaf.model:
            raise InputError("No model is named. Give --model NAME, timm:NAME or FILE.py:FUNCTION.")
    for option in leaves[0].report.best_of:
        if not any(key.endswith(f".{option}") for leaf in leaves for key in leaf.options | leaf.overrides):
            with leaves[0].at("report"):
                raise InputError(f"best_of names {option}, but the suite gives no method values for it.")
    if len(leaves) == 1:
        return leaves[0]
    models, methods = (_unique(item for leaf in leaves for item in getattr(leaf, key)) for key in ("model", "methods"))
    loaded = {(leaf.checkpoint, *leaf.model) for leaf in leaves if leaf.checkpoint}
    if len({checkpoint for checkpoint, _ in loaded}) < len(loaded):
        raise InputError("--checkpoint holds the weights of one model, but several are named.")
    quirks, notes = (_unique(text for leaf in leaves for text in getattr(leaf.report, key)) for key in _SENTENCES)
    report = replace(leaves[0].report, quirks=quirks, notes=notes)
    return replace(leaves[0], model=models, methods=methods, report=report, parts=tuple(leaves))


def suite_name(name: str) -> str:
    return Path(name).stem if is_file_name(name) else SUITES.entry(name).name


def _unique(items: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys(items))


def _identity(item: Any) -> Any:
    return item.lower() if isinstance(item, str) and ".py:" not in item else item


def _merged(layers: Iterable[Layer]) -> dict[str, Any]:
    """Later keys replace earlier ones, but options merge, and so do a report's keys, whose sentences add up."""
    total: dict[str, Any] = {}
    merged: dict[str, Any] = {"options": {}, "origins": {}, "report": {}}
    gathered: dict[str, dict[str, Any]] = {"names": {}, "quirks": {}, "notes": {}}
    for layer in layers:
        total |= layer.settings
        for key, own in merged.items():
            own |= layer.settings.get(key, {})
        for key, own in gathered.items():
            given = layer.settings.get("report", {}).get(key, {})
            own |= given if key == "names" else dict.fromkeys(given)
    merged["report"] |= {key: own if key == "names" else list(own) for key, own in gathered.items()}
    return total | merged


class _Expansion:
    """A file's parts, split by dataset and model, with the flags applied.

    A dataset, model or method that the suite has picks out its own leaves. Any other stands in for the suite's.
    """

    def __init__(self, name: str, parts: list[list[Layer]], given: dict[str, Any]) -> None:
        self.name, self.given = name, given
        self.written: list[tuple[Suite, list[Layer]]] = []
        entries = 0
        for layers in parts:
            size = sum(1 + len(layer.settings["origins"]) for layer in layers)
            for leaf in self._split(layers):
                self.written.append((leaf, layers))
                if (entries := entries + size) > MAX_ENTRIES:
                    raise InputError(f"The suite {name} expands to more than {MAX_ENTRIES:,} keys and options.")
        self.own = {
            key: {_identity(item) for leaf, _ in self.written for item in _listed(getattr(leaf, key))}
            for key in ("dataset", "model", "methods")
        }
        self._check_conditions([layer for layers in parts for layer in layers if layer.words])

    def leaves(self) -> list[Suite]:
        leaves = [
            leaf
            for written, layers in self.written
            for dataset in self._choices("dataset", written.dataset)
            for model in self._choices("model", next(iter(written.model), None))
            if (leaf := self._with_flags(written, layers, dataset, model))
        ]
        if not leaves:
            raise InputError(f"No part of the suite {self.name} has that dataset and model, with those methods.")
        changes = tuple(sorted({change for leaf in leaves for change in _changes(leaf)}))
        return [replace(leaf, changes=changes) for leaf in leaves]

    def _split(self, layers: list[Layer]) -> Iterator[Suite]:
        for dataset in _merged(layer for layer in layers if layer.fits()).get("dataset", [""]):
            for model in _merged(layer for layer in layers if layer.fits(dataset)).get("model", [None]):
                yield self._leaf(layers, dataset, model)

    def _leaf(self, layers: list[Layer], dataset: str, model: Any) -> Suite:
        settings = _merged(layer for layer in layers if layer.fits(dataset, model))
        settings |= {"dataset": "folder" if settings.get("data") else dataset, "model": _listed(model)}
        report = Presentation(**settings.pop("report"))
        return Suite(name=self.name, report=report, **settings)

    def _check_conditions(self, conditions: list[Layer]) -> None:
        if conditions:
            known = {*DATASETS.entries(), *MODELS.entries(), *map(str.lower, self.own["dataset"] | self.own["model"])}
            for layer in conditions:
                for word in frozenset().union(*layer.words) - known:
                    if ":" not in word:  # a timm model, or one from a file
                        raise InputError(f"{layer.origin}: {unknown('dataset or model', word, sorted(known))}")

    def _choices(self, key: str, own: Any) -> list[Any]:
        chosen = self.given.get(key, [own])
        picked = [own] * (_identity(own) in map(_identity, chosen))
        return picked + [item for item in chosen if _identity(item) not in {*self.own[key], _identity(own)}]

    def _with_flags(self, written: Suite, layers: list[Layer], dataset: str, model: Any) -> Suite | None:
        given, leaf = self.given, written
        is_stand_in = _listed(model) != written.model
        if is_stand_in or dataset != written.dataset:
            # A stand-in takes the conditions of the model that it replaces, unless some name it.
            is_named = any(str(model).lower() in choices for layer in layers for choices in layer.words)
            leaf = self._leaf(layers, dataset, model if is_named else next(iter(written.model), None))
            leaf = replace(leaf, model=_listed(model))
        if is_stand_in:
            leaf = replace(leaf, checkpoint=None)
        if "data" in given:
            options = {key: values for key, values in leaf.options.items() if not is_scoped(key, "data")}
            leaf = replace(leaf, dataset="folder", domains=[], severity=[], options=options)
        methods = leaf.methods
        if "methods" in given:
            own = set(map(_identity, leaf.methods))
            is_open = not leaf.label or all(each.label for each, _ in self.written)
            methods = [
                method
                for method in given["methods"]
                if _identity(method) in own or (is_open and _identity(method) not in self.own["methods"])
            ]
            if leaf.label and not methods:
                return None
        flags = {key: value for key, value in given.items() if key not in ("dataset", "model", "options")}
        for key in flags.keys() & _LISTED:  # a part that is written for some of the values keeps to those
            siblings = (each for each, _ in self.written if each.dataset == written.dataset)
            if leaf.label and set(flags[key]) <= {value for each in siblings for value in getattr(each, key)}:
                flags[key] = [value for value in flags[key] if value in getattr(leaf, key)]
                if not flags[key]:
                    return None
        flags |= {"methods": methods, "origins": leaf.origins | given["origins"]}
        overrides = given.get("options", {})
        return replace(leaf, **flags, overrides=overrides, methods_chosen="methods" in given, written=written)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _changes(leaf: Suite) -> Iterator[str]:
    """The flags that make this leaf another experiment than its file's. A method's own options change only its row."""
    assert leaf.written is not None
    for key in ("dataset", "model", *_FIXED, *_LISTED):
        new, old = _listed(getattr(leaf, key)), _listed(getattr(leaf.written, key))
        if not set(new) <= set(old) if key in _LISTED else new != old:
            names = [item if isinstance(item, str | int | Path) else type(item).__name__ for item in new]
            yield f"{key.replace('_', ' ')} {','.join(map(str, names)) or 'none'}"
    for key, values in leaf.overrides.items():
        if is_scoped(key) and not {*map(same, values)} <= {*map(same, leaf.options.get(key, []))}:
            yield f"{key}={','.join(map(str, values))}"
