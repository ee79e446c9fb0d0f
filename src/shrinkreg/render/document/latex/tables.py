"""Tables in LaTeX: where they stand in the text, or as numbered floats for a paper."""

import math
import re
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from shrinkreg.errors import warn
from shrinkreg.mathematics import Mixed, join
from shrinkreg.render.document.latex.escaping import escape, prose
from shrinkreg.render.document.latex.fitting import (
    BOLD,
    GAP,
    Ruler,
    block_starts,
    pages,
    total,
    width_of,
    wrapped,
)
from shrinkreg.render.document.symbols import EXPONENT
from shrinkreg.render.document.table import Table, TextCell, TextColumn, panels, spans

ARTICLE_WIDTH, ARTICLE_HEIGHT = 345, 535  # points; the least of 10, 11 and 12 pt type
CAPTION_EM, CAPTION_LINE = 12, 14.5  # the most of those
MOST_FLOATS = 2  # a table of more is put out at once, so that no figure lands inside it
MOST_UNBROKEN_LINES = 35  # a taller table that does not float may break across pages
BLOCK_SPACE = 0.55  # of a line
# LaTeX gives up after 100 dead cycles, and each float that waits for a place adds some.
MAKE_ROOM = r"\ifnum\deadcycles>50 \clearpage\fi % if too many floats are waiting"


class Size(NamedTuple):
    """Type of a fixed size, in points, so that a table fits whatever the size of the text."""

    points: int
    line: float
    em: float

    @property
    def font(self) -> str:
        return rf"\linespread{{1}}\fontsize{{{self.points}}}{{{self.line}}}\selectfont"

    @property
    def commands(self) -> str:
        return rf"{self.font}\setlength{{\tabcolsep}}{{{GAP / 2}em}}"


LARGER, SMALLER = Size(9, 11, 9.3), Size(8, 9.5, 8.55)


class Panel(NamedTuple):
    """Columns that fit across the page, and the width of each."""

    columns: list[TextColumn]
    widths: list[float]

    @property
    def alignment(self) -> str:
        return f"@{{}}{''.join('r' if c.numeric else 'l' for c in self.columns)}@{{}}"

    def head(self) -> tuple[list[str], float]:
        """Its source, and its height in lines."""
        source, height = [r"\toprule"], 0
        if groups := spans(self.columns):
            heads, rules, start = [], "", 0
            for group, count in groups:
                lines = wrapped(group, total(self.widths[start : start + count]))
                side = "c" if count > 1 else "r"
                edge = "@{}" * (start + count == len(self.columns))
                first = "@{}" * (start == 0)
                text = _stacked(lines, "b", side)
                heads.append(rf"\multicolumn{{{count}}}{{{first}{side}{edge}}}{{{text}}}")
                if group and count > 1:
                    rules += rf"\cmidrule({'l' if edge else 'lr'}){{{start + 1}-{start + count}}}"
                start, height = start + count, max(height, len(lines))
            source.append(rf"{' & '.join(heads)} \\ {rules}")
        labels = [wrapped(c.label, w) for c, w in zip(self.columns, self.widths, strict=True)]
        sides = ["r" if column.numeric else "l" for column in self.columns]
        heads = [_stacked(lines, "b", side) for lines, side in zip(labels, sides, strict=True)]
        return [*source, rf"{' & '.join(heads)} \\", r"\midrule"], height + max(map(len, labels))

    def row(self, i: int, in_full: bool = False) -> tuple[str, float]:
        """Its source and height. `in_full` repeats the labels that it shares with those above."""
        cells = [_filled(c, i) if in_full and c.stub else c.cells[i] for c in self.columns]
        texts, heights = zip(*map(_cell, cells, self.widths), strict=True)
        return rf"{' & '.join(texts)} \\", max(heights)


def _panels(table: Table, size: Size) -> list[Panel]:
    ruler = Ruler((table.width or ARTICLE_WIDTH) / size.em)
    return [Panel(part, ruler.widths(part)) for part in panels(table.columns, ruler.overflows)]


def _fit(parts: list[Panel], table: Table, size: Size) -> bool:
    widest = max(total(panel.widths) for panel in parts)
    return widest * size.em <= (table.width or ARTICLE_WIDTH) + 1e-6


def in_place(table: Table) -> Iterator[str]:
    size = min(LARGER, SMALLER, key=lambda size: len(_panels(table, size)))
    for panel in _panels(table, size):
        head, _ = panel.head()
        rows, heights = zip(*map(panel.row, range(len(table.frame))), strict=True)
        if sum(heights) > MOST_UNBROKEN_LINES:
            rows = tuple(panel.row(i, in_full=True)[0] for i in range(len(rows)))
            opening, head, end = r"\begin{longtable}[l]", [*head, r"\endhead"], r"\end{longtable}"
        else:
            opening, end = r"\smallskip\noindent\begin{tabular}", r"\end{tabular}\par\medskip"
        first = f"{{{size.commands}{opening}{{{panel.alignment}}}"
        yield "\n".join([first, *head, *rows, r"\bottomrule", f"{end}}}"])


def floats(table: Table) -> Iterator[str]:
    """One float for each page. All have the same number, their headings and the notes."""
    notes = table.footnotes("Bold:")[::-1]
    parts = {size: _panels(table, size) for size in (LARGER, SMALLER)}
    if not (fitting := [size for size in parts if _fit(parts[size], table, size)]):
        warn(
            f"The table '{table.label}' is too wide for the page even with one column at a time. "
            "Move a setting to split, or give fewer digits or fewer estimators in focus."
        )
    choices = {size: _sheets(table, parts[size], size) for size in fitting or [SMALLER]}
    size, sheets = min(choices.items(), key=lambda choice: sum(map(len, choice[1])))
    kind = "table*" if (table.width or 0) > ARTICLE_WIDTH else "table"  # across two columns
    for page, tabulars in enumerate(sheets):
        caption = rf"\caption{{{prose(table.title)}}}\label{{{table.label}}}"
        source = [
            MAKE_ROOM,
            rf"\begin{{{kind}}}[!htbp]\centering\sloppy",
            r"\tablename~\thetable{} (continued)" if page else caption,
            rf"\par\smallskip{size.commands}",
            "\\par\\medskip\n".join(tabulars) + r"\par\smallskip",
            rf"{SMALLER.font}\raggedright {' '.join(map(prose, notes))}\par",
            rf"\end{{{kind}}}",
        ]
        yield "\n".join(source)
    if len(sheets) > MOST_FLOATS:
        yield r"\clearpage"


def _sheets(table: Table, parts: list[Panel], size: Size) -> list[list[str]]:
    """The tabulars on each page."""

    def lines(text: str, em: float) -> int:
        return math.ceil(1.15 * em * width_of(text) / (table.width or ARTICLE_WIDTH))

    caption = CAPTION_LINE * (1 + lines(Mixed("Table 10: ", table.title), CAPTION_EM))
    notes = SMALLER.line * (1 + lines(join(" ", table.footnotes("Bold:")), SMALLER.em))
    room = (ARTICLE_HEIGHT - caption - notes) / size.line
    sheets: list[list[str]] = []
    used = 0.0
    for panel in parts:
        for source, height in _tabulars(panel, room):
            if used + height > room or not sheets:
                sheets.append([])
                used = 0
            sheets[-1].append(source)
            used += height + 1
    return sheets


def _tabulars(panel: Panel, room: float) -> Iterator[tuple[str, float]]:
    """The panel in pieces no taller than `room`, each with its height in lines."""
    head, head_height = panel.head()
    count = len(panel.columns[0].cells)
    starts = block_starts(panel.columns)
    # Space goes between the smallest blocks that have several rows.
    spaced = next((set(rows) for rows in starts[::-1] if 2 * len(rows) + 1 < count), set())
    heights = [panel.row(i)[1] + BLOCK_SPACE * (i in spaced) for i in range(count)]
    tallest = max(panel.row(i, in_full=True)[1] for i in [0, *chain(*starts)])
    above = head_height + tallest + 1.5  # with the rules, and any labels that are repeated
    alignment = panel.alignment.replace("@{}", r"@{\extracolsep{\fill}}", 1)
    for rows in pages(heights, starts, max(room - above, 1)):
        source = [rf"\begin{{tabular*}}{{\linewidth}}{{{alignment}}}", *head]
        for i in rows:
            source += [r"\addlinespace"] * (i in spaced and i != rows.start)
            source.append(panel.row(i, in_full=i == rows.start)[0])
        source += [r"\bottomrule", r"\end{tabular*}"]
        yield "\n".join(source), above + sum(heights[i] for i in rows)


def _filled(column: TextColumn, row: int) -> TextCell:
    """A label is left blank where it is the same as the one above."""
    while row and not column.cells[row].text:
        row -= 1
    return column.cells[row]


def _cell(cell: TextCell, width: float) -> tuple[str, float]:
    if cell.numeric:
        lines = [EXPONENT.sub(_power, cell.text).replace("-", "−")]
    else:
        lines = wrapped(cell.text, width / (BOLD if cell.marked else 1))
    text = _stacked(lines, "t", "l")
    if cell.numeric:  # a dagger at the end hangs out, so that the digits still line up
        raised = r"\rlap{$^\dagger$}" if cell.text.endswith("†") else r"$^\dagger$"
        text = text.replace(escape("†"), raised)
    height = len(lines) + 0.5 * isinstance(cell.text, Mixed)  # accents and scripts take room
    return rf"\textbf{{{text}}}" if cell.marked else text, height


def _stacked(lines: list[str], level: str, side: str) -> str:
    text = r"\\".join(map(escape, lines))
    if len(lines) == 1:
        return text
    return rf"\begin{{tabular}}[{level}]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}"


def _power(found: re.Match[str]) -> str:
    return "×10" + found[1].translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))
