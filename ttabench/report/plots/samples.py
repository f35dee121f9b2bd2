"""Plots of what happened to single images."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from ttabench.report.plots import predictions
from ttabench.report.plots.canvas import COLOURS, GREY, Chart, folded, name_rows
from ttabench.report.plots.series import Group, Series
from ttabench.report.pooling import pooled
from ttabench.report.result import Result, grouped

_DOTS, _EMBEDDED = 4000, 1000
_CLASS_COLOURS = (*COLOURS, "#000000", "#F0E442", "#999999", "#882255")
_CLASSES = len(_CLASS_COLOURS)
# What `source` and the method each make of an image, in the order of 2 * (source is wrong) + (method is wrong).
_TRANSITIONS = {
    "right → right": "#cfe3f1",
    "right → wrong": COLOURS[1],
    "wrong → right": COLOURS[0],
    "wrong → wrong": "#999999",
}


def transitions(group: Group) -> Iterator[Chart]:
    adapted = [series for series in group.series if not series.is_source]
    repeats = [np.array([_shares(each, series.sources.get(each)) for each in series.results]) for series in adapted]
    if all(np.isnan(shares).any() for shares in repeats):
        return
    means = np.array([shares.mean(0) for shares in repeats])

    def draw(axes: Axes) -> None:
        for number, (name, colour) in enumerate(_TRANSITIONS.items()):
            widths, starts = np.nan_to_num([means[:, number], means[:, :number].sum(1)])
            axes.barh(range(len(adapted)), widths, 0.7, starts, color=colour, label=name)
        name_rows(axes, [series.label for series in adapted])
        shares = axes.secondary_yaxis("right")
        shares.set_yticks(range(len(adapted)), list(map(_written, repeats)), family="monospace", fontsize=7.5)
        shares.tick_params(length=0)
        shares.spines["right"].set_visible(False)
        axes.legend(ncols=4, loc="lower center", bbox_to_anchor=(0.5, 1), columnspacing=1, handlelength=1)
        axes.set(xlim=(0, 100), xlabel="Share of the images (%)")

    lead = "How each method changes the answers of source"
    remark = "The figures on the right are the four shares, in the same order."
    yield group.chart(lead, [draw], remark, height=1 + 0.3 * len(adapted))


def _written(shares: np.ndarray) -> str:
    if np.isnan(shares).any():
        return " no aligned predictions"
    return "".join(f"{pooled(each, 1)!s:>{6 if len(shares) == 1 else 10}}" for each in shares.T)


def _shares(result: Result, source: Result | None) -> np.ndarray:
    """Of the four transitions, in percent. NaN unless both runs ended well and met the same images in one order."""
    counts, unknown = np.zeros(4), np.full(4, np.nan)
    if not source or {result.status, source.status} != {"ok"}:
        return unknown
    for position in predictions.positions(result):
        own, other = (
            predictions.read(each, position, "domain", "sample", "label", "prediction") for each in (result, source)
        )
        if not own or not other or not all(map(np.array_equal, own[:3], other[:3])):
            return unknown
        counts += np.bincount(2 * (other[3] != own[2]) + (own[3] != own[2]), minlength=4)
    return 100 * counts / counts.sum() if counts.any() else unknown


def entropy(group: Group) -> Iterator[Chart]:
    def draw(series: Series, axes: Axes) -> None:
        if not (arrays := _arrays(series, axes, "entropy", "loss", "label", "prediction")):
            return
        entropies, losses, labels, answers = arrays
        shown = _evenly(len(labels), _DOTS)
        colours = np.where(labels == answers, COLOURS[0], COLOURS[1])[shown]
        axes.scatter(entropies[shown], losses[shown], 4, colours, alpha=0.5, linewidths=0, rasterized=True)
        if entropies.std() and np.isfinite(losses).all() and losses.std():
            axes.set_title(f"r = {np.corrcoef(entropies, losses)[0, 1]:.2f}", loc="right")
        axes.set(xlabel="Entropy (nats)", ylabel="Cross-entropy of the true label (nats)")
        dots = [
            Line2D([], [], color=colour, marker="o", markerfacecolor=colour, linestyle="") for colour in COLOURS[:2]
        ]
        axes.legend(dots, ["right", "wrong"], loc="upper right")

    if _have(group := group.first_repeats(), "entropy"):
        remark = f"Each panel shows up to {_DOTS:,} images; r is Pearson's correlation over all."
        panels = [partial(draw, series) for series in group.series]
        yield group.chart("Each prediction's entropy against its true loss", panels, remark, columns=3)


def features(group: Group) -> Iterator[Chart]:
    def draw(series: Series, axes: Axes) -> None:
        from sklearn.manifold import TSNE

        axes.set(xticks=[], yticks=[])
        axes.spines[:].set(visible=True, color="#cccccc")
        if not (arrays := _arrays(series, axes, "features", "label", last_only=True)):
            return
        vectors, labels = arrays
        kept = np.flatnonzero(np.isin(labels, classes := np.unique(labels)[:_CLASSES]))
        kept = kept[_evenly(len(kept), _EMBEDDED)]
        vectors, labels = vectors[kept].astype(np.float32), labels[kept]
        if min(vectors.shape) < 2 or not np.isfinite(vectors).all() or not np.ptp(vectors, axis=0).any():
            _say(axes, "too few distinct features")
            return
        points = TSNE(perplexity=min(30, (len(kept) - 1) / 3), random_state=0).fit_transform(vectors)
        for label, colour in zip(classes, _CLASS_COLOURS, strict=False):
            if len(own := points[labels == label]):
                axes.scatter(own[:, 0], own[:, 1], 6, colour, linewidths=0)
                x, y = np.median(own, 0)
                tag = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "alpha": 0.8, "linewidth": 0}
                axes.text(x, y, str(label), ha="center", va="center", fontsize=7.5, bbox=tag)

    if _have(group := group.first_repeats(), "features"):
        remark = (
            f"Each panel embeds up to {_EMBEDDED:,} images of the first {_CLASSES} classes, from the last stretch, "
            "with the model as it was afterwards. A class's number stands at its median."
        )
        columns = min(4, max(map(len, grouped(group.series, lambda series: series.model).values())))
        panels = [partial(draw, series) for series in group.series]
        yield group.chart(
            "t-SNE of the features",
            panels,
            remark,
            columns=max(2, columns),
            height=2.4 if columns > 2 else 4,
            shared=False,
        )


def _have(group: Group, name: str) -> bool:
    return any(
        predictions.read(each, last, name) for each in group.results for last in predictions.positions(each)[-1:]
    )


def _arrays(series: Series, axes: Axes, *names: str, last_only: bool = False) -> list[np.ndarray] | None:
    """Title the panel, and give these arrays over the run; if there are none, the panel says so."""
    axes.set_title(folded(series.label, 28))
    (result,) = series.results
    parts = [predictions.read(result, each, *names) for each in predictions.positions(result)[-last_only:]]
    if result.status == "ok" and parts and all(parts):
        return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]
    _say(axes, "no result")
    return None


def _say(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, text, ha="center", color=GREY, transform=axes.transAxes)


def _evenly(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count, min(count, most), endpoint=False, dtype=int)
