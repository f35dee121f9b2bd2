"""The cores and folders that this process is given."""

import os
import sys
from pathlib import Path


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def cache_folder() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "ttabench"
    return Path(os.environ.get("TTABENCH_CACHE") or default).expanduser()


def data_root() -> Path | None:
    return Path(root).expanduser() if (root := os.environ.get("TTABENCH_DATA")) else None
