"""Progress and messages, on standard error."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

Item = TypeVar("Item")


def say(message: str) -> None:
    Console(stderr=True).print(message, markup=False, highlight=False, emoji=False, soft_wrap=True)


def bar(animated: bool = True) -> Progress:
    """A bar whose tasks have a `note` field. It shows only in a terminal, and leaves no trace."""
    console = Console(stderr=True)
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        TimeRemainingColumn(),
        TextColumn("left"),
        console=console,
        transient=True,
        disable=not (animated and console.is_terminal),
        speed_estimate_period=600,  # one step of a large model on a CPU can take a minute
    )


def track(items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
    """The items, with a bar in a terminal and a line at each tenth in a log."""
    with bar() as progress:
        task = progress.add_task(description, total=total, note="")
        for done, item in enumerate(items, 1):
            yield item
            progress.advance(task)
            if progress.disable and total >= 10 and done * 10 // total > (done - 1) * 10 // total:
                say(f"{description}: {done * 100 // total}%")
