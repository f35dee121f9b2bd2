"""From the names of class folders to labels. A label never depends on which other folders are present, unless
the folders are known to be all of the model's classes."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from pathlib import Path

from ttabench.errors import InputError, blame, some, unknown

MAX_LIST_BYTES = 10_000_000
_IMAGENETTE = (0, 217, 482, 491, 497, 566, 569, 571, 574, 701)


@dataclass(frozen=True)
class Classes:
    count: int | None = None  # unknown where folders are named by number
    names: tuple[str, ...] = ()
    rule: str = ""  # where the count comes from, for messages
    mask: tuple[int, ...] = ()  # where each class stands among ImageNet's 1,000, if these are some of them
    lines: tuple[int, ...] = ()  # where each name stands in its file, if they come from one

    def labels(self, folders: Collection[str], parent: Path) -> dict[str, int]:
        """The label of each class folder in `parent`."""
        if _numbered(folders) and not any(name.isdecimal() for name in self.names):
            labels = {folder: int(folder) for folder in folders}
            if self.count and max(labels.values()) >= self.count:
                raise InputError(f"{parent} has a class {max(labels.values())}, but the last is {self.count - 1}.")
            return labels
        positions = {_same(name): position for position, name in enumerate(self.names)}
        for folder in sorted(folders):
            if _same(folder) not in positions:
                raise InputError(f"{parent} ({self.rule}): {self._stranger(folder)}")
        return {folder: positions[_same(folder)] for folder in folders}

    def _stranger(self, folder: str) -> InputError:
        if not self.lines:
            return unknown("class", folder, self.names)
        nearest = get_close_matches(folder, self.names, n=1, cutoff=0)[0]
        return InputError(
            f"The class folder {folder!r} is not listed. The nearest is {nearest[:80]!r}, on line "
            f"{self.lines[self.names.index(nearest)]}. Each line must hold one name and nothing else."
        )


@cache
def imagenet_classes() -> Classes:
    from timm.data import ImageNetInfo

    return Classes(1000, tuple(ImageNetInfo().label_names()), "ImageNet's WordNet ids")


@cache
def imagenet_subset(dataset: str) -> Classes:
    """The classes of Imagenette, or those of ImageNet-R or -A, whose lists are among timm's files."""
    every, listing = imagenet_classes().names, files("timm.data") / "_info" / f"{dataset}_synsets.txt"
    mask = _IMAGENETTE if dataset == "imagenette" else tuple(sorted(map(every.index, listing.read_text().split())))
    return Classes(len(mask), tuple(every[label] for label in mask), f"the WordNet ids of {dataset}", mask)


def find_classes(root: Path, folders: Collection[str]) -> Classes:
    """The classes that these folder names stand for: by number, by WordNet id, by `classes.txt`, or sorted."""
    if _numbered(folders):
        return Classes()
    by_wordnet_id = all(re.fullmatch(r"[nN]\d{8}", folder) for folder in folders)
    if by_wordnet_id and {folder.lower() for folder in folders} <= set(imagenet_classes().names):
        return imagenet_classes()
    if listed := listed_classes(root):
        present = set(map(_same, folders))  # a title or a comment in the file would count as a class, so show those
        spare = [
            f"line {line}, {name[:80]!r}"
            for line, name in zip(listed.lines, listed.names, strict=True)
            if _same(name) not in present
        ]
        return replace(listed, rule=f"{listed.rule}; there is no folder for {some(spare, 2)}") if spare else listed
    spellings = {folder.casefold(): folder for folder in sorted(folders)}
    # As torchvision sorts them, unless the domains disagree on letter case.
    names = sorted(spellings.values(), key=None if len(spellings) == len(set(folders)) else str.casefold)
    rule = f"its class folders, sorted; if some are absent, list all classes in order in {root / 'classes.txt'}"
    return Classes(len(names), tuple(names), rule)


def _numbered(folders: Collection[str]) -> bool:
    return all(folder.isdecimal() and len(folder) < 10 for folder in folders)


def _same(name: str) -> str:
    """Letter case does not matter, nor how a file system or an editor encodes accents and spaces."""
    return unicodedata.normalize("NFKC", name).casefold()


def listed_classes(folder: Path) -> Classes | None:
    """Those in the folder's `classes.txt`, if it has one."""
    path = next((path for path in folder.iterdir() if path.name.lower() == "classes.txt"), None)
    if path is None:
        return None
    with blame(f"{path} must be UTF-8 text, with one class name on each line"):
        if path.stat().st_size > MAX_LIST_BYTES:
            raise InputError(f"it has more than {MAX_LIST_BYTES:,} bytes.")
        rows = path.read_text(encoding="utf-8-sig").splitlines()
    names, lines = [], dict[str, int]()
    for line, row in enumerate(rows, 1):
        if name := row.strip().strip(",;|\t ").strip('"').strip():  # as a spreadsheet saves one column
            if (first := lines.setdefault(_same(name), line)) != line:
                raise InputError(f"{path}, line {line}: the class {name!r} is already on line {first}.")
            names.append(name)
    if not names:
        raise InputError(f"{path} is empty. It needs one class name on each line.")
    return Classes(len(names), tuple(names), f"the lines of {path}", lines=tuple(lines.values()))
