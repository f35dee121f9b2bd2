"""The built-in settings: each public function here is a `Stream`."""

from collections.abc import Iterator, Sequence

import numpy as np

from ttabench.streams.parts import Domain, Stretch, domain_generator


def continual(domains: Sequence[Domain], seed: int, *, shuffle: bool = True) -> Iterator[Stretch]:
    """One domain after another, with no reset."""
    return _in_turn(domains, seed, shuffle, reset=False)


def single(domains: Sequence[Domain], seed: int, *, shuffle: bool = True) -> Iterator[Stretch]:
    """One domain at a time: the method starts afresh on each."""
    return _in_turn(domains, seed, shuffle, reset=True)


def _in_turn(domains: Sequence[Domain], seed: int, shuffle: bool, reset: bool) -> Iterator[Stretch]:
    # Corruptions share their images. In one shared order, replaying the first domain's answers would score well.
    for number, domain in enumerate(domains):
        order = domain_generator(domain, seed).permutation(len(domain)) if shuffle else np.arange(len(domain))
        yield Stretch(np.full(len(domain), number), order, reset)
