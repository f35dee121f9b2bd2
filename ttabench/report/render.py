"""A table as Markdown, LaTeX or CSV. Names that users chose stay text in each."""

import csv
import io
import re
from typing import Any

from rich.console import Console
from tabulate import tabulate

from ttabench.report.model import Cell, Table, printable
from ttabench.report.terminal import print_table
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
            print(_REMARKS[format] + printable(" ".join([table.caption, *table.notes])))
        elif format == "table":
            print_table(table, Console())
        else:
            print({"markdown": _markdown, "latex": _latex, "csv": _csv}[format](table))


def _markdown(table: Table) -> str:
    def escape(text: str) -> str:
        # An underscore inside a word is no emphasis, and a name reads better without the backslash.
        return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])|^[-+]", r"\\\g<0>", printable(text))

    body = []
    for section, rows in table.sections:
        body += [[f"***{escape(section)}***", *[""] * len(table.columns)]] * bool(section)
        body += [
            [escape(row.title), *(f"**{cell}**" if cell.best else str(cell) for cell in row.cells)] for row in rows
        ]
    sides = ["left"] + ["right"] * len(table.columns)
    grid = tabulate(body, list(map(escape, table.headings)), "pipe", disable_numparse=True, colalign=sides)
    return "\n\n".join([escape(table.caption), grid, *map(escape, table.notes)])


def _latex(table: Table) -> str:
    codes = str.maketrans(_LATEX)

    def escape(text: str) -> str:
        return printable(text).translate(codes)

    def number(cell: Cell) -> str:
        text = re.sub(r"-(?=\d)", "$-$", escape(str(cell)))
        return rf"\textbf{{{text}}}" if cell.best else text

    body = []
    for section, rows in table.sections:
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
            *[r"\toprule", " & ".join(map(escape, table.headings)) + r" \\", *body, r"\bottomrule"],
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
