"""State that hides in code: closures, default arguments, and the class attributes and globals of a plugin."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from ttabench.state.kinds import Content

CODE = (FunctionType, type, ModuleType)


class Code:
    """Reads functions, classes and modules. The globals of installed libraries are taken to hold no state."""

    def __init__(self, plugins: Iterable[Any]) -> None:
        modules = [each.__module__ for plugin in plugins for each in getattr(plugin, "__mro__", [plugin])]
        self._own = {module.partition(".")[0] for module in modules} - {"torch", "torchvision", "timm"}
        self._verdicts: dict[str, bool] = {}

    def read(self, code: Any) -> Content:
        if isinstance(code, FunctionType):
            names = _names(code.__code__) if self.is_users(code.__globals__.get("__name__", "")) else ()
            used = {name: code.__globals__[name] for name in names if name in code.__globals__}
            held = [*(code.__closure__ or ()), code.__defaults__, code.__kwdefaults__]
            return [code.__qualname__, *used], [*held, *used.values()]
        if not self.is_users(code.__module__ if isinstance(code, type) else code.__name__):
            return code.__name__, ()
        members = _members(vars(code))
        return [code.__name__, *members], [*members.values(), *getattr(code, "__bases__", ())]

    def is_users(self, name: object) -> bool:
        """Whether this names a plugin's module, or a method's, since users drop their own among them."""
        if (module := str(name)).startswith("ttabench.methods."):
            return True
        if module not in self._verdicts:
            top = module.partition(".")[0]
            folders = Path(getattr(sys.modules.get(top), "__file__", None) or "").parts
            is_library = top not in self._own and any(folder.endswith("-packages") for folder in folders)
            self._verdicts[module] = not (is_library or top in ("ttabench", *sys.stdlib_module_names))
        return self._verdicts[module]


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _members(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """All but Python's own bookkeeping."""
    return {
        name: value
        for name, value in namespace.items()
        if isinstance(value, FunctionType) or not (name.endswith("__") or name == "_abc_impl")
    }
