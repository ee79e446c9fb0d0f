"""Documents for a terminal."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from rich.cells import cell_len

from shrinkreg.notation import spelt
from shrinkreg.render.document.blocks import Block, Code, Facts, Heading, Notes
from shrinkreg.render.document.symbols import EXPONENT, printable
from shrinkreg.render.document.table import Table, TextCell, TextColumn, panels, spans

BOLD, DIM, YELLOW = "1", "2", "33"
GAP = 2
LEAST_WIDTH = 12  # no column of words is wrapped to less than this
WHOLE: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}


@dataclass(frozen=True)
class Page:
    """Writes blocks for a terminal of this width and these abilities."""

    width: int = 80
    colour: bool = False
    encoding: str = "utf-8"

    def write(self, blocks: Sequence[Block]) -> str:
        parts = ("\n".join(line.rstrip() for line in self._lines(block)) for block in blocks)
        return "\n\n".join(parts) + "\n" if blocks else ""

    def _lines(self, block: Block) -> Iterator[str]:
        match block:
            case Heading():
                yield from self._wrap(block.text, BOLD)
            case Table():
                yield from self._table(block)
            case Facts():
                yield from self._facts(block)
            case Notes():
                yield from self._wrap(block.title, BOLD)
                for sentence, warning in block.entries():
                    style, bullet = (YELLOW, "! ") if warning else ("", self._plain("• "))
                    yield from self._wrap(sentence, style, bullet)
            case Code():
                yield from (f"  {self._plain(line)}" for line in block.text.splitlines())
            case _:
                yield from self._wrap(block)

    def _plain(self, text: str) -> str:
        return spelt(printable(text), self.encoding)

    def _plain_column(self, column: TextColumn) -> TextColumn:
        cells = [
            c if c.text.isascii() else c._replace(text=self._plain(c.text)) for c in column.cells
        ]
        group, label = self._plain(column.group), self._plain(column.label)
        return column._replace(group=group, label=label, cells=cells)

    def _styled(self, text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self.colour and style else text

    def _wrap(self, text: str, style: str = "", bullet: str = "") -> list[str]:
        lines = textwrap.wrap(
            self._plain(text),
            self.width,
            initial_indent=bullet,
            subsequent_indent=" " * len(bullet),
            **WHOLE,
        )
        return [self._styled(line, style) for line in lines]

    def _facts(self, facts: Facts) -> Iterator[str]:
        line, used = "", 0
        for label, value in (map(self._plain, entry) for entry in facts.entries()):
            size = _length(f"{label} {value}")
            if used and used + size > self.width:
                yield line
                line, used = "", 0
            line, used = f"{line}{self._styled(label, DIM)} {value}    ", used + size + 4
        yield line

    def _table(self, table: Table) -> Iterator[str]:
        yield from self._wrap(table.title, BOLD)
        sign = self._plain(table.sign)
        plain = list(map(self._plain_column, table.columns))
        columns = [_aligned(column, sign, on_point=True) for column in plain]
        parts = [columns]
        if _total(_widths(columns)) > self.width:
            narrower = [_aligned(column, sign, on_point=False) for column in plain]
            parts = panels(narrower, self._overflows)
        for count, panel in enumerate(parts):
            if count:
                yield ""
            yield from self._panel(panel)
        for footnote in table.footnotes(sign):
            yield from self._wrap(footnote)

    def _overflows(self, columns: list[TextColumn]) -> bool:
        return _total(self._fitted(columns)) > self.width

    def _fitted(self, columns: list[TextColumn]) -> list[int]:
        """The widths, once the columns of words have been wrapped as far as is needed."""
        widths = _widths(columns)
        least = [
            width if column.numeric else _narrowest(column)
            for column, width in zip(columns, widths, strict=True)
        ]
        if not columns[0].numeric:
            least[0] = min(least[0], self.width // 4)
        while _total(widths) > self.width:
            slack = [width - floor for width, floor in zip(widths, least, strict=True)]
            if max(slack) <= 0:
                break
            widths[slack.index(max(slack))] -= 1
        return _under_groups(columns, widths)

    def _panel(self, columns: list[TextColumn]) -> Iterator[str]:
        widths = self._fitted(columns)
        rule = self._styled(self._plain("─") * _total(widths), DIM)
        if groups := spans(columns):
            rest, line = iter(widths), []
            for group, count in groups:
                room = _total([next(rest) for _ in range(count)])
                fill = self._plain("─") if len(group) + 4 <= room else " "
                title = f" {group} " if count > 1 and len(group) + 2 <= room else group
                line.append(title.center(room, fill) if group and count > 1 else title.rjust(room))
            yield (" " * GAP).join(line)
        heads = [TextCell(column.label) for column in columns]
        right = [column.numeric for column in columns]
        yield from self._row(heads, right, widths)
        yield rule
        for cells in zip(*(column.cells for column in columns), strict=True):
            yield from self._row(cells, right, widths)
        yield rule

    def _row(
        self, cells: Sequence[TextCell], right: list[bool], widths: list[int]
    ) -> Iterator[str]:
        folded = [
            [cell.text] if _length(cell.text) <= width else textwrap.wrap(cell.text, width, **WHOLE)
            for cell, width in zip(cells, widths, strict=True)
        ]
        if any(_length(piece) > widths[0] for piece in folded[0]):
            # A name that is too long for its column gets a line of its own, above its figures.
            yield from textwrap.wrap(cells[0].text, self.width, **WHOLE)
            folded[0] = [""]
        for pieces in zip_longest(*folded, fillvalue=""):
            line = []
            for piece, cell, flush, width in zip(pieces, cells, right, widths, strict=True):
                space = " " * (width - _length(piece))
                piece = self._styled(piece, BOLD if cell.marked else "")
                line.append(space + piece if flush else piece + space)
            yield (" " * GAP).join(line)


def _aligned(column: TextColumn, sign: str, on_point: bool) -> TextColumn:
    """With its marks, and padded on the right so that the marks or decimal points line up."""
    texts = [cell.text + sign if cell.marked else cell.text for cell in column.cells]
    if column.numeric:
        on_point = on_point and not EXPONENT.search(" ".join(texts))
        tails = [_tail(cell, on_point) for cell in column.cells]
        longest = max(tails)
        texts = [text + " " * (longest - tail) for text, tail in zip(texts, tails, strict=True)]
    cells = [TextCell(text, *cell[1:]) for cell, text in zip(column.cells, texts, strict=True)]
    return column._replace(cells=cells)


def _tail(cell: TextCell, on_point: bool) -> int:
    """The characters to the right of the place where a column's numbers line up."""
    decimals = len(cell.text.lstrip("0123456789,-<>–∞")) if on_point else 0
    return decimals + 1 if cell.marked else decimals


def _widths(columns: list[TextColumn]) -> list[int]:
    widths = [max(map(_length, [c.label, *(cell.text for cell in c.cells)])) for c in columns]
    return _under_groups(columns, widths)


def _under_groups(columns: list[TextColumn], widths: list[int]) -> list[int]:
    """Widened where a group's heading is longer than its columns."""
    start = 0
    for group, count in spans(columns):
        widths[start] += max(0, _length(group) - _total(widths[start : start + count]))
        start += count
    return widths


def _narrowest(column: TextColumn) -> int:
    words = " ".join([column.label, *(cell.text for cell in column.cells)]).split()
    return max([LEAST_WIDTH, *map(_length, words)])


def _length(text: str) -> int:
    """The columns that text takes on a terminal, where some letters take two."""
    return len(text) if text.isascii() else cell_len(text)


def _total(widths: Sequence[int]) -> int:
    return sum(widths) + GAP * (len(widths) - 1)
