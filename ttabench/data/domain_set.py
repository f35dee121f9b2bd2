from collections.abc import Callable
from dataclasses import dataclass

from ttabench.data.classes import Classes
from ttabench.data.images import Images


@dataclass(frozen=True, kw_only=True)
class DomainSet:
    """A dataset, as the harness sees it."""

    domains: tuple[str, ...]  # in the default stream's order
    load: Callable[[str, int | None], Images]  # by domain and severity; raises InputError if any is missing
    classes: Classes
    origin: str = "official"  # or "generated", or "user"
    extra_domains: tuple[str, ...] = ()  # run only when asked for
    severities: tuple[int, ...] = ()  # the last is the default
    side: int | None = None  # of the stored images, if they share one
    tags: tuple[str, ...] = ()  # the words by which presets name this kind of data
    source: Images | None = None  # clean images that come with it
    source_margin: float = 1.0  # clean images are resized to this multiple of the side, then cropped
