"""Digests of weights and of source code, from which a run's id is made."""

import ast
import inspect
import sys
import uuid
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from ttabench.storage import digest

_PACKAGE = Path(__file__).parent
# These cannot change a result, or have a digest of their own.
_ELSEWHERE = (
    *("methods", "cli", "report", "testing", "tuning", "jobs", "progress.py", "profiling.py", "dryrun.py"),
    *("api.py", "sweep.py"),
    *("suite.py", "suite_file.py", "cells.py", "manifest.py", "results.py", "sheets.py"),
)
_LIBRARIES = ("builtins", "torch", "torchvision", "timm")  # their versions stand for their code


def tensor_digest(tensor: Tensor) -> str:
    raw = tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy()
    return digest(tensor.shape, tensor.dtype, raw.data)


def model_digest(model: nn.Module) -> str:
    """Of a model's weights, its layers' plain settings, and the code of those layers that are the user's own."""
    layers = dict(model.named_modules())
    settings = {
        (name, type(layer).__name__, key): tensor_digest(value) if isinstance(value, Tensor) else value
        for name, layer in layers.items()
        for key, value in vars(layer).items()
        if isinstance(value, Tensor | int | float | str | None)
    }
    functions = {value for layer in layers.values() for value in vars(layer).values() if inspect.isfunction(value)}
    code = plugin_digest(*{type(layer) for layer in layers.values()}, *functions)
    shapes = [layer.extra_repr() for layer in layers.values()]
    return digest(_weights_digest(model), list(settings.items()), shapes, code)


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
