"""Finding out what a copy of a dataset lacks, and which of its files are damaged."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from ttabench import options
from ttabench.data import DomainSet, Images, Scenes
from ttabench.data.copies import Absent, Incomplete, require_copy
from ttabench.data.homes import HOMES
from ttabench.errors import InputError, unknown
from ttabench.registry import DATASETS

_CHUNK = 64  # images per job


@dataclass
class Finding:
    """Of one domain at one severity. With neither images nor faults, it is absent and not needed."""

    name: str
    images: Images | None = None
    faults: list[InputError] = field(default_factory=list)


def open_dataset(name: str, root: Path | None, given: Mapping[str, Any]) -> DomainSet:
    opener = DATASETS.load(name)
    if name.lower() in HOMES:
        require_copy(name.lower(), root)  # so that one which can download itself does not
    return opener(root, **options.resolve(options.declared(opener), given, "data"))


def survey(dataset: DomainSet, domains: Sequence[str], severities: Sequence[int]) -> Iterator[Finding]:
    """Index the chosen domains. Unless chosen, those that a run takes only on request may be absent."""
    known = (*dataset.domains, *dataset.extra_domains)
    if strangers := [name for name in domains if name not in known]:
        raise unknown("domain", strangers[0], known)
    if unheard := [level for level in severities if level not in dataset.severities]:
        raise unknown("severity", unheard[0], map(str, dataset.severities))
    levels: Sequence[int | None] = severities or dataset.severities or [None]
    for domain, severity in product(domains or known, levels):
        finding = Finding(f"{domain}/{severity}" if severity else domain)
        try:
            finding.images = dataset.load(domain, severity)
        except InputError as fault:
            is_needed = (domains or domain in dataset.domains) and (severities or severity == levels[-1])
            finding.faults = [fault] if is_needed or not isinstance(fault, Absent) else []
            finding.images = fault.found if isinstance(fault, Incomplete) else None
        yield finding


def faults(name: str, root: Path, domains: Sequence[str], severities: Sequence[int]) -> list[InputError]:
    """What runs on the copy would be refused for. Unless some are chosen, it must have every domain."""
    try:
        dataset = open_dataset(name, root, {})
    except InputError as fault:
        return [fault]
    domains = domains or (*dataset.domains, *dataset.extra_domains)
    return [fault for finding in survey(dataset, domains, severities) for fault in finding.faults]


def damage(images: Images) -> list[InputError]:
    """Decode every image and mask."""

    readers = [images.read, images.read_mask] if isinstance(images, Scenes) else [images.read]

    def attempt(start: int) -> list[InputError]:
        found = []
        for index, read in product(range(len(images))[start : start + _CHUNK], readers):
            try:
                read(index)
            except InputError as fault:
                found.append(InputError(str(fault)))  # without its traceback, which holds the image
        return found

    with ThreadPoolExecutor() as pool:
        return [fault for found in pool.map(attempt, range(0, len(images), _CHUNK)) for fault in found]
