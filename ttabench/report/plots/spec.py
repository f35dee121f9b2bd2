"""What a suite's `figures:` may ask for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ttabench.errors import InputError, blame, unknown
from ttabench.options import convert

Score = Literal["error", "accuracy"]
Cost = Literal["ms_per_image", "peak_mb", "forwards", "backwards"]
Measure = Literal[Score, "ece", Cost]

# Each kind's own keys, with their types and defaults.
KINDS: dict[str, dict[str, tuple[Any, str]]] = {
    "stream": {"y": (Score, "error")},
    "sweep": {"x": (str, "batch_size"), "y": (Measure, "error")},
    "cost": {"x": (Cost, "ms_per_image"), "y": (Score, "error")},
    "domains": {"y": (Score, "error")},
    "means": {"y": (Measure, "error")},
    "entropy": {},
    "features": {},
    "transitions": {},
}


@dataclass(frozen=True)
class Plot:
    kind: str
    x: str = ""
    y: str = ""
    methods: tuple[str, ...] = ()  # none: all

    @property
    def name(self) -> str:
        """The kind, with whatever differs from its defaults."""
        chosen = [value for key, (_, default) in KINDS[self.kind].items() if (value := getattr(self, key)) != default]
        return "-".join([self.kind, *chosen, *self.methods])


def read_figures(value: Any) -> list[Plot]:
    """From a list whose items are each a kind, or a mapping with `kind`."""
    return [_plot(item) for item in (value if isinstance(value, list) else _words(value))]


def _plot(item: Any) -> Plot:
    given = {str(key).lower(): v for key, v in item.items()} if isinstance(item, Mapping) else {"kind": item}
    if "kind" not in given:
        raise InputError(f"a figure needs a kind: {', '.join(KINDS)}.")
    if (kind := str(given.pop("kind")).lower()) not in KINDS:
        raise unknown("kind of figure", kind, KINDS)
    values: dict[str, Any] = {"methods": tuple(_words(given.pop("methods", [])))}
    for key in given.keys() - KINDS[kind].keys():
        raise unknown(f"key of a {kind} figure", key, ["kind", "methods", *KINDS[kind]])
    for key, (hint, default) in KINDS[kind].items():
        with blame(f"{kind} {key}"):
            values[key] = convert(given.get(key, default), hint)
    return Plot(kind, **values)


def _words(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [word.strip() for word in value.split(",") if word.strip()]
    return [convert(word, str) for word in value] if isinstance(value, list) else [value]
