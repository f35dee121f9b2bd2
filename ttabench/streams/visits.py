"""Domain orders."""

from collections.abc import Iterator, Sequence

from ttabench.errors import InputError
from ttabench.streams.parts import Domain, Visit


def in_turn(domains: Sequence[Domain], rounds: int = 1) -> Iterator[Visit]:
    return (Visit(number, round=round) for round in range(1, rounds + 1) for number in range(len(domains)))


def up_and_down(domains: Sequence[Domain], from_peak: bool = False) -> Iterator[Visit]:
    """Each name at rising, then falling severities. With `from_peak`, the first name only falls."""
    ladders: dict[str, list[tuple[int, int]]] = {}
    for number, domain in enumerate(domains):
        if domain.severity is None:
            raise InputError("it needs a dataset with severities, such as imagenetc or cifar10c.")
        ladders.setdefault(domain.name, []).append((domain.severity, number))
    for position, ladder in enumerate(map(sorted, ladders.values())):
        rising = [] if from_peak and position == 0 else ladder[:-1]
        yield from (Visit(number) for _, number in rising + ladder[::-1])


def then_frozen(domains: Sequence[Domain], adapt_on: int) -> Iterator[Visit]:
    """In turn, but all after the first `adapt_on` are only predicted."""
    if len(domains) < 2:
        raise InputError("it needs two domains or more: some to adapt on, and some to predict.")
    if adapt_on >= len(domains):
        raise InputError(f"setting.adapt_on is {adapt_on}, which leaves none of the {len(domains)} domains unseen.")
    return (Visit(number, frozen=number >= adapt_on) for number in range(len(domains)))
