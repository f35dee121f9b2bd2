"""From the names of class folders to labels. A label never depends on which other folders are present, unless
the folders are known to be all of the model's classes."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ttabench.errors import InputError, blame, unknown


@dataclass(frozen=True)
class Classes:
    count: int | None = None  # unknown where folders are named by number
    names: tuple[str, ...] = ()
    rule: str = ""  # where the count comes from, for messages
    mask: tuple[int, ...] = ()  # where each class stands among ImageNet's 1,000, if these are some of them

    def labels(self, folders: Collection[str], parent: Path) -> dict[str, int]:
        """The label of each class folder in `parent`."""
        if _numbered(folders) and not any(name.isdecimal() for name in self.names):
            labels = {folder: int(folder) for folder in folders}
            if self.count and max(labels.values()) >= self.count:
                raise InputError(f"{parent} has a class {max(labels.values())}, but the last is {self.count - 1}.")
            return labels
        positions = {name.casefold(): position for position, name in enumerate(self.names)}
        for folder in folders:
            if folder.casefold() not in positions:
                raise InputError(f"{parent} ({self.rule}): {unknown('class', folder, self.names)}")
        return {folder: positions[folder.casefold()] for folder in folders}


@cache
def imagenet_classes() -> Classes:
    from timm.data import ImageNetInfo

    return Classes(1000, tuple(ImageNetInfo().label_names()), "ImageNet's WordNet ids")


def find_classes(root: Path, folders: Collection[str]) -> Classes:
    """The classes that these folder names stand for: by number, by WordNet id, by `classes.txt`, or sorted."""
    if _numbered(folders):
        return Classes()
    by_wordnet_id = all(re.fullmatch(r"[nN]\d{8}", folder) for folder in folders)
    if by_wordnet_id and {folder.lower() for folder in folders} <= set(imagenet_classes().names):
        return imagenet_classes()
    for path in root.iterdir():
        if path.name.lower() == "classes.txt":
            return _listed(path)
    spellings = {folder.casefold(): folder for folder in sorted(folders)}
    # As torchvision sorts them, unless the domains disagree on letter case.
    names = sorted(spellings.values(), key=None if len(spellings) == len(set(folders)) else str.casefold)
    rule = f"its class folders, sorted; if some are absent, list all classes in order in {root / 'classes.txt'}"
    return Classes(len(names), tuple(names), rule)


def _numbered(folders: Collection[str]) -> bool:
    return all(folder.isdecimal() and len(folder) < 10 for folder in folders)


def _listed(path: Path) -> Classes:
    with blame(f"{path} must be UTF-8 text, with one class name on each line"):
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    names = [name for line in lines if (name := line.strip().rstrip(",;").strip('"'))]
    for name, count in Counter(name.casefold() for name in names).items():
        if count > 1:
            raise InputError(f"{path} lists the class {name!r} {count} times.")
    return Classes(len(names), tuple(names), f"the lines of {path}")
