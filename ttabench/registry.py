"""Finds methods, datasets, models, settings and suites by name, and imports only what is asked for."""

import ast
import inspect
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib import import_module, metadata
from pathlib import Path
from types import ModuleType
from typing import Any

from ttabench.errors import InputError, blame, unknown
from ttabench.storage import digest

FILE_REFERENCE = re.compile(r"(.+\.py):(\w+)")


@dataclass(frozen=True)
class Entry:
    name: str
    origin: str
    summary: Callable[[], str]
    load: Callable[[], Any]


@dataclass(frozen=True)
class Registry:
    kind: str
    group: str  # of entry points
    built_in: Callable[[], Iterator[Entry]]

    def entries(self) -> dict[str, list[Entry]]:
        """Everything that claims a name, by that name in lower case."""
        claims: dict[str, list[Entry]] = {}
        for entry in (*self.built_in(), *map(_installed, metadata.entry_points(group=self.group))):
            claims.setdefault(entry.name.lower(), []).append(entry)
        return dict(sorted(claims.items()))

    def entry(self, name: str, claims: dict[str, list[Entry]] | None = None) -> Entry:
        claims = claims or self.entries()
        if name.lower() not in claims:
            raise unknown(self.kind, name.lower(), claims)
        entry, *rivals = claims[name.lower()]
        if rivals:
            origins = " and ".join(claim.origin for claim in (entry, *rivals))
            raise InputError(f"The {self.kind} name {name!r} is claimed by {origins}. Rename or remove one.")
        return entry

    def load(self, name: str) -> Any:
        """What a registered name or a `file.py:Name` stands for."""
        if reference := FILE_REFERENCE.fullmatch(name):
            return _from_file(Path(reference[1]).expanduser(), reference[2])
        if name.endswith(".py"):
            raise InputError(f"Say which {self.kind} in that file you mean: {name}:NAME.")
        if Path(f"{name}.py").is_file() and name.lower() not in self.entries():
            raise InputError(f"Unknown {self.kind} {name!r}. For one in {name}.py, write ./{name}.py:NAME.")
        entry = self.entry(name)
        with blame(f"The {self.kind} {entry.name!r} ({entry.origin}) is broken"):
            return entry.load()


def _installed(point: metadata.EntryPoint) -> Entry:
    origin = f"{point.value} in the package {point.dist.name}" if point.dist else point.value
    return Entry(point.name, origin, lambda: f"Plugin: {origin}.", point.load)


def _from_file(path: Path, name: str) -> Any:
    if not path.is_file():
        raise InputError(f"The file {path} does not exist.")
    file, source = path.resolve(), path.read_bytes()
    # Compiled from the bytes and named after them: an edit is never hidden by a stale module or .pyc file.
    key = f"ttabench_plugin_{digest(file, source)[:12]}"
    if key not in sys.modules:
        if str(file.parent) not in sys.path:
            sys.path.append(str(file.parent))
        module = sys.modules[key] = ModuleType(key)
        module.__file__ = str(file)
        try:
            with blame(f"{path}:{name} cannot be loaded"):
                exec(compile(source, file, "exec", dont_inherit=True), vars(module))
        except InputError:
            del sys.modules[key]
            raise
    names = vars(sys.modules[key])
    if name not in names:
        raise unknown(
            f"name in {path}:", name, (n for n, v in names.items() if inspect.getmodule(v) is sys.modules[key])
        )
    return names[name]


def _folders(package: str) -> list[Path]:
    return [Path(folder) for folder in import_module(package).__path__]


def _first_line(*nodes: ast.Module | ast.ClassDef | ast.FunctionDef) -> str:
    return next(filter(None, map(ast.get_docstring, nodes)), "").partition("\n")[0]


def _method_class(path: Path) -> tuple[ast.ClassDef, ast.Module]:
    """The class that is named like the file, or else the file's only public class."""
    module = ast.parse(path.read_bytes(), path.name)
    public = [node for node in module.body if isinstance(node, ast.ClassDef) and not node.name.startswith("_")]
    named = [node for node in public if node.name.lower() == re.sub(r"[_+-]", "", path.stem.lower())]
    if len(named or public) != 1:
        raise InputError(f"it needs a class named like the file, or just one public class; it has {len(public)}.")
    return (named or public)[0], module


def _facts(method: ast.ClassDef) -> Iterator[str]:
    """A method's standing, and whether it has a parameter `source`, as far as its own class body says."""
    for node in method.body:
        match node:
            case ast.Assign([ast.Name("standing")], ast.Constant(str(standing))):
                yield standing
            case ast.AnnAssign(ast.Name("source")):
                yield "needs source data"
            case ast.FunctionDef("__init__", given) if "source" in [each.arg for each in given.args + given.kwonlyargs]:
                yield "needs source data"


def _method_files() -> Iterator[Entry]:
    def summary(path: Path) -> str:
        node, module = _method_class(path)
        facts = "; ".join(_facts(node))
        return _first_line(node, module) + f" [{facts}]" * bool(facts)

    def load(path: Path) -> Any:
        return getattr(import_module(f"ttabench.methods.{path.stem}"), _method_class(path)[0].name)

    for path in (path for folder in _folders("ttabench.methods") for path in folder.glob("[!_.]*.py")):
        yield Entry(path.stem, f"methods/{path.name}", partial(summary, path), partial(load, path))


def _suite_files() -> Iterator[Entry]:
    def summary(path: Path) -> str:
        described = re.search(r"^description:(.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
        return described[1].strip(" \"'") if described else ""

    folder = _folders("ttabench.benchmarks")[0]
    for path in folder.rglob("[!_.]*.yaml"):
        name = path.relative_to(folder).with_suffix("").as_posix()
        yield Entry(name, f"benchmarks/{name}.yaml", partial(summary, path), partial(Path, path))


def _catalog(package: str) -> Iterator[Entry]:
    """The public functions of a package's `catalog.py`."""

    def load(name: str) -> Any:
        return getattr(import_module(f"ttabench.{package}.catalog"), name)

    for node in ast.parse((Path(__file__).parent / package / "catalog.py").read_bytes()).body:
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            yield Entry(node.name, "ttabench itself", partial(_first_line, node), partial(load, node.name))


METHODS = Registry("method", "ttabench.methods", _method_files)
SUITES = Registry("suite", "ttabench.suites", _suite_files)
MODELS = Registry("model", "ttabench.models", partial(_catalog, "models"))
DATASETS = Registry("dataset", "ttabench.datasets", partial(_catalog, "data"))
SETTINGS = Registry("setting", "ttabench.streams", partial(_catalog, "streams"))
