"""The state of one method: all that it reaches, the global generators, and its own `state_dict` if it has one."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

from torch import Tensor, nn

from ttabench.seeding import global_generators
from ttabench.state.changes import Changes, Origin, Record
from ttabench.state.kinds import Unsavable


class Keeper:
    """Make it as soon as the method is built. `parts` are the classes that the method is composed of."""

    def __init__(self, method: Any, parts: Sequence[Any], device: str) -> None:
        if len(parts) > 1 and any(map(_saves_itself, parts)):
            raise Unsavable("a part whose state_dict cannot speak for the other parts")
        self._method, self._is_helped = method, _saves_itself(type(method))
        self._own: list[Any] = []  # holds the state_dict while it is saved or restored
        roots = [self._own, *global_generators(device)]
        # A state_dict is relied on alone only if it must be, as it is easy to leave something out of one.
        self._origins = []
        with self._forgiving():
            self._origins.append(Origin([*roots, method], parts, device))
        if self._is_helped:
            self._origins.append(Origin(roots, parts, device))

    def capture(self) -> Changes:
        """These share the method's memory, so store them before it is called again."""
        try:
            self._own[:] = [self._method.state_dict()] if self._is_helped else []
            with self._forgiving():
                return self._origins[0].changes()
            return self._origins[-1].changes()
        finally:
            self._own.clear()

    def restore(self, origin: str, records: dict[int, Record], memory: Callable[[int], Tensor]) -> None:
        """If this raises an error, the method is spoilt."""
        twin = next((each for each in self._origins if each.digest == origin), None)
        if twin is None:
            raise Unsavable("something that is built differently each time")
        twin.apply(records, memory)
        if self._is_helped:
            self._method.load_state_dict(self._own.pop())

    def _forgiving(self) -> AbstractContextManager:
        return suppress(Unsavable) if self._is_helped else nullcontext()


def _saves_itself(cls: Any) -> bool:
    """A module's inherited state_dict does not count: it leaves out optimisers and plain attributes."""
    return hasattr(cls, "load_state_dict") and getattr(cls, "state_dict", None) not in (None, nn.Module.state_dict)
