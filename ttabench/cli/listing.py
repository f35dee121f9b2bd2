"""`ttabench list`."""

import sys
from pathlib import Path
from typing import Any

from ttabench import registry
from ttabench.cli.flags import command
from ttabench.environment import data_root as default_data_root
from ttabench.errors import InputError, describe


def declare(top: Any) -> None:
    flag = command(top, "list", list_entries, "List what is available.")
    flag("kind", choices=["methods", "suites", "models", "datasets", "settings"])
    flag("--data-root", type=Path, metavar="DIR", help="where to look for datasets; default: $TTABENCH_DATA")


def list_entries(kind: str, data_root: Path | None) -> int:
    shelf: registry.Registry = getattr(registry, kind.upper())
    claims, root = shelf.entries(), data_root or default_data_root()
    for name, (entry, *_) in claims.items():
        try:
            summary = shelf.entry(name, claims).summary()
        except (SyntaxError, ValueError, OSError) as error:
            print(f"{name} ({entry.origin}) is broken: {describe(error)}", file=sys.stderr)
        else:
            standing = _whereabouts(name, root) if kind == "datasets" and root else ""
            print(f"{name:{max(map(len, claims))}}  {summary}{standing}")
    if kind == "datasets" and not root:
        print("To see which are on disk, give --data-root DIR or set $TTABENCH_DATA.", file=sys.stderr)
    return 0


def _whereabouts(dataset: str, root: Path) -> str:
    from ttabench.data.copies import Absent, require_copy
    from ttabench.data.homes import HOMES

    if dataset not in HOMES:
        return ""
    try:
        copy = require_copy(dataset, root.expanduser())
    except InputError as error:
        return " [not on disk]" if isinstance(error, Absent) else f" [{error}]"
    origin = "" if copy.origin == "official" else f", {copy.origin}"
    return f" [on disk{origin}: {copy.folder}]"
