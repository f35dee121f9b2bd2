"""A memory setting for ttabench's own process. It is never applied to a program that imports ttabench."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # from glibc's malloc.h


def keep_freed_memory() -> None:
    """By default glibc returns each large activation to the system, and the next step faults its pages in again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_MAX, 0)
        mallopt(_TRIM_THRESHOLD, -1)
