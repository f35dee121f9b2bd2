"""What a suite's `report:` block may say. Importing this loads no pandas."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ttabench.report.plots.spec import Plot

LAYOUTS = ("domain", "batch_size", "option", "dataset", "model", "round", "timing")


class Metric(NamedTuple):
    title: str
    heading: str
    digits: int = 1
    higher_is_better: bool = False
    is_score: bool = False  # has a gain over `source`


METRICS = {
    "error": Metric("Error (%)", "Error", is_score=True),
    "accuracy": Metric("Accuracy (%)", "Accuracy", higher_is_better=True, is_score=True),
    "miou": Metric("mIoU (%)", "mIoU", higher_is_better=True, is_score=True),
    "ece": Metric("Calibration error (%)", "ECE"),
    "time": Metric("Milliseconds per image", "ms/image", digits=2),
    "memory": Metric("Peak memory (MB)", "Peak MB", digits=0),
    "forwards": Metric("Forward passes per image", "Forwards"),
    "backwards": Metric("Backward passes per image", "Backwards"),
}


@dataclass(frozen=True, kw_only=True)
class Presentation:
    title: str = ""
    layout: str = ""  # none: a table for each protocol, by domain or, if the stream recurs, by round
    metric: str = ""  # none: mIoU where there is one, else the error
    show: list[str] = field(default_factory=list)  # further metrics, as the last columns
    mean: bool = False  # over the columns of the layouts dataset, model and option; the others always have one
    ranked: bool = False  # the rows by their means, and not in the suite's order
    digits: int | None = None
    names: dict[str, str] = field(default_factory=dict)  # what to call datasets and models
    best_of: list[str] = field(default_factory=list)  # options whose best value on the test stream is shown
    quirks: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    plot: list[Plot] = field(default_factory=list)

    @property
    def oddities(self) -> str:
        """The quirks, as a sentence to follow a caption."""
        return f" The paper's quirks: {'; '.join(self.quirks)}." * bool(self.quirks)
