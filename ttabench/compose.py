"""From a name such as `tent+membn` and some options to a method that is ready to run."""

import copy
import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import nn
from torch.utils.data import Dataset

from ttabench import options
from ttabench.blocks.normalisers import keep_normalisation
from ttabench.errors import InputError, blame, unknown
from ttabench.models.traits import model_tags
from ttabench.protocols import Method
from ttabench.registry import FILE_REFERENCE, METHODS
from ttabench.speed.working import working_copy

# A part is a plain name, or a file reference, whose path may itself contain a plus sign.
_PART = re.compile(r"\s*([\w-]+|.+?\.py:\w+|[^+]*?)\s*(?:\+|$)")
_ORDER = {"normaliser": 0, "wrapper": 2}  # in which the parts are built, around the loss
Values = dict[str, dict[str, Any]]  # option values by part


@dataclass(frozen=True)
class Part:
    name: str  # what options are addressed to: the registered name, or the class's
    build: Any
    options: dict[str, options.Option]

    @property
    def role(self) -> str:
        return getattr(self.build, "role", "loss")

    def declares(self, trait: str) -> bool:
        """Whether the class itself has this trait. A subclass may do more, and so inherits none."""
        return bool(getattr(self.build, "__dict__", {}).get(trait))

    @property
    def aliases(self) -> list[str]:
        """A file such as `eta+tipi.py` is one part, which the options of both names reach."""
        return [self.name, *self.name.split("+")]

    def presets(self, tags: set[str], chosen: Mapping[str, Any]) -> dict[str, Any]:
        """The presets whose words all hold, later ones winning. A word is a tag or an `option=value`."""
        values = {name: option.default for name, option in self.options.items()} | dict(chosen)
        facts = tags | {f"{name}={value}" for name, value in values.items()}
        presets = getattr(self.build, "presets", {}).items()
        return {name: value for words, set_ in presets if facts >= set(words.split()) for name, value in set_.items()}


@dataclass(frozen=True)
class Composition:
    """A method's parts. A loss comes first, and a normaliser and a wrapper may follow it."""

    name: str
    parts: tuple[Part, ...]
    is_named: bool = True  # and not a class that a program passed in

    @classmethod
    def parse(cls, method: str | type, host: str | None = None) -> "Composition":
        """`host` is the loss to put before a wrapper that stands alone, which is otherwise refused."""
        if not isinstance(method, str):
            return cls(method.__name__, (_part(method.__name__, method),), is_named=False)
        names = [method] if method.lower() in METHODS.entries() else _PART.findall(method + "+")[:-1]
        names = [name if FILE_REFERENCE.fullmatch(name) or name.endswith(".py") else name.lower() for name in names]
        parts = [_part(name, METHODS.load(name)) for name in names]
        if host and [part.role for part in parts] == ["wrapper"]:
            return cls.parse(f"{host}+{method}")
        if objection := _objection(parts):
            raise InputError(f"{method}: {objection}")
        return cls("+".join(Path(name).name for name in names), tuple(parts))

    @property
    def uses_source(self) -> bool:
        return any(options.takes(part.build, "source") for part in self.parts)

    def is_all(self, trait: str) -> bool:
        return all(part.declares(trait) for part in self.parts)

    @property
    def segments(self) -> bool:
        return all(part.role == "normaliser" or part.declares("segments") for part in self.parts)

    @property
    def caveat(self) -> str:
        """What every table must say about this method."""
        return " ".join(part.build.caveat for part in self.parts if hasattr(part.build, "caveat"))

    def route(self, given: Mapping[str, Any]) -> Values:
        """Hand each option, written `lr` or `tent.lr`, to the part that declares it."""
        routed: Values = {part.name: {} for part in self.parts}
        for key, value in given.items():
            prefix, _, name = key.rpartition(".")
            owners = [
                p.name for p in self.parts if name in p.options and prefix.lower() in ("", *map(str.lower, p.aliases))
            ]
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
            presets = {
                name: value(batch_size or 64) if inspect.isfunction(value) else value  # a rule for the batch size
                for name, value in part.presets(tags, chosen).items()
            }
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

    def build(self, model: nn.Module, values: Values, source: Dataset | None, prepare: bool = True) -> Method:
        """A fresh method around `model`, which becomes its own. Without `prepare`, it lacks its costly set-up."""
        built: list[Any] = []
        # The normaliser changes the model before the loss gets it, and a wrapper gets the finished method.
        for part in sorted(self.parts, key=lambda part: _ORDER.get(part.role, 1)):
            keywords = options.arguments(part.build, copy.deepcopy(values[part.name]))
            if part.role == "wrapper":
                keywords["wrapped"] = built[-1]
            if options.takes(part.build, "source"):
                if source is not None:
                    keywords["source"] = source
                elif inspect.signature(part.build).parameters["source"].default is inspect.Parameter.empty:
                    raise InputError(
                        f"{part.name} needs clean source data: give --source DIR, or source=DATASET in Python."
                    )
            built.append(part.build(model, **keywords))
            if part.role == "normaliser":
                keep_normalisation(model)
        if not callable(built[-1]):
            raise InputError(f"{self.name} is not a method: it has no __call__(images).")
        for each in built:
            if prepare and hasattr(each, "prepare"):
                each.prepare()
            if hasattr(each, "counters") and not hasattr(built[-1], "counters"):
                built[-1].counters = each.counters
        return built[-1]


def _objection(parts: list[Part]) -> str | None:
    """Why these parts make no method, if they do not. A name is a loss, then a normaliser and a wrapper, if any."""
    first, *later = parts
    for role in _ORDER:
        if len(names := [part.name for part in parts if part.role == role]) > 1:
            return f"{' and '.join(names)} are both {role}s, and a method has only one."
    if complete := next((part for part in parts if later and part.role == "complete"), None):
        return f"{complete.name} is a complete method, with its own normalisation or outputs, and takes no other part."
    if len(losses := [part.name for part in parts if part.role not in _ORDER]) > 1:
        return f"only a normaliser, such as membn, or a wrapper, such as pbrs, can follow +, and {losses[1]} is none."
    if first.role == "wrapper" or (later and first.role == "normaliser"):
        others = [part.name for part in parts if part.role in _ORDER]
        return f"a loss must come first, as in {'+'.join([*(losses or ['tent']), *others])}."
    return None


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
    return composition.build(working_copy(model), values, source)
