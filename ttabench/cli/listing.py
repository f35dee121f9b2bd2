"""`ttabench list`."""

import sys
from typing import Any

from ttabench import registry
from ttabench.cli.flags import command
from ttabench.errors import describe


def declare(top: Any) -> None:
    flag = command(top, "list", list_entries, "List what is available.")
    flag("kind", choices=["methods", "suites", "models", "datasets", "settings"])


def list_entries(kind: str) -> int:
    shelf: registry.Registry = getattr(registry, kind.upper())
    claims = shelf.entries()
    for name, (entry, *_) in claims.items():
        try:
            summary = shelf.entry(name, claims).summary()
        except (SyntaxError, ValueError, OSError) as error:
            print(f"{name} ({entry.origin}) is broken: {describe(error)}", file=sys.stderr)
        else:
            print(f"{name:{max(map(len, claims))}}  {summary}")
    return 0
