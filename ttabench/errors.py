"""The errors that users are meant to read, and the wording they share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Something the user gave is wrong. The command line prints the message alone and exits with 2."""


class Unsupported(InputError):
    """The model cannot carry the method."""


class RunsFailed(RuntimeError):
    """Some runs of a sweep raised an error. The others have finished and are stored."""


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that does not exist, with the nearest one that does."""
    names = list(known)
    nearest = get_close_matches(str(name), names, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    choices = f"Choose from: {some(names, 40)}." if names else "There are none."
    return InputError(f"Unknown {kind} {name!r}.{hint} {choices}")


def some(items: Iterable[object], limit: int = 5) -> str:
    """The first few items, and a count of the rest."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + rest


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


@contextmanager
def blame(culprit: str) -> Iterator[None]:
    """Turn whatever goes wrong inside into an InputError that starts with `culprit`."""
    try:
        yield
    except Unsupported as error:
        raise Unsupported(f"{culprit}: {error}") from error
    except (Exception, SystemExit) as error:
        raise InputError(f"{culprit}: {describe(error)}") from error
