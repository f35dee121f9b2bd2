"""Memory settings for ttabench's own processes. They are never applied to a program that imports ttabench."""

import ctypes
import gc
import os
import platform
from pathlib import Path

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4  # from glibc's malloc.h
_HUGE_PAGES = Path("/sys/kernel/mm/transparent_hugepage/enabled")


def spare_page_faults() -> None:
    """By default glibc returns each activation to the system, and the next step faults its pages in again.

    Call this before torch is imported.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_TRIM_THRESHOLD, -1)
    if _HUGE_PAGES.exists() and "[never]" not in _HUGE_PAGES.read_text():
        # Large blocks would leave holes in the heap, and raise the peak by a third. In huge pages they fault seldom.
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
        mallopt(_MMAP_THRESHOLD, 8 * 2**20)
    else:
        mallopt(_MMAP_MAX, 0)


def freeze_imports() -> None:
    """Spares the collection at each reset a walk through all that the libraries hold."""
    gc.collect()
    gc.freeze()
