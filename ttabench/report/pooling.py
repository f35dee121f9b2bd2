"""Means, spreads and intervals of figures, any of which may be missing."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from math import fsum, sqrt

from ttabench.report.model import Cell

Value = float | str  # a figure, or the mark that stands in for it


def pooled(values: Iterable[Value], digits: int | None) -> Cell:
    """The mean and the standard deviation of the values or, if one is a mark, that mark."""
    values = list(values)
    if isinstance(mean := mean_or_mark(values), str):
        return Cell(mark=mean)
    if len(values) == 1:
        return Cell(mean, digits=digits)
    spread = sqrt(fsum((float(value) - mean) ** 2 for value in values) / (len(values) - 1))
    return Cell(mean, spread=spread, digits=digits)


def with_interval(cell: Cell, count: int) -> Cell:
    """The mean of so many values, with its 95% interval in place of their spread."""
    if cell.value is None or cell.spread is None:
        return cell
    margin = _student(count - 1) * cell.spread / sqrt(count)
    return replace(cell, spread=None, interval=(cell.value - margin, cell.value + margin))


def mean_or_mark(values: list[Value]) -> Value:
    numbers = [value for value in values if not isinstance(value, str)]
    if numbers and len(numbers) == len(values):
        return fsum(numbers) / len(numbers)
    return next((value for value in values if isinstance(value, str)), "-")


@cache
def _student(freedom: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, 0.975))
