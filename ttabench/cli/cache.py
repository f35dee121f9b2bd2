"""`ttabench cache`."""

from typing import Any

from ttabench import cache
from ttabench.cli.flags import command
from ttabench.environment import cache_folder


def declare(top: Any) -> None:
    flag = command(top, "cache", show, "Show what is cached.")
    flag("--clear", action="store_true", help="delete it; downloaded weights stay")


def show(clear: bool) -> int:
    if clear:
        cache.clear()
    print(f"{cache_folder()}, which may hold {cache.size_limit() / 1e9:g} GB:")
    entries = cache.entries()
    for kind in cache.KINDS:
        sizes = [status.st_size for path, status in entries.items() if path.parent.name == kind]
        print(f"{kind:12} {len(sizes):7,} files {sum(sizes) / 1e6:9,.1f} MB")
    return 0
