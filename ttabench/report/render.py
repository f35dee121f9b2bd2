"""A table as terminal text, Markdown, LaTeX or CSV. Names that users chose stay text in each."""

import csv
import io
import re
from collections.abc import Callable, Iterator

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text
from tabulate import tabulate

from ttabench.report.table import Table
from ttabench.sheets import as_text

# As the papers abbreviate them.
_SHORT = {
    "gaussian_noise": "Gauss",
    "shot_noise": "Shot",
    "impulse_noise": "Impul",
    "defocus_blur": "Defoc",
    "glass_blur": "Glass",
    "motion_blur": "Motion",
    "zoom_blur": "Zoom",
    "snow": "Snow",
    "frost": "Frost",
    "fog": "Fog",
    "brightness": "Bright",
    "contrast": "Contr",
    "elastic_transform": "Elastic",
    "pixelate": "Pixel",
    "jpeg_compression": "JPEG",
}
_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # after \\ they would be its arguments
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}


def show(tables: list[Table], format: str) -> None:
    """Print the tables on standard output."""
    for number, table in enumerate(tables):
        if number:
            print()
        if format == "table":
            _terminal(table, Console(markup=False, emoji=False, highlight=False))
        else:
            print({"markdown": _markdown, "latex": _latex, "csv": _csv}[format](table))


def _plain(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def _lines(table: Table, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    head = ["Method", *(_SHORT.get(name) or escape(name) for name in table.columns)]
    return [head] + [
        [escape(row.title), *(bold % cell if cell.best else str(cell) for cell in row.cells)] for row in table.rows
    ]


def _terminal(table: Table, console: Console) -> None:
    head, *body = _lines(table, _plain, "%s")
    widths = [min(max(map(cell_len, column)), console.width // 3) for column in zip(head, *body, strict=True)]
    console.print(_plain(table.caption))
    for block in _blocks(widths, console.width):
        grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, padding=0, header_style="none")
        grid.add_column(Text(head[0]), width=widths[0], overflow="fold")
        for column in block:
            grid.add_column(Text(head[column]), width=widths[column], justify="right", overflow="fold")
        for row, texts in zip(table.rows, body, strict=True):
            grid.add_row(Text(texts[0]), *(Text(texts[i], "bold" if row.cells[i - 1].best else "") for i in block))
        console.print()
        console.print(grid)
    if table.notes:
        console.print("", *map(_plain, table.notes), sep="\n")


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

    head, *body = _lines(table, escape, "**%s**")
    grid = tabulate(body, head, "pipe", disable_numparse=True, colalign=["left"] + ["right"] * len(table.columns))
    return "\n\n".join([escape(table.caption), grid, *map(escape, table.notes)])


def _latex(table: Table) -> str:
    def escape(text: str) -> str:
        return _plain(text).translate(str.maketrans(_LATEX))

    head, *body = (" & ".join(line) + r" \\" for line in _lines(table, escape, r"\textbf{%s}"))
    return "\n".join(
        [
            r"% needs \usepackage{booktabs,adjustbox}",
            r"\begin{table*}",
            r"\centering",
            rf"\caption{{{escape(' '.join([table.caption, *table.notes]))}}}",
            r"\begin{adjustbox}{max width=\linewidth}",
            rf"\begin{{tabular}}{{l{'r' * len(table.columns)}}}",
            *[r"\toprule", head, r"\midrule", *body, r"\bottomrule"],
            r"\end{tabular}",
            r"\end{adjustbox}",
            r"\end{table*}",
        ]
    )


def _csv(table: Table) -> str:
    remarks = as_text(" ".join([table.caption, *table.notes]))
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(["method", *map(as_text, table.columns), "marks", "caption"])
    for row in table.rows:
        cells = [cell.mark if cell.value is None else round(cell.value, 4) for cell in row.cells]
        writer.writerow([as_text(row.label), *cells, row.marks, remarks])
    return text.getvalue().rstrip("\n")
