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
    origin: str = "official"  # or "generated", "partial" or "user"
    extra_domains: tuple[str, ...] = ()  # run only when asked for
    severities: tuple[int, ...] = ()  # the last is the default
    side: int | None = None  # of the stored images, if they share one
    margin: float = 1.0  # images are resized to this multiple of the model's side, then cropped
    squash: bool = False  # they are resized to a square, whatever their shape
    segmented: bool = False  # `load` gives Scenes, and a model gives logits for each pixel
    tags: tuple[str, ...] = ()  # the words by which presets name this kind of data
    source: Images | None = None  # clean images that come with it
    find_source: Callable[[], Images] | None = None  # clean images nearby; raises InputError if they are not there
    source_margin: float = 1.0  # clean images are resized to this multiple of the side, then cropped
