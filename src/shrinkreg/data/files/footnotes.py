"""Remarks, sources and other text below a table."""

import re

from shrinkreg.data.files.cells import Cells
from shrinkreg.data.files.numbers import parse_number

FOOT_ROWS = 60  # rows at the end of a table in which footnotes are looked for

_WORDS = re.compile(r"[^\W\d]|```|\x1a")  # or a closing code fence, or DOS's end of file
_FOOTNOTE = re.compile(r"(data )?(sources?|notes?|quelle|fuente) ?\d*:|[*#†‡]+ |©", re.IGNORECASE)


def footnotes(cells: Cells) -> list[int]:
    """The positions of the rows at the end of the last block that are not data."""
    end = len(cells)
    while end > max(len(cells) - FOOT_ROWS, 1) and _is_footnote(cells, end - 1):
        end -= 1
    return list(range(end, len(cells)))


def _is_footnote(cells: Cells, position: int) -> bool:
    row = cells.row(position)
    filled = [j for j, cell in enumerate(row) if cell]
    if len(row) == 1 or not filled:
        return False
    first = row[filled[0]]
    if len(filled) == 1:  # a level that other rows have is a row whose other values are missing
        is_level = cells.columns[filled[0]].index(first).as_py() not in (-1, position)
        return bool(_WORDS.search(first)) and not (parse_number(first) or is_level)
    # A remark that holds the separator spills into other cells, but is no row of numbers.
    numeric = [cell for above, cell in zip(cells.row(0), row, strict=True) if parse_number(above)]
    spills = cells.lengths[position] != len(row) or not any(map(parse_number, numeric))
    return bool(_FOOTNOTE.match(first)) and spills
