"""Results of costly set-up, kept on disk by a digest of all that decides them."""

from collections.abc import Callable
from contextlib import suppress

from ttabench.storage import cache_folder, digest, replacing

_SEAL = 64  # each file starts with the hex digest of the rest, so that damage is seen


def cached(kind: str, key: str, compute: Callable[[], bytes]) -> bytes:
    """`compute()`, or what it gave before for this key. A damaged or unwritable cache only costs time."""
    path = cache_folder() / kind / key
    with suppress(OSError):
        stored = path.read_bytes()
        if stored[:_SEAL] == digest(key, stored[_SEAL:]).encode():
            return stored[_SEAL:]
    content = compute()
    with suppress(OSError), replacing(path) as temporary:
        temporary.write_bytes(digest(key, content).encode() + content)
    return content
