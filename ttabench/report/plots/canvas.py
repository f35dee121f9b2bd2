"""Charts, and how they become files. Each carries its caption, so that a copied image still says what it shows."""

import io
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from ttabench.report.model import printable

WIDTH = 9.0  # inches
# Okabe and Ito's colours, which stay apart under colour blindness, less their faint yellow. Markers repeat the message.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
MARKERS = "os^Dvx"
GREY = "#666666"
_STYLE = {
    "text.parse_math": False,  # a name with $ in it is no formula
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "lines.markersize": 6,
    "lines.markerfacecolor": "none",  # methods often coincide, and hollow markers let all of them show
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "",
    "savefig.dpi": 150,
}
Panel = Callable[[Axes], None]
_UNDATED: dict[str, Any] = {"png": {}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}


@dataclass
class Chart:
    """Panels that share a caption. Each is a function that draws on its axes."""

    caption: str
    panels: Sequence[Panel]
    notes: list[str] = field(default_factory=list)
    facts: dict[str, list[str]] = field(default_factory=dict)  # of the protocol, for the file's name
    columns: int = 1
    height: float = 3.2  # of one row of panels, in inches
    shared: bool = True  # whether all panels have the same scales

    @property
    def text(self) -> str:
        return printable(" ".join([self.caption, *self.notes]))

    def files(self, *formats: str) -> list[bytes]:
        with style.context(["default", _STYLE]):  # a user's matplotlibrc could switch LaTeX on
            figure = self._figure()
            contents = []
            for format in formats:
                figure.savefig(buffer := io.BytesIO(), format=format, metadata=_UNDATED[format])
                figure.set_layout_engine("none")  # laid out once, for all formats
                contents.append(buffer.getvalue())
        return contents

    def _figure(self) -> Figure:
        lines = textwrap.wrap(self.text, 150, max_lines=30)
        columns = min(self.columns, len(self.panels))
        rows = -(-len(self.panels) // columns)
        figure = Figure((WIDTH, rows * self.height + 0.13 * len(lines) + 0.1), layout="constrained")
        first = None
        for number, panel in enumerate(self.panels, 1):
            axes = figure.add_subplot(rows, columns, number, sharex=first, sharey=first)
            first = first or (axes if self.shared else None)
            panel(axes)
        figure.supxlabel("\n".join(lines), x=0.01, ha="left", fontsize=7.5, color="#333333")
        return figure


def folded(text: str, width: int) -> str:
    """A name on about two short lines. A longer one loses its middle, since its marks are at the end."""
    kept = width * 4 // 5
    return textwrap.fill(printable(text if len(text) <= 2 * kept else f"{text[:kept]}…{text[-kept:]}"), width)


def legend(axes: Axes, entries: Sequence[tuple[Any, str]]) -> None:
    """To the right of the panel."""
    # The space keeps a name that starts with an underscore, which matplotlib would hide.
    labels = [f" {folded(label, 40)}" for _, label in entries]
    axes.legend([handle for handle, _ in entries], labels, loc="upper left", bbox_to_anchor=(1, 1), handletextpad=0.3)


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """For bars that are stacked from the top down."""
    axes.set_yticks(range(len(names)), [folded(name, 44) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)


def plain_numbers(axis: Any) -> None:
    """Ticks such as 0.001 and 15,000, where a logarithmic axis would write formulas."""
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_formatter(NullFormatter())
