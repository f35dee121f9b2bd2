"""The name that MemBN's tables give to NOTE."""

from .note import NOTE


class TentNOTE(NOTE):
    """The same as note, which already takes Tent's step."""

    standing = "checked against the authors' code"
