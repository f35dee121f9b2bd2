"""From a name such as `tent+membn` and some options to a method that is ready to run."""

import copy
import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.utils.data import Dataset

from ttabench import options
from ttabench.errors import InputError, blame, unknown
from ttabench.models.kernels import choose_kernels
from ttabench.models.traits import model_tags
from ttabench.protocols import Method
from ttabench.registry import FILE_REFERENCE, METHODS

# A part is a plain name, or a file reference, whose path may itself contain a plus sign.
_PART = re.compile(r"\s*([\w-]+|.+?\.py:\w+|[^+]*?)\s*(?:\+|$)")
Values = dict[str, dict[str, Any]]  # option values by part


@dataclass(frozen=True)
class Part:
    name: str  # what options are addressed to: the registered name, or the class's
    build: Any
    options: dict[str, options.Option]

    @property
    def is_normaliser(self) -> bool:
        return getattr(self.build, "role", None) == "normaliser"

    def presets(self, tags: set[str], chosen: Mapping[str, Any]) -> dict[str, Any]:
        """The presets whose words all hold, later ones winning. A word is a tag or an `option=value`."""
        values = {name: option.default for name, option in self.options.items()} | dict(chosen)
        facts = tags | {f"{name}={value}" for name, value in values.items()}
        presets = getattr(self.build, "presets", {}).items()
        return {name: value for words, set_ in presets if facts >= set(words.split()) for name, value in set_.items()}


@dataclass(frozen=True)
class Composition:
    """A method's parts. The first predicts; a normaliser after it changes the model that the first one gets."""

    name: str
    parts: tuple[Part, ...]

    @classmethod
    def parse(cls, method: str | type) -> "Composition":
        if not isinstance(method, str):
            return cls(method.__name__, (_part(method.__name__, method),))
        names = [method] if method.lower() in METHODS.entries() else _PART.findall(method + "+")[:-1]
        names = [name if FILE_REFERENCE.fullmatch(name) or name.endswith(".py") else name.lower() for name in names]
        first, *later = parts = [_part(name, METHODS.load(name)) for name in names]
        normalisers = [part.name for part in parts if part.is_normaliser]
        if len(normalisers) > 1:
            raise InputError(f"{method}: {' and '.join(normalisers)} are both normalisers, and a layer has only one.")
        if later and first.is_normaliser:
            raise InputError(f"{method}: the normaliser goes last, as in {'+'.join([*names[1:], names[0]])}.")
        for part in later:
            if not part.is_normaliser:
                raise InputError(f"{method}: only a normaliser, such as membn, can follow +, and {part.name} is none.")
        return cls("+".join(Path(name).name for name in names), tuple(parts))

    @property
    def uses_source(self) -> bool:
        return any(options.takes(part.build, "source") for part in self.parts)

    @property
    def caveat(self) -> str:
        """What every table must say about this method."""
        return " ".join(part.build.caveat for part in self.parts if hasattr(part.build, "caveat"))

    def route(self, given: Mapping[str, Any]) -> Values:
        """Hand each option, written `lr` or `tent.lr`, to the part that declares it."""
        routed: Values = {part.name: {} for part in self.parts}
        for key, value in given.items():
            prefix, _, name = key.rpartition(".")
            owners = [p.name for p in self.parts if name in p.options and prefix.lower() in ("", p.name.lower())]
            if not owners:
                asked = [part for part in self.parts if prefix.lower() == part.name.lower()]
                known = [option for part in asked or self.parts for option in part.options]
                raise unknown(f"{prefix if asked else self.name} option", name if asked else key, known)
            if len(owners) > 1:
                choices = " or ".join(f"{owner}.{name}" for owner in owners)
                raise InputError(f"Several parts of {self.name} have the option {name!r}. Write {choices}.")
            routed[owners[0]][name] = value
        return routed

    def resolve(self, given: Values, tags: set[str], batch_size: int | None = None) -> Values:
        """Every option's value: its default, then the presets that fit `tags`, then what was given."""
        values = {}
        for part in self.parts:
            chosen = options.check(part.options, given[part.name], part.name, batch_size)
            presets = part.presets(tags, chosen)
            for other in self.parts[1:] if part is self.parts[0] else ():
                wishes = getattr(other.build, "partner_presets", {})
                presets |= {name: value for name, value in wishes.items() if name in part.options}
            values[part.name] = options.resolve(part.options, presets | chosen, part.name, batch_size)
        return values

    def flatten(self, values: Values) -> dict[str, Any]:
        """The values under the shortest names that `route` accepts."""
        names = [name for part in values.values() for name in part]
        return {
            name if names.count(name) == 1 else f"{part}.{name}": value
            for part, chosen in values.items()
            for name, value in chosen.items()
        }

    def build(self, model: nn.Module, values: Values, source: Dataset | None, device: str | None = None) -> Method:
        """A fresh method around its own copy of the model."""
        model = copy.deepcopy(model).eval().to(device=device and torch.device(device))
        choose_kernels(model)
        for part in reversed(self.parts):
            keywords = options.arguments(part.build, copy.deepcopy(values[part.name]))
            if options.takes(part.build, "source"):
                if source is not None:
                    keywords["source"] = source
                elif inspect.signature(part.build).parameters["source"].default is inspect.Parameter.empty:
                    raise InputError(
                        f"{part.name} needs clean source data: give --source DIR, or source=DATASET in Python."
                    )
            method = part.build(model, **keywords)
        if not callable(method):
            raise InputError(f"{self.name} is not a method: it has no __call__(images).")
        return method


def _part(name: str, build: Any) -> Part:
    with blame(f"{name} is not a method"):
        inspect.signature(build).bind_partial("model")
        reference = FILE_REFERENCE.fullmatch(name)
        return Part(reference[2] if reference else name, build, options.declared(build))


def create(method: str | type, model: nn.Module, /, *, source: Dataset | None = None, **given: Any) -> Method:
    """Build a method around a copy of `model`. Calling it on a batch returns the logits, and adapts.

    `source` holds clean (image, label) pairs, for methods that need them. Other keywords are the method's options;
    in a composition, one that two parts declare is written `**{"membn.gamma": 0.5}`.
    """
    composition = Composition.parse(method)
    values = composition.resolve(composition.route(given), {"imagenet", *model_tags(model)})
    return composition.build(model, values, source)
