"""Noticing state that a method keeps outside itself, where building it afresh does not clear it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from ttabench.progress import say
from ttabench.state.changes import Origin
from ttabench.state.kinds import Unsavable


@contextmanager
def noticing_leaks(name: str, parts: Sequence[Any]) -> Iterator[None]:
    """It is only reported, since a log or a cache looks the same."""
    origin = None
    with suppress(Unsavable):
        origin = Origin([*parts], parts, "cpu")
    yield
    if origin and not origin.is_intact():
        say(
            f"Warning: {name} has changed a global variable or a class attribute. That outlives resets and reaches "
            "later runs, so if its predictions depend on it, they are wrong. `ttabench check` tells."
        )
