"""Digests of weights and of source code, from which a run's id is made."""

import ast
import inspect
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from functools import cache, partial
from itertools import chain
from pathlib import Path
from types import CellType, FunctionType, MethodType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ttabench.hooks import HARNESS_PREFIX, is_altered
from ttabench.storage import digest

_PACKAGE = Path(__file__).parent
# These cannot change a result, or have a digest of their own.
_ELSEWHERE = (
    *("methods", "cli", "report", "testing", "tuning", "jobs", "progress.py", "profiling", "dryrun.py"),
    *("api.py", "sweep.py", "suite", "manifest.py", "results.py", "sheets.py"),
)
_BOOKKEEPING = vars(nn.Module()).keys() - {"training"}
_LIBRARIES = ("builtins", "torch", "torchvision", "timm")  # their versions stand for their code


def tensor_digest(tensor: Tensor) -> str:
    raw = tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy()
    return digest(tensor.shape, tensor.dtype, raw.data)


def model_digest(model: nn.Module) -> str:
    """Of a model's weights, its layers' settings, and the code of those layers that are the user's own."""
    layers = dict(model.named_modules())
    settings = [
        (name, type(layer).__name__, key, _setting(value))
        for name, layer in layers.items()
        for key, value in vars(layer).items()
        if key not in _BOOKKEEPING and not key.startswith(HARNESS_PREFIX) and (key != "forward" or is_altered(layer))
    ]
    code = plugin_digest(*{type(layer) for layer in layers.values()})
    return digest(_weights_digest(model), settings, [layer.extra_repr() for layer in layers.values()], code)


def _setting(value: Any, depth: int = 4) -> Any:
    """What can be told of an attribute, the same in every process. Of most objects, that is only their type."""
    match value:
        case int() | float() | str() | None:
            return value
        case Enum() | torch.dtype():
            return str(value)
        case Tensor():
            return tensor_digest(value)
        case np.ndarray() | np.generic() if value.dtype != object:
            return digest(value.shape, value.dtype, value.tobytes())
        case list() | tuple() if depth:
            return [_setting(item, depth - 1) for item in value]
        case dict():
            return _setting([*chain.from_iterable(value.items())], depth)
        case partial():
            return _setting([value.func, value.args, value.keywords], depth)
        case MethodType():
            return _setting(value.__func__, depth)
        case FunctionType():
            held = [value.__defaults__, *(cell.cell_contents for cell in value.__closure__ or () if cell != CellType())]
            return value.__qualname__, value.__code__.co_firstlineno, plugin_digest(value), _setting(held, depth)
    return getattr(value, "__name__", type(value).__name__)


def _weights_digest(model: nn.Module) -> str:
    return digest(
        {name: tensor_digest(value) for name, value in chain(model.named_parameters(), model.named_buffers())}
    )


@cache
def code_digest() -> str:
    """Of the harness and the building blocks."""
    return _files_digest(set(filter(_is_core, _PACKAGE.rglob("*.py"))))


def _is_core(path: Path) -> bool:
    return path.is_relative_to(_PACKAGE) and path.relative_to(_PACKAGE).parts[0] not in _ELSEWHERE


def method_digest(*parts: Any) -> str:
    # A class that is made inside a function depends on that call's variables, which no file shows.
    is_local = any("<locals>" in getattr(part, "__qualname__", "") for part in parts)
    return uuid.uuid4().hex if is_local else plugin_digest(*parts)


def plugin_digest(*plugins: Any) -> str:
    """Of the files that define these classes and functions, and of the neighbouring files that they import."""
    owners = {owner for plugin in plugins for owner in getattr(plugin, "__mro__", [inspect.unwrap(plugin)])}
    modules = {getattr(owner, "func", owner).__module__ for owner in owners}
    return digest(sorted(_module_digest(name) for name in modules if name.partition(".")[0] not in _LIBRARIES))


def _module_digest(name: str) -> str:
    module = sys.modules.get(name)
    file = getattr(module, "__file__", None)
    if module is None or file is None or not Path(file).is_file():
        return uuid.uuid4().hex  # defined in a notebook: with no source to compare, no stored run is reused
    # Kept on the module, because a file that is edited after its import is not the code that runs.
    if "__source_digest__" not in vars(module):
        root = Path(file).parents[(module.__package__ or "").count(".") + bool(module.__package__)]
        files, queue, package = set(), [Path(file)], name.partition(".")[0]
        while queue:
            if (path := queue.pop()) not in files and not _is_core(path):
                files.add(path)
                with suppress(SyntaxError):  # in a file that is imported only on some path
                    queue += _imported_files(path, root, only=package if root.name.endswith("-packages") else None)
        vars(module)["__source_digest__"] = _files_digest(files)
    return vars(module)["__source_digest__"]


def _imported_files(path: Path, root: Path, only: str | None) -> Iterator[Path]:
    """Those below `root`. Among installed packages, `only` keeps the search from spreading to all the others."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            base, names = root, [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = path.parents[node.level - 1] if node.level else root
            names = [node.module or "", *(f"{node.module or ''}.{alias.name}" for alias in node.names)]
        else:
            continue
        for name in names:
            target, top = base.joinpath(*name.split(".")), name.partition(".")[0]
            if getattr(node, "level", 0) or (top not in (*_LIBRARIES, "ttabench") and only in (None, top)):
                yield from filter(Path.is_file, [target.with_suffix(".py"), target / "__init__.py"])


def _files_digest(files: set[Path]) -> str:
    return digest(sorted(digest(path.read_bytes()) for path in files))
