"""What streams are made of."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ttabench.errors import blame
from ttabench.seeding import generator

LabelOrder = Callable[[np.ndarray, np.random.Generator], np.ndarray]  # from a domain's labels to its images' indices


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


@dataclass(frozen=True)
class Visit:
    """One step of a domain order."""

    domain: int
    frozen: bool = False
    round: int = 1


def domain_generator(domain: Domain, seed: int, repeat: int = 0) -> np.random.Generator:
    """Random numbers of this domain's own, the same wherever it stands in a stream, and new ones for each repeat."""
    return generator(seed, domain.name, domain.severity, *[repeat] * bool(repeat))


def assemble(
    domains: Sequence[Domain],
    seed: int,
    visits: Iterable[Visit],
    order: LabelOrder,
    *,
    reset: bool = False,
    same_order: bool = False,
) -> Iterator[Stretch]:
    """A stream from a domain order, a label order and a reset policy: with `reset`, each change of name resets.

    Corruptions share their images, so with `same_order` a method can score well by replaying its first answers.
    """
    repeats: Counter[int] = Counter()
    last = None
    for visit in visits:
        domain = domains[visit.domain]
        random = generator(seed) if same_order else domain_generator(domain, seed, repeats[visit.domain])
        with blame(f"domain {domain.name}"):
            indices = order(domain.labels, random)
        resets = reset and domain.name != last
        yield Stretch(np.full(len(indices), visit.domain), indices, resets, visit.frozen, visit.round)
        repeats[visit.domain] += 1
        last = domain.name
