"""The error along the stream."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np
from matplotlib.axes import Axes

from ttabench.report.model import SHORT
from ttabench.report.plots import predictions
from ttabench.report.plots.canvas import Chart, folded, plain_numbers
from ttabench.report.plots.lines import Drawn, line_panels
from ttabench.report.plots.series import Group
from ttabench.report.result import Result, grouped
from ttabench.report.spec import METRICS

_POINTS = 150  # on a line, at most about
_WINDOW = 200  # images behind a point, unless the stretch is shorter; fewer would show mostly noise
_NAMES = 25  # along the top, at most


@dataclass(frozen=True)
class _Leg:
    """A stretch of one run."""

    position: int
    start: int
    stop: int
    domain: str
    round: int
    frozen: bool
    error: float  # NaN after divergence


def stream(group: Group) -> Iterator[Chart]:
    runs = {result: _legs(result) for result in group.results}
    if not (legs := max(runs.values(), key=len)):
        return
    edges, unit = _edges(legs, divisible=_is_divisible([result for result in runs if runs[result]]))
    middles = (edges[:-1] + edges[1:]) / 2
    # A line that crossed a boundary would hide the jump there behind a slope.
    changes = [leg.start for last, leg in pairwise(legs) if leg.domain != last.domain]
    breaks = np.searchsorted(middles, changes if len(middles) > 3 * len(changes) else [])
    x = np.insert(middles, breaks, np.nan)
    is_one_order = all(a.domain == b.domain for own in runs.values() for a, b in zip(own, legs, strict=False))
    title = METRICS[group.plot.y or "error"].title

    def draw(axes: Axes, drawn: Drawn) -> None:
        for series, style in drawn:
            curves = np.array([_errors(result, runs[result], edges) for result in series.results])
            curves = np.insert(100 - curves if group.plot.y == "accuracy" else curves, breaks, np.nan, axis=1)
            means = np.mean(curves, 0)
            axes.plot(x, means, markersize=2.5 if len(x) > 40 else 6, **style)
            if len(curves) > 1:
                spreads = np.std(curves, 0, ddof=1)
                low, high = np.clip([means - spreads, means + spreads], 0, 100)
                axes.fill_between(x, low, high, color=style["color"], alpha=0.2, linewidth=0)
        _mark_boundaries(axes, legs if is_one_order else [])
        axes.set(xlim=(0, edges[-1]), xlabel="Images seen", ylabel=title)
        plain_numbers(axes.xaxis)

    yield group.chart(
        f"{title} along the stream",
        line_panels(group.series, draw),
        f"Each point covers {unit}.",
        "On the shaded part, the methods only predict." * any(leg.frozen for leg in legs),
        "The seeds meet the domains in different orders." * (not is_one_order),
    )


def is_ordered(result: Result) -> bool:
    """Whether its rows tell the whole stream so far, which those of others' files need not."""
    positions = {row["position"] if row["samples"] else None for row in result.rows}
    return bool(result.columns["rows"]) and positions == set(range(len(positions)))


def _legs(result: Result) -> list[_Leg]:
    if not is_ordered(result):
        return []
    legs, start = [], 0
    for position, rows in grouped(result.rows, lambda row: row["position"]).items():
        first, samples = rows[0], sum(row["samples"] for row in rows)
        wrong = sum(np.nan if row["error"] is None else row["error"] * row["samples"] for row in rows)
        domain = first["domain"] if len(rows) == 1 else f"{len(rows)} domains mixed"
        legs.append(
            _Leg(position, start, start + samples, domain, first["round"] or 1, first["frozen"], wrong / samples)
        )
        start += samples
    return legs


def _is_divisible(results: list[Result]) -> bool:
    """Whether each image's answer is stored, which it is not in segmentation."""
    return all(each.rows[0]["miou"] is None and predictions.find(each, each.rows[0]["position"]) for each in results)


def _edges(legs: list[_Leg], *, divisible: bool) -> tuple[np.ndarray, str]:
    """Where the points' windows meet, and what a window is. None covers part of two stretches."""
    total = legs[-1].stop
    rounds = [next(same).start for _, same in groupby(legs, lambda leg: leg.round)]
    if len(legs) > _POINTS:
        starts, unit = (rounds, "round") if len(rounds) > 1 else ([leg.start for leg in legs], "domain visit")
        step = -(-len(starts) // _POINTS)
        return np.array([*starts[::step], total]), f"{step} {unit}{'s' * (step > 1)}"
    window = max(_WINDOW, total / _POINTS) if divisible else total
    counts = [max(1, int((leg.stop - leg.start) / window)) for leg in legs]
    parts = [
        np.linspace(leg.start, leg.stop, n, endpoint=False, dtype=int) for leg, n in zip(legs, counts, strict=True)
    ]
    sizes = np.diff(edges := np.concatenate([*parts, [total]]))
    return edges, f"{' to '.join(f'{size:,}' for size in sorted({sizes.min(), sizes.max()}))} images"


def _errors(result: Result, legs: list[_Leg], edges: np.ndarray) -> np.ndarray:
    """The error in each window; NaN if any of it diverged or was not reached."""
    wrong, seen = np.zeros((2, len(edges) - 1))
    for leg in legs:
        first, last = np.searchsorted(edges, leg.start, "right"), np.searchsorted(edges, leg.stop)
        if last == len(edges):
            break
        cuts = np.array([leg.start, *edges[first:last], leg.stop]) - leg.start
        seen[first - 1 : last] += np.diff(cuts)
        if first == last:
            wrong[first - 1] += leg.error / 100 * cuts[-1]
        elif (arrays := predictions.read(result, leg.position, "label", "prediction")) and len(arrays[0]) == cuts[-1]:
            label, prediction = arrays
            wrong[first - 1 : last] += np.add.reduceat(np.where(prediction < 0, np.nan, prediction != label), cuts[:-1])
        else:
            wrong[first - 1 : last] = np.nan
    return np.where(seen == np.diff(edges), 100 * wrong / np.diff(edges), np.nan)


def _mark_boundaries(axes: Axes, legs: list[_Leg]) -> None:
    """Name the domains along the top or, where they are too many, the rounds."""
    spans = [list(same) for _, same in groupby(legs, lambda leg: (leg.round, leg.domain))]
    names = [folded(SHORT.get(span[0].domain, span[0].domain), 18) for span in spans]
    top = axes.secondary_xaxis("top")
    if len(spans) > _NAMES and legs[-1].round > 1:
        spans = [list(same) for _, same in groupby(legs, lambda leg: leg.round)]
        names = [str(span[0].round) for span in spans]
        top.set_xlabel("Round")
    step = max(1, -(-len(spans) // _NAMES))
    is_crowded = len(names[::step]) * max(map(len, names), default=0) > 110
    middles = [(span[0].start + span[-1].stop) / 2 for span in spans]
    top.set_xticks(middles[step - 1 :: step], names[step - 1 :: step], fontsize=7.5, rotation=90 * is_crowded)
    top.tick_params(length=0)
    top.spines["top"].set_visible(False)
    for _, span in pairwise(spans) if len(spans) <= 4 * _NAMES else ():
        axes.axvline(span[0].start, color="#bbbbbb", linewidth=0.6, zorder=0)
    for frozen, same in groupby(legs, lambda leg: leg.frozen):
        if frozen:
            shaded = list(same)
            axes.axvspan(shaded[0].start, shaded[-1].stop, color="#f0f0f0", zorder=-1)
