"""The data of a run, and their order. Runs that differ in method share them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from ttabench.data import DomainSet, Images
from ttabench.data.folders import clean_images
from ttabench.errors import InputError, blame, unknown
from ttabench.seeding import generator
from ttabench.storage import digest
from ttabench.streams import Domain, Stretch
from ttabench.suite.definition import Suite


@dataclass(eq=False)
class Data:
    """The chosen domains of a dataset, at one severity or at all up to it."""

    dataset: DomainSet
    options: dict[str, Any]
    domains: list[Domain]
    images: list[Images]
    graded: bool  # whether it has the lower severities too
    given_source: Images | None
    no_source: str = ""  # what the dataset says of the clean images that it did not find

    @classmethod
    def choose(
        cls, suite: Suite, dataset: DomainSet, chosen: dict[str, Any], severity: int | None, graded: bool
    ) -> "Data":
        if severity is not None and severity not in dataset.severities:
            raise unknown(f"{suite.dataset} severity", severity, map(str, dataset.severities))
        severity = severity or next(reversed(dataset.severities), None)
        known = (*dataset.domains, *dataset.extra_domains)
        spelling = {name.lower(): name for name in known} | {name: name for name in known}
        names = [spelling.get(name) or spelling.get(name.lower(), name) for name in suite.domains or dataset.domains]
        for name in names:
            if name not in known:
                raise unknown("domain", name, known)
        if graded and not dataset.severities:
            raise InputError(f"The setting goes through the severities, and {suite.dataset} has none.")
        levels = [level for level in dataset.severities if level <= (severity or 0)] if graded else [severity]
        places = list(product(names, levels))
        images = [dataset.load(name, level) for name, level in places]
        for (name, _), each in zip(places, images, strict=True):
            if suite.samples and suite.samples > len(each):
                raise InputError(
                    f"--samples is {suite.samples:,}, but the domain {name} has only {len(each):,} images."
                )
        images = [each.sample(suite.samples) if suite.samples else each for each in images]
        domains = [Domain(*place, each.labels) for place, each in zip(places, images, strict=True)]
        if suite.source and dataset.segmented:
            raise InputError("--source holds one class per image. Segmentation takes its source data from --data-root.")
        source = clean_images(suite.source, dataset.classes)[0] if suite.source else dataset.source
        return cls(dataset, chosen, domains, images, graded, source)

    @cached_property
    def source(self) -> Images | None:
        """Clean images. Those beside the dataset are looked for only if they are needed."""
        source = self.given_source
        if source is None and self.dataset.find_source:
            try:
                source = self.dataset.find_source()
            except InputError as error:
                self.no_source = str(error)
        # Methods take the first so many, which in a sorted set are of only a few classes.
        return source.take(generator("source").permutation(len(source))) if source else None

    @cached_property
    def shapes(self) -> set[tuple[int, ...]]:
        if self.dataset.segmented:
            return {each.read(0).shape[:2] for each in self.images}
        side = self.dataset.side
        return {(side, side)} if side else {shape for each in self.images for shape in each.shapes()}

    @cached_property
    def fingerprint(self) -> str:
        return digest(
            [(d.name, d.severity, each.fingerprint()) for d, each in zip(self.domains, self.images, strict=True)]
        )


@dataclass(eq=False)
class Order:
    """A setting's stream over some data, for one seed."""

    name: str
    stream: Any
    options: dict[str, Any]
    data: Data
    seed: int

    def __post_init__(self) -> None:
        self.samples, self.rows, self.digest = 0, 0, ""
        sizes = np.array([len(domain) for domain in self.data.domains])
        with blame(f"The setting {self.name}"):
            for stretch in self.stretches():
                if not len(stretch) or (stretch.indices >= sizes[stretch.domains]).any():
                    raise InputError("it gave a stretch that is empty, or has a sample that does not exist.")
                rules = stretch.reset, stretch.frozen, stretch.round
                self.samples += len(stretch)
                self.rows += len(np.unique(stretch.domains))
                self.digest = digest(self.digest, stretch.domains.tobytes(), stretch.indices.tobytes(), rules)

    def stretches(self) -> Iterable[Stretch]:
        return self.stream(self.data.domains, self.seed, **self.options)
