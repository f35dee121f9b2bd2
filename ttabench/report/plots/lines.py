"""What all line charts share: colours, legends, bands, and a few lines to a panel."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ttabench.report.model import Cell
from ttabench.report.plots.canvas import COLOURS, MARKERS, Panel, legend
from ttabench.report.plots.series import Series, pages

Style = dict[str, Any]
Drawn = list[tuple[Series, Style]]


def line_panels(series: list[Series], draw: Callable[[Axes, Drawn], None]) -> list[Panel]:
    """More lines than colours could not be told apart, so they go on to further panels."""

    def panel(drawn: Drawn, axes: Axes) -> None:
        axes.grid(axis="y")
        draw(axes, drawn)
        legend(axes, [(Line2D([], [], **style), each.label) for each, style in drawn])

    return [partial(panel, list(zip(page, styles(page), strict=True))) for page in pages(series, len(COLOURS))]


def styles(series: list[Series]) -> Iterator[Style]:
    """A colour and a marker for each; 36 pairs differ. One `source` is black."""
    has_one_source, numbers = sum(each.is_source for each in series) == 1, count()
    for each in series:
        if each.is_source and has_one_source:
            yield {"color": "black", "linestyle": "--", "marker": ".", "markerfacecolor": "black", "linewidth": 1.1}
        else:
            lap, place = divmod(next(numbers), len(COLOURS))
            marker = MARKERS[(lap + place) % len(MARKERS)]
            yield {"color": COLOURS[place], "marker": marker, "linestyle": ":" if lap else "-"}


def figures(cells: Sequence[Cell]) -> tuple[np.ndarray, np.ndarray]:
    """The means and the standard deviations, NaN where there is none."""
    return np.array([cell.value for cell in cells], float), np.array([cell.spread for cell in cells], float)


def line(axes: Axes, x: Sequence[float], cells: Sequence[Cell], style: Style) -> None:
    """With a gap wherever a cell has no figure."""
    means, spreads = figures(cells)
    axes.errorbar(x, means, None if np.isnan(spreads).all() else spreads, elinewidth=0.8, capsize=2, **style)
