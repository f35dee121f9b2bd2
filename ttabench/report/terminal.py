"""A table as text that fits the terminal."""

import textwrap
from collections.abc import Iterator
from itertools import zip_longest

from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.style import Style

from ttabench.report.model import Table, printable


def print_table(table: Table, console: Console) -> None:
    """Padded here, as rich's tables take a minute over ten thousand rows."""
    head = list(map(printable, table.headings))
    body = {id(row): [printable(row.title), *map(str, row.cells)] for row in table.rows}
    widths = [max(map(cell_len, column)) for column in zip(head, *body.values(), strict=True)]
    widths = [min(width, max(2, (console.width - 1) // 2)) for width in widths]

    def lines(texts: list[str], block: range, styles: list[str]) -> Iterator[str]:
        columns = [0, *block]
        folded = [chop_cells(texts[i], widths[i]) if cell_len(texts[i]) > widths[i] else [texts[i]] for i in columns]
        for parts in zip_longest(*folded, fillvalue=""):
            padded = []
            for i, part in zip(columns, parts, strict=True):
                gap, styled = " " * (widths[i] - cell_len(part)), _styled(part, styles[i], console)
                padded.append(gap + styled if i else styled + gap)
            yield " ".join(padded).rstrip()

    output = _wrapped(table.caption, console)
    for block in _blocks(widths, console.width) if table.rows else ():
        output += ["", *lines(head, block, [""] * len(head)), "─" * (widths[0] + sum(widths[i] + 1 for i in block))]
        for section, rows in table.sections:
            output += [_styled(line, "underline", console) for line in _wrapped(section, console)]
            for row in rows:
                usual = "" if row.kind == "measured" else "dim"
                output += lines(body[id(row)], block, [usual, *("bold" if c.best else usual for c in row.cells)])
    notes = [line for note in table.notes for line in _wrapped(note, console)]
    print(*output, *[""] * bool(notes), *notes, sep="\n")


def _styled(text: str, style: str, console: Console) -> str:
    return Style.parse(style).render(text) if style and console.color_system else text


def _wrapped(text: str, console: Console) -> list[str]:
    return textwrap.wrap(printable(text), console.width, break_on_hyphens=False)


def _blocks(widths: list[int], room: int) -> Iterator[range]:
    """The columns after the first, cut into as few even blocks as fit beside it, to be stacked."""
    columns = len(widths) - 1
    for size in (-(-columns // count) for count in range(1, columns + 1)):
        blocks = [range(max(1, end - size), end) for end in range(columns + 1, 1, -size)]
        if size == 1 or all(widths[0] + sum(widths[i] + 1 for i in block) <= room for block in blocks):
            return reversed(blocks)
    return iter([])
