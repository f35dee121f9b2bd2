"""State that a method keeps outside itself, where building it afresh does not clear it."""

import copy
import inspect
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from ttabench.compose import Composition
from ttabench.progress import say
from ttabench.state.changes import Origin
from ttabench.state.kinds import Unsavable

_Undo = Callable[[], object]
_VALUES = (tuple, Tensor, np.ndarray, list, dict, set, deque)


@contextmanager
def containing_leaks(method: Composition) -> Iterator[_Undo]:
    """Gives what puts a plugin's global variables and class attributes back as they are now, and ends by doing so.

    Those of a class that a program passed in are that program's own. A change that is not undone is reported.
    """
    builds, origin = [part.build for part in method.parts], None
    undos: list[_Undo] = []
    with suppress(Unsavable):
        origin = Origin([*builds], builds, "cpu")
    for owner in _owners(builds) if method.is_named else ():
        undos += _undos(owner, seen=set())
    try:
        yield lambda: [undo() for undo in undos]
    finally:
        for undo in undos:
            undo()
    if origin and not origin.is_intact():
        say(
            f"Warning: {method.name} has changed a global variable or a class attribute. That outlives resets and "
            "reaches later runs, so if its predictions depend on it, they are wrong. `ttabench check` tells."
        )


def _owners(builds: list[Any]) -> Iterator[Any]:
    """The plugins' modules, those beside them that they use, and the classes of all these."""
    queue, seen = [sys.modules.get(build.__module__) for build in builds], set()
    folders = {_folder(module) for module in queue} - {None}
    while queue:
        if (module := queue.pop()) in seen or _folder(module) not in folders:
            continue
        seen.add(module)
        members = list(vars(module).values())
        yield from [module, *(each for each in members if inspect.isclass(each) and inspect.getmodule(each) is module)]
        queue += [inspect.getmodule(each) for each in members if inspect.ismodule(each) or callable(each)]


def _folder(module: Any) -> Path | None:
    return Path(file).parent if (file := getattr(module, "__file__", None)) else None


def _variables(owner: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(owner).items() if not name.endswith("__")}


def _undos(thing: Any, seen: set[int]) -> Iterator[_Undo]:
    """For a module or class, and for the containers and tensors that it holds. All work in place."""
    if id(thing) in seen:
        return
    seen.add(id(thing))
    inner: Any = ()
    if inspect.ismodule(thing) or inspect.isclass(thing):
        before = _variables(thing)
        inner = [value for value in before.values() if isinstance(value, _VALUES)]
        yield lambda: _rebind(thing, before)
    elif isinstance(thing, Tensor):
        values = thing.detach().clone()
        yield lambda: thing.detach().copy_(values) if thing.shape == values.shape else None
    elif isinstance(thing, np.ndarray) and thing.flags.writeable:
        array = thing.copy()
        yield lambda: np.copyto(thing, array)
    elif isinstance(thing, dict | set | list | deque):
        content = copy.copy(thing)
        inner = content.values() if isinstance(content, dict) else content
        yield thing.clear
        yield lambda: (thing.update if isinstance(thing, dict | set) else thing.extend)(content)
    for value in thing if isinstance(thing, tuple) else inner:
        if isinstance(value, _VALUES):
            yield from _undos(value, seen)


def _rebind(owner: Any, before: dict[str, Any]) -> None:
    for name, value in _variables(owner).items():
        if name not in before and not inspect.ismodule(value):
            delattr(owner, name)
    for name, value in before.items():
        if vars(owner).get(name, before) is not value:
            setattr(owner, name, value)
