"""What a suite's `plot:` may ask for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ttabench.errors import InputError, blame, unknown
from ttabench.options import convert

Rate = Literal["error", "accuracy"]
Score = Literal[Rate, "miou", "ece"]
Cost = Literal["time", "memory", "forwards", "backwards"]

_SHARED = {"beside": Literal["model"], "over": str}
# Each kind's own keys, with their types.
KINDS: dict[str, dict[str, Any]] = {
    "stream": {"y": Rate},
    "sweep": {"x": str, "y": Literal[Score, Cost]},
    "cost": {"x": Cost, "y": Score},
    "domains": {"y": Literal[Score, Cost]},
    "means": {"y": Literal[Score, Cost]},
    "entropy": {},
    "features": {},
    "transitions": {},
}


@dataclass(frozen=True)
class Plot:
    kind: str
    x: str = ""  # none: the batch size, or the time
    y: str = ""  # none: mIoU where there is one, else the error
    methods: tuple[str, ...] = ()  # none: all
    beside: str = ""  # what may differ between the series of one chart
    over: str = ""  # an option whose values are repeats, as seeds are

    @property
    def axis(self) -> str:
        """What a sweep varies."""
        return (self.x or "batch_size") if self.kind == "sweep" else ""

    @property
    def is_timed(self) -> bool:
        """Whether its figures depend on the device."""
        return bool({"time", "memory"} & {self.y, (self.x or "time") if self.kind == "cost" else ""})


def read_figures(value: Any) -> list[Plot]:
    """From a kind, a mapping with `kind`, or a list of either."""
    items = _words(value) if isinstance(value, str) else value if isinstance(value, list) else [value]
    return [_plot(item) for item in items]


def _plot(item: Any) -> Plot:
    given = {str(key).lower(): v for key, v in item.items()} if isinstance(item, Mapping) else {"kind": item}
    if "kind" not in given:
        raise InputError(f"a plot needs a kind: {', '.join(KINDS)}.")
    if (kind := str(given.pop("kind")).lower()) not in KINDS:
        raise unknown("kind of plot", kind, KINDS)
    methods, hints = tuple(_words(given.pop("methods", []))), KINDS[kind] | _SHARED
    for key, value in given.items():
        if key not in hints:
            raise unknown(f"key of a {kind} plot", key, ["kind", "methods", *hints])
        with blame(f"{kind} {key}"):
            given[key] = convert(value, hints[key])
    return Plot(kind, methods=methods, **given)


def _words(value: Any) -> list[str]:
    words = value.split(",") if isinstance(value, str) else value if isinstance(value, list) else [value]
    return [word for each in words if (word := convert(each, str).strip())]
