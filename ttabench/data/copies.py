"""Finding a corruption set on disk, and telling a generated copy from the official one."""

import json
import shlex
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ttabench.data.corruptions import CORRUPTIONS, HELD_OUT
from ttabench.errors import InputError, blame
from ttabench.storage import write_json

MANIFEST = "ttabench-manifest.json"
FOLDERS = {"imagenetc": "ImageNet-C", "cifar10c": "CIFAR-10-C", "cifar100c": "CIFAR-100-C"}
GROUPS = ("noise", "blur", "weather", "digital", "extra")  # ImageNet-C's archives, which some unpack side by side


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

    def require(self, folder: Path, corruption: str, severity: int | None) -> None:
        if f"{corruption}/{severity}" not in self.finished:
            present = ",".join(name for name in CORRUPTIONS if f"{name}/{severity}" in self.finished)
            kind = HELD_OUT if corruption in HELD_OUT else CORRUPTIONS
            lacking = [name for name in kind if f"{name}/{severity}" not in self.finished]
            raise InputError(
                f"The generated copy in {folder} has no finished {corruption} at severity {severity}. "
                f"Add it with `ttabench data corrupt ... --domains {','.join(lacking)}`"
                f"{f', or run with --domains {present}' if present else ''}."
            )


def find_copy(dataset: str, root: Path) -> Path | None:
    """The dataset's folder in `root`, in any letter case, or `root` itself."""
    children = sorted(root.iterdir()) if root.is_dir() else []
    copies = [path for path in children if path.name.lower() == FOLDERS[dataset].lower() and any(path.glob("*"))]
    marks = (*CORRUPTIONS, *GROUPS[:4]) if dataset == "imagenetc" else [f"{name}.npy" for name in CORRUPTIONS]
    is_other_set = root.resolve().name.lower() in {name.lower() for key, name in FOLDERS.items() if key != dataset}
    if any(path.name in marks for path in children) and not is_other_set:
        copies.append(root)
    if len(copies) > 1:
        raise InputError(f"There are two copies of {FOLDERS[dataset]}: {copies[0]} and {copies[1]}. Move one away.")
    return copies[0] if copies else None


def require_copy(dataset: str, root: Path | None) -> tuple[Path, Manifest | None]:
    if root is None or (folder := find_copy(dataset, root)) is None:
        cause = f"is not in {root}" if root else "has no home: neither --data-root nor $TTABENCH_DATA is set"
        target = shlex.quote(str(root or "data"))
        raise InputError(
            f"{FOLDERS[dataset]} {cause}. Download the official set with\n"
            f"    ttabench data fetch {dataset} --data-root {target}\n"
            "or generate a stand-in from clean images in class folders with\n"
            f"    ttabench data corrupt CLEAN_DIR {target} --like {dataset}\n"
            f"and then run with --data-root {target}."
        )
    manifest = Manifest.read(folder)
    if manifest and manifest.like != dataset:
        raise InputError(f"{folder} was generated like {manifest.like}, not like {dataset}.")
    return folder, manifest
