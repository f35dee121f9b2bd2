"""Plots of the figures that tables hold."""

from collections.abc import Iterator
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

from ttabench.report.layouts import revisits, spread
from ttabench.report.model import SHORT, printable
from ttabench.report.plots.canvas import COLOURS, GREY, Chart, folded, legend, name_rows, plain_numbers
from ttabench.report.plots.lines import Drawn, Style, figures, line, line_panels, styles
from ttabench.report.plots.series import Group, mean_of, value_of
from ttabench.report.result import Result, grouped, measure
from ttabench.report.spec import METRICS

_AXES = {"batch_size": "batch size", "head.shots": "source images per class"}
_WIDE = 15  # the ratio of the largest to the smallest value from which an axis is logarithmic


def sweep(group: Group) -> Iterator[Chart]:
    """A series to which the x axis does not apply is a level line."""
    x = group.plot.axis
    values = list({str(value): value for each in group.results if (value := value_of(each, x)) is not None}.values())
    if not values:
        return
    is_numeric = all(isinstance(value, Real) and not isinstance(value, bool) for value in values)
    values = sorted(values) if is_numeric else values
    places = values if is_numeric else list(range(len(values)))
    name = printable(_AXES.get(x, x))

    def draw(axes: Axes, drawn: Drawn) -> None:
        for series, style in drawn:
            points = grouped(series.results, lambda result: str(value_of(result, x)))
            level = points.pop("None", [])
            if points:
                # A point that lacks a repeat would be a mean over other seeds than its neighbours.
                whole = {key: own for key, own in points.items() if len(own) == max(map(len, points.values()))}
                line(axes, places, [mean_of(whole.get(str(value), []), group.metric) for value in values], style)
            else:
                style |= {"marker": "", "linestyle": "--"}  # in the legend too
            if (cell := mean_of(level, group.metric)).value is not None:
                axes.axhline(cell.value, color=style["color"], linestyle="--", linewidth=1.1)
                reach = cell.spread or 0
                axes.axhspan(cell.value - reach, cell.value + reach, color=style["color"], alpha=0.15, linewidth=0)
        if is_numeric and 0 < values[0] * _WIDE <= values[-1]:
            axes.set_xscale("log")
        step = 1 + len(values) // 16
        axes.set_xticks(places[::step], [_text(value) for value in values[::step]])
        axes.minorticks_off()
        axes.set(xlabel=name.capitalize() if x in _AXES else name, ylabel=group.title)

    has_levels = any(value_of(result, x) is None for result in group.results)
    level = "all source images" if x == "head.shots" else f"no {name}"
    remark = f"Level lines are runs with {level}. " * has_levels + "A point is left out unless all its seeds finished."
    yield group.chart(f"{group.title} against {name}", line_panels(group.series, draw), remark)


def _text(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else folded(str(value), 15)


def domains(group: Group) -> Iterator[Chart]:
    names, parts = spread(group.results, "domain")

    def figure(name: str, result: Result) -> float | None:
        rows = parts[result].get(name, [])
        is_whole = all(row["status"] == "ok" for row in rows) and not (result.gap and revisits(result))
        return measure(rows, group.metric) if is_whole else None

    def draw(axes: Axes, drawn: Drawn) -> None:
        for series, style in drawn:
            line(axes, range(len(names)), [mean_of(series.results, partial(figure, name)) for name in names], style)
        step = 1 + len(names) // 40
        labels = [folded(SHORT.get(name, name), 18) for name in names[::step]]
        is_crowded = len(labels) * max(map(len, labels)) > 110
        axes.set_xticks(range(0, len(names), step), labels, fontsize=7.5, rotation=90 * is_crowded)
        axes.set_ylabel(group.title)

    yield group.chart(f"{group.title} by domain", line_panels(group.series, draw))


def means(group: Group) -> Iterator[Chart]:
    cells = [mean_of(series.results, group.metric) for series in group.series]
    models = list(dict.fromkeys(series.model for series in group.series))

    def draw(axes: Axes) -> None:
        values, spreads = figures(cells)
        colours = [COLOURS[models.index(series.model) % len(COLOURS)] for series in group.series]
        bars = axes.barh(range(len(cells)), np.nan_to_num(values), 0.7, xerr=np.nan_to_num(spreads), color=colours)
        axes.bar_label(bars, [str(cell) for cell in cells], padding=3)
        name_rows(axes, [series.label for series in group.series])
        axes.grid(axis="x")
        axes.margins(x=0.1)
        axes.set_xlabel(group.title)

    yield group.chart(f"{group.title}, mean over the domains", [draw], height=0.8 + 0.28 * len(cells))


def cost(group: Group) -> Iterator[Chart]:
    """The legend ranks the methods and repeats their figures, since many points may coincide."""
    x, sign = group.plot.x or "time", -1 if METRICS[group.metric].higher_is_better else 1
    prices, qualities = ({each: mean_of(each.results, name) for each in group.series} for name in (x, group.metric))
    drawn = [each for each in group.series if None not in (prices[each].value, qualities[each].value)]
    if not drawn:
        return
    drawn.sort(key=lambda each: sign * (qualities[each].value or 0))
    costs, cost_spreads = figures([prices[each] for each in drawn])
    scores, spreads = figures([qualities[each] for each in drawn])
    looks = dict(zip(group.series, styles(group.series), strict=True))
    dot: Style = {"linestyle": "", "markersize": 7, "markeredgewidth": 1.3}

    def draw(axes: Axes) -> None:
        cheapest_first = np.argsort(costs)
        front = sign * np.minimum.accumulate(sign * scores[cheapest_first])
        axes.step(costs[cheapest_first], front, where="post", color="#cccccc", linewidth=1)
        axes.errorbar(costs, scores, np.nan_to_num(spreads), np.nan_to_num(cost_spreads), "none", ecolor=GREY, lw=0.8)
        entries = [
            (axes.plot(price, score, **looks[each] | dot)[0], f"{score:.1f} at {_rounded(price)}: {each.label}")
            for each, price, score in zip(drawn, costs, scores, strict=True)
        ]
        legend(axes, entries + [(Line2D([], [], **dot), each.label) for each in group.series if each not in drawn])
        if 0 < costs.min() * _WIDE <= costs.max():
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            plain_numbers(axes.xaxis)
        axes.set(xlabel=METRICS[x].title, ylabel=group.title)

    lead = f"{group.title} against {METRICS[x].title[0].lower()}{METRICS[x].title[1:]}"
    height = max(3.2, 0.7 + 0.2 * sum(1 + (len(series.label) > 24) * 0.7 for series in group.series))
    yield group.chart(lead, [draw], "The grey line is the best figure at or below each cost.", height=height)


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
