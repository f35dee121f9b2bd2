"""The built-in settings: each public function here is a `Stream`."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, Literal

import numpy as np

from ttabench.errors import InputError
from ttabench.options import Count, Must, at_least, between
from ttabench.seeding import generator
from ttabench.streams import samplers
from ttabench.streams.parts import Domain, LabelOrder, Stretch, assemble
from ttabench.streams.samplers import CONCENTRATION
from ttabench.streams.visits import in_turn, then_frozen, up_and_down

Shuffle = bool | Literal["once"]  # "once": one order for all domains, as most papers have it
Redraw = Literal[True, "once"]  # an order by label is always drawn
Correlated = Literal["note", "rotta", "delta", "sorted"]
Sampler = Literal["iid", Correlated]
Concentration = Annotated[float, Must("from 1e-6 to 1e6", lambda value: 1e-6 <= value <= 1e6)]
Ratio = Annotated[float, at_least(1)]
Rounds = Annotated[int, between(1, 1000)]
Turn = Annotated[int, between(1, 10_000)]


def continual(domains: Sequence[Domain], seed: int, *, shuffle: Shuffle = True) -> Iterator[Stretch]:
    """One domain after another, with no reset."""
    return assemble(domains, seed, in_turn(domains), _order(shuffle), same_order=shuffle == "once")


def single(domains: Sequence[Domain], seed: int, *, shuffle: Shuffle = True) -> Iterator[Stretch]:
    """One domain at a time: the method starts afresh on each."""
    return assemble(domains, seed, in_turn(domains), _order(shuffle), reset=True, same_order=shuffle == "once")


def correlated(
    domains: Sequence[Domain],
    seed: int,
    *,
    sampler: Correlated = "rotta",
    concentration: Concentration = CONCENTRATION,
    shuffle: Redraw = True,
) -> Iterator[Stretch]:
    """As single, but images of one class come together."""
    order = _order(shuffle, sampler, concentration)
    return assemble(domains, seed, in_turn(domains), order, reset=True, same_order=shuffle == "once")


def correlated_continual(
    domains: Sequence[Domain],
    seed: int,
    *,
    sampler: Correlated = "rotta",
    concentration: Concentration = CONCENTRATION,
    shuffle: Redraw = True,
) -> Iterator[Stretch]:
    """As continual, but images of one class come together."""
    order = _order(shuffle, sampler, concentration)
    return assemble(domains, seed, in_turn(domains), order, same_order=shuffle == "once")


def gradual(
    domains: Sequence[Domain],
    seed: int,
    *,
    from_peak: bool = False,
    sampler: Sampler = "iid",
    concentration: Concentration = CONCENTRATION,
    shuffle: Shuffle = True,
) -> Iterator[Stretch]:
    """Each corruption at severities 1 to 5 and back to 1, with no reset."""
    order = _order(shuffle, sampler, concentration)
    return assemble(domains, seed, up_and_down(domains, from_peak), order, same_order=shuffle == "once")


gradual.every_severity = True  # type: ignore[attr-defined]


def recurring(
    domains: Sequence[Domain],
    seed: int,
    *,
    rounds: Rounds = 20,
    sampler: Sampler = "iid",
    concentration: Concentration = CONCENTRATION,
    shuffle: Shuffle = True,
) -> Iterator[Stretch]:
    """All domains in turn, for many rounds, with no reset."""
    order = _order(shuffle, sampler, concentration)
    return assemble(domains, seed, in_turn(domains, rounds), order, same_order=shuffle == "once")


def unseen(
    domains: Sequence[Domain], seed: int, *, adapt_on: Count | None = None, shuffle: Shuffle = True
) -> Iterator[Stretch]:
    """Adapt on the first two thirds of the domains, then predict the rest frozen."""
    visits = then_frozen(domains, adapt_on or 2 * len(domains) // 3)
    return assemble(domains, seed, visits, _order(shuffle), same_order=shuffle == "once")


def label_shift(
    domains: Sequence[Domain],
    seed: int,
    *,
    ratio: Ratio = 500_000.0,
    turn: Turn | None = None,
    reset: bool = True,
    shuffle: Redraw = True,
) -> Iterator[Stretch]:
    """As single, but the classes take turns to dominate, as in the SAR paper."""
    order = partial(samplers.imbalanced, ratio=ratio, turn=turn)
    return assemble(domains, seed, in_turn(domains), order, reset=reset, same_order=shuffle == "once")


def mixed(
    domains: Sequence[Domain], seed: int, *, sampler: Sampler = "iid", concentration: Concentration = CONCENTRATION
) -> Iterator[Stretch]:
    """All domains shuffled together, with no reset. Each is still scored on its own."""
    random = generator(seed, "mixed")
    numbers = np.arange(len(domains)).repeat([len(domain) for domain in domains])
    indices = np.concatenate([np.arange(len(domain)) for domain in domains])
    labels = np.concatenate([domain.labels for domain in domains])
    mixing = random.permutation(len(labels))  # some samplers keep a class's images in the order that they get
    order = mixing[_order(True, sampler, concentration)(labels[mixing], random)]
    yield Stretch(numbers[order], indices[order])


def _order(shuffle: Shuffle, sampler: Sampler = "iid", concentration: float = CONCENTRATION) -> LabelOrder:
    if not shuffle and sampler != "iid":
        raise InputError(f"setting.shuffle=false keeps the stored order, which setting.sampler={sampler} would change.")
    if dirichlet := {"note": samplers.note, "rotta": samplers.rotta, "delta": samplers.delta}.get(sampler):
        return partial(dirichlet, concentration=concentration)
    if concentration != CONCENTRATION:
        raise InputError(f"the {sampler} sampler has no concentration. Set setting.sampler to note, rotta or delta.")
    return samplers.by_class if sampler == "sorted" else samplers.iid if shuffle else samplers.stored
