"""What streams are made of."""

from dataclasses import dataclass

import numpy as np

from ttabench.seeding import generator


@dataclass(frozen=True)
class Domain:
    """What a stream knows of a domain. It may order by label; a method never sees one."""

    name: str
    severity: int | None
    labels: np.ndarray

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True)
class Stretch:
    """Samples that are batched together, in order: sample i is image `indices[i]` of domain `domains[i]`."""

    domains: np.ndarray
    indices: np.ndarray
    reset: bool = False  # build the method afresh first
    frozen: bool = False  # predict, and learn nothing
    round: int = 1  # of a stream that repeats its domains

    def __len__(self) -> int:
        return len(self.indices)


def domain_generator(domain: Domain, seed: int) -> np.random.Generator:
    """Random numbers of this domain's own, the same wherever it stands in a stream."""
    return generator(seed, domain.name, domain.severity)
