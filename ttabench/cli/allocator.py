"""Memory settings for ttabench's own processes. They are never applied to a program that imports ttabench."""

import ctypes
import gc
import platform

_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # from glibc's malloc.h


def keep_freed_memory() -> None:
    """By default glibc returns each large activation to the system, and the next step faults its pages in again."""
    gc.collect()
    gc.freeze()  # spares the collection at each reset a walk through all that the libraries hold
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_MAX, 0)
        mallopt(_TRIM_THRESHOLD, -1)
