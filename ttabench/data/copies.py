"""Finding a standard dataset on disk, and telling a whole official copy from any other."""

import json
import re
import shlex
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ttabench.data.corruptions import CORRUPTIONS, HELD_OUT
from ttabench.data.homes import HOMES, VAGUE, Home, plain
from ttabench.data.images import Images
from ttabench.errors import InputError, blame
from ttabench.storage import write_json

MANIFEST = "ttabench-manifest.json"
PARTIAL = "ttabench-partial"  # a file by which users declare that a copy is not meant to be whole
GENERATED = ("imagenetc", "cifar10c", "cifar100c")  # what `data corrupt` can make


class Absent(InputError):
    """A dataset, or one of its domains, is not on disk at all."""


class Incomplete(InputError):
    """A domain has other images than it should."""

    found: Images | None = None


@dataclass
class Manifest:
    """What `ttabench data corrupt` made. Copies with one recipe can be added to; others never mix."""

    like: str
    images: int
    seed: int
    clean: str  # the clean images' fingerprint
    frost: str  # "drawn", or the photos' fingerprint
    class_names: list[str]
    finished: list[str] = field(default_factory=list, compare=False)  # as "fog/5"
    format: int = 1
    generated: bool = True

    @classmethod
    def read(cls, folder: Path) -> "Manifest | None":
        if not (folder / MANIFEST).exists():
            return None
        with blame(f"{folder / MANIFEST} is damaged"):
            return cls(**json.loads((folder / MANIFEST).read_bytes()))

    def write(self, folder: Path) -> None:
        write_json(folder / MANIFEST, asdict(self))

    def has(self, corruption: str, severity: int | None) -> bool:
        return f"{corruption}/{severity}" in self.finished

    def require(self, folder: Path, corruption: str, severity: int | None) -> None:
        if not self.has(corruption, severity):
            kind = HELD_OUT if corruption in HELD_OUT else CORRUPTIONS
            present = [name for name in kind if self.has(name, severity)]
            lacking = ",".join(name for name in kind if name not in present)
            other_way = f", or run with --domains {','.join(present)}" if present else ""
            raise Absent(
                f"The generated copy in {folder} has no finished {corruption} at severity {severity}. "
                f"Add it with `ttabench data corrupt ... --domains {lacking}`{other_way}."
            )


@dataclass(frozen=True)
class Copy:
    title: str
    folder: Path
    manifest: Manifest | None

    @property
    def origin(self) -> str:
        return "generated" if self.manifest else "partial" if any(self.folder.glob(f"{PARTIAL}*")) else "official"

    def place(self, *paths: str) -> Path:
        """The first of these that the copy has."""
        if (found := locate(self.folder, *paths)) is None:
            raise Absent(f"This copy of {self.title} is incomplete: {self.folder / paths[0]} is missing.")
        return found

    def refuse(self, fault: str, found: Images | None = None) -> None:
        """Raise, unless the copy is declared partial."""
        if self.origin == "official":
            error = Incomplete(
                f"This copy of {self.title} is incomplete: {fault}. To run on it as it is, with results that are "
                f"labelled partial, make the empty file {self.folder / PARTIAL}."
            )
            error.found = found
            raise error


def locate(folder: Path, *paths: str) -> Path | None:
    """The first of these paths that exists below `folder`, in any spelling."""
    for path in paths:
        found = [folder]
        for part in Path(path).parts:
            found = [child for parent in found for child in _children(parent) if plain(child.name) == plain(part)]
        if found:
            return folder / path if folder / path in found else found[0]
    return None


def unwrap(home: Home, folder: Path, depth: int = 4) -> Path | None:
    """The copy that `folder` is, or holds below folders such as `PACS/kfold`."""
    children = _children(folder)
    if any(re.fullmatch(home.marks, plain(child.name)) for child in children):
        return folder
    wrappers = [child for child in children if depth and plain(child.name) in {*home.names, *home.inner.split()}]
    return next(filter(None, (unwrap(home, child, depth - 1) for child in wrappers)), None)


def find_copy(dataset: str, root: Path) -> Path | None:
    """The dataset's folder in `root`, by any of its names, or else `root` itself."""
    home, children = HOMES[dataset], _children(root)
    named = [unwrap(home, child) for child in children if plain(child.name) in home.names]
    if copies := list({copy.resolve(): copy for copy in named if copy}.values()):
        if len(copies) > 1:
            raise InputError(f"There are two copies of {home.title}: {copies[0]} and {copies[1]}. Move one away.")
        return copies[0]
    parts = [plain(part) for part in root.resolve().parts]
    while len(parts) > 1 and parts[-1] in home.inner.split():
        parts.pop()
    if parts[-1] in home.names:
        return unwrap(home, root)
    is_marked = any(re.fullmatch(f"(?!({VAGUE})$)({home.marks})", plain(child.name)) for child in children)
    return root if is_marked and not any(parts[-1] in other.names for other in HOMES.values()) else None


def require_copy(dataset: str, root: Path | None) -> Copy:
    title = HOMES[dataset].title
    if root is None or (folder := find_copy(dataset, root)) is None:
        cause = f"is not in {root}" if root else "has no home: neither --data-root nor $TTABENCH_DATA is set"
        target = shlex.quote(str(root or "data"))
        stand_in = (
            "or generate a stand-in from clean images in class folders with\n"
            f"    ttabench data corrupt CLEAN_DIR {target} --like {dataset}\n"
        )
        raise Absent(
            f"{title} {cause}. Get the official set with\n"
            f"    ttabench data fetch {dataset} --data-root {target}\n"
            f"{stand_in * (dataset in GENERATED)}and then run with --data-root {target}."
        )
    manifest = Manifest.read(folder)
    if manifest and manifest.like != dataset:
        raise InputError(f"{folder} was generated like {manifest.like}, not like {dataset}.")
    return Copy(title, folder, manifest)


def _children(folder: Path) -> list[Path]:
    with blame(f"The folder {folder} cannot be read"):
        return sorted(path for path in folder.iterdir() if not path.name.startswith(".")) if folder.is_dir() else []
