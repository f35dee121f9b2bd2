"""A report, ready to be rendered in any format."""

import re
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal

from ttabench.report.plots.spec import Plot
from ttabench.report.result import Result
from ttabench.report.spec import Presentation

# As the papers abbreviate them.
SHORT = {
    "gaussian_noise": "Gauss",
    "shot_noise": "Shot",
    "impulse_noise": "Impul",
    "defocus_blur": "Defoc",
    "glass_blur": "Glass",
    "motion_blur": "Motion",
    "zoom_blur": "Zoom",
    "snow": "Snow",
    "frost": "Frost",
    "fog": "Fog",
    "brightness": "Bright",
    "contrast": "Contr",
    "elastic_transform": "Elastic",
    "pixelate": "Pixel",
    "jpeg_compression": "JPEG",
}


@dataclass(frozen=True)
class Cell:
    value: float | None = None
    mark: str = "-"  # shown where there is no value
    spread: float | None = None  # the standard deviation over seeds
    interval: tuple[float, float] | None = None
    best: bool = False
    flag: str = ""  # follows the value
    digits: int | None = 1  # none: the value is a duration in seconds
    signed: bool = False

    def number(self, value: float) -> str:
        if self.digits is None:
            return ("-" if value < 0 else "+" * self.signed) + duration(abs(value))
        return f"{round(value, self.digits) + 0:{'+' * self.signed}.{self.digits}f}"

    def __str__(self) -> str:
        if self.value is None:
            return self.mark
        spread = "" if self.spread is None else f"±{self.number(self.spread)}"
        interval = " [{}, {}]".format(*map(self.number, self.interval)) if self.interval else ""
        return f"{self.number(self.value)}{spread}{interval}{self.flag}"


@dataclass
class Row:
    label: str
    cells: list[Cell]
    marks: str = ""
    section: str = ""
    kind: Literal["measured", "published", "difference"] = "measured"

    @property
    def title(self) -> str:
        return " ".join(filter(None, [self.label, self.marks, f"({self.kind})" * (self.kind != "measured")]))


@dataclass
class Table:
    caption: str
    columns: list[str]
    rows: list[Row]
    notes: list[str] = field(default_factory=list)
    layout: str = "domain"
    metric: str = "error"
    results: list[Result] = field(default_factory=list, repr=False)

    @property
    def headings(self) -> list[str]:
        return ["Method", *(SHORT.get(name, name) for name in self.columns)]

    @property
    def sections(self) -> list[tuple[str, list[Row]]]:
        return [(section, list(rows)) for section, rows in groupby(self.rows, lambda row: row.section)]


@dataclass
class Report:
    name: str  # the suite's, if there is one
    look: Presentation
    tables: list[Table]
    results: list[Result]  # the current version of each run; of a search, only its winners

    @property
    def title(self) -> str:
        return self.look.title

    @property
    def plot(self) -> list[Plot]:
        return self.look.plot


def printable(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def duration(seconds: float) -> str:
    """Such as 1h8m23s, 7s or 0.25s."""
    if seconds < 10:
        return f"{round(seconds, 2):g}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}h" * bool(hours) + f"{minutes}m" * bool(hours or minutes) + f"{rest}s"
