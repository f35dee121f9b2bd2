"""A table as terminal text, Markdown, LaTeX or CSV. Names that users chose stay text in each."""

import csv
import io
import re
import textwrap
from collections.abc import Callable, Iterator
from itertools import groupby, zip_longest
from typing import Any

from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.style import Style
from tabulate import tabulate

from ttabench.report.model import Cell, Row, Table
from ttabench.sheets import as_text

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # after \\ they would be its arguments
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "±": r"$\pm$",
    "†": r"$\dagger$",
    "×": r"$\times$",
}
_REMARKS = {"markdown": "", "latex": "% ", "csv": "# "}  # how a table of nothing but its caption begins


def show(tables: list[Table], format: str) -> None:
    """Print the tables on standard output."""
    for number, table in enumerate(tables):
        if number:
            print()
        if not table.rows and format != "table":
            print(_REMARKS[format] + _plain(" ".join([table.caption, *table.notes])))
        elif format == "table":
            _terminal(table, Console())
        else:
            print({"markdown": _markdown, "latex": _latex, "csv": _csv}[format](table))


def _plain(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def _head(table: Table, escape: Callable[[str], str]) -> list[str]:
    return [escape(name) for name in ("Method", *table.headings)]


def _sections(table: Table) -> Iterator[tuple[str, list[Row]]]:
    return ((section, list(rows)) for section, rows in groupby(table.rows, lambda row: row.section))


def _terminal(table: Table, console: Console) -> None:
    """Padded here, as rich's tables take a minute over ten thousand rows."""
    head = _head(table, _plain)
    body = {id(row): [_plain(row.title), *map(str, row.cells)] for row in table.rows}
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
        for section, rows in _sections(table):
            output += [_styled(line, "underline", console) for line in _wrapped(section, console)]
            for row in rows:
                usual = "" if row.kind == "measured" else "dim"
                output += lines(body[id(row)], block, [usual, *("bold" if c.best else usual for c in row.cells)])
    notes = [line for note in table.notes for line in _wrapped(note, console)]
    print(*output, *[""] * bool(notes), *notes, sep="\n")


def _styled(text: str, style: str, console: Console) -> str:
    return Style.parse(style).render(text) if style and console.color_system else text


def _wrapped(text: str, console: Console) -> list[str]:
    return textwrap.wrap(_plain(text), console.width, break_on_hyphens=False)


def _blocks(widths: list[int], room: int) -> Iterator[range]:
    """The columns after the first, cut into as few even blocks as fit beside it, to be stacked."""
    columns = len(widths) - 1
    for size in (-(-columns // count) for count in range(1, columns + 1)):
        blocks = [range(max(1, end - size), end) for end in range(columns + 1, 1, -size)]
        if size == 1 or all(widths[0] + sum(widths[i] + 1 for i in block) <= room for block in blocks):
            return reversed(blocks)
    return iter([])


def _markdown(table: Table) -> str:
    def escape(text: str) -> str:
        # An underscore inside a word is no emphasis, and a name reads better without the backslash.
        return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|^[-+]", r"\\\g<0>", _plain(text))

    body = []
    for section, rows in _sections(table):
        body += [[f"***{escape(section)}***", *[""] * len(table.columns)]] * bool(section)
        body += [
            [escape(row.title), *(f"**{cell}**" if cell.best else str(cell) for cell in row.cells)] for row in rows
        ]
    sides = ["left"] + ["right"] * len(table.columns)
    grid = tabulate(body, _head(table, escape), "pipe", disable_numparse=True, colalign=sides)
    return "\n\n".join([escape(table.caption), grid, *map(escape, table.notes)])


def _latex(table: Table) -> str:
    codes = str.maketrans(_LATEX)

    def escape(text: str) -> str:
        return _plain(text).translate(codes)

    def number(cell: Cell) -> str:
        text = re.sub(r"-(?=\d)", "$-$", escape(str(cell)))
        return rf"\textbf{{{text}}}" if cell.best else text

    body = []
    for section, rows in _sections(table):
        body.append(r"\midrule")
        body += [rf"\multicolumn{{{len(table.columns) + 1}}}{{l}}{{\textit{{{escape(section)}}}}} \\"] * bool(section)
        body += [" & ".join([escape(row.title), *map(number, row.cells)]) + r" \\" for row in rows]
    notes = rf"\par\smallskip\parbox{{\linewidth}}{{\scriptsize {escape(' '.join(table.notes))}}}"
    return "\n".join(
        [
            r"% needs \usepackage{booktabs,adjustbox}",
            r"\begin{table*}",
            r"\centering",
            rf"\caption{{{escape(table.caption)}}}",
            r"\begin{adjustbox}{max width=\linewidth, max totalheight=0.7\textheight}",
            rf"\begin{{tabular}}{{l{'r' * len(table.columns)}}}",
            *[r"\toprule", " & ".join(_head(table, escape)) + r" \\", *body, r"\bottomrule"],
            r"\end{tabular}",
            r"\end{adjustbox}",
            *[notes] * bool(table.notes),
            r"\end{table*}",
        ]
    )


def _csv(table: Table) -> str:
    """Numbers stay numbers, so a deviation or an interval has columns of its own. Each row carries the caption."""
    remarks = as_text(" ".join([table.caption, *table.notes]))
    columns = [[row.cells[i] for row in table.rows] for i in range(len(table.columns))]
    fields: list[tuple[str, list[Any]]] = [("method", [as_text(row.label) for row in table.rows])]
    for name, cells in zip(table.columns, columns, strict=True):
        fields.append((name, [cell.mark if cell.value is None else round(cell.value, 4) for cell in cells]))
        if any(cell.spread is not None for cell in cells):
            fields.append((f"{name} sd", [cell.spread and round(cell.spread, 4) for cell in cells]))
        for end, word in enumerate(("low", "high")) if any(cell.interval for cell in cells) else ():
            fields.append((f"{name} {word}", [cell.interval and round(cell.interval[end], 4) for cell in cells]))
        if any(cell.flag for cell in cells):
            fields.append((f"{name} mark", [cell.flag for cell in cells]))
    if any(row.section for row in table.rows):
        fields.append(("section", [as_text(row.section) for row in table.rows]))
    if any(row.kind != "measured" for row in table.rows):
        fields.append(("kind", [row.kind for row in table.rows]))
    fields += [("marks", [row.marks for row in table.rows]), ("caption", [remarks] * len(table.rows))]
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerows(zip(*([as_text(name), *values] for name, values in fields), strict=True))
    return text.getvalue().rstrip("\n")
