"""Where a table starts and ends among the text around it, and what its columns are called."""

import re
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, repeat

from shrinkreg.data import limits
from shrinkreg.data.files.cells import MISSING, Cells, is_gap, quoted
from shrinkreg.data.files.names import clean_name
from shrinkreg.data.files.numbers import decimal_mark, parse_number
from shrinkreg.data.files.options import ReadOptions, option
from shrinkreg.errors import DataError, LimitError, listing
from shrinkreg.notice import Notice, note

HEAD_ROWS = 100  # rows in which the header is looked for
FOOT_ROWS = 60  # rows at the end of a table in which footnotes are looked for
_EDGE_COLUMNS = 50  # of a wide table, this many columns at each end are looked at

_WORDS = re.compile(r"[^\W\d]|```|\x1a")  # or a closing code fence, or DOS's end of file
_FOOTNOTE = re.compile(r"(data )?(sources?|notes?|quelle|fuente) ?\d*:|[*#†‡]+ |©", re.IGNORECASE)
_UNIT = re.compile(
    r"[(\[].*[)\]]|[-%$€£]|°.|[mckµn]?[mgls](/\w+|[23²³])?|kg|mL|units?|years?|days?|USD|EUR|ppm"
)


@dataclass(frozen=True)
class Header:
    """The top of a table."""

    names: list[str]  # "" for a column that has none
    rows: int = 0  # how many rows come before the data
    mark: str | None = None  # the decimal mark that the first rows agree on
    notices: tuple[Notice, ...] = ()


def find_header(head: list[list[str]], options: ReadOptions, separator: str | None) -> Header:
    """The header of the table that starts in `head`, below any title and above any units."""
    if max(map(len, head), default=0) > limits.FILE_COLUMNS:
        raise LimitError(
            f"The file has more than {limits.FILE_COLUMNS:,} columns, which is the limit."
        )
    top = _FirstRows(head[: options.last_row])
    if not top.filled:
        raise DataError("The file is empty.")
    row = top.header_row() if options.header is None else options.header - 1
    if row >= 0 and row not in top.filled:
        raise DataError(f"Row {row + 1} is empty, so it cannot be the header.")
    body = [i for i in top.filled if i > row]
    notes = []
    if min(top.filled) < row:
        text = f"Took row {row + 1} as the header, and skipped the text above it."
        notes.append(note("header_row", text, [row + 1]))
    rows = row + 1
    while row >= 0 and len(body) > 1 and top.is_units(body[0]):
        rows = body.pop(0) + 1
        text = f"Skipped row {rows}, which holds units or labels rather than numbers."
        notes.append(note("units_row", text, [rows]))
    if row < 0:
        names = [f"x{j + 1}" for j in range(max(len(head[i]) for i in body))]
    else:
        # A name merged over two rows of a header is in the upper one.
        upper = head[row - 1] if len(top.filled.get(row - 1, ())) > 1 else []
        pairs = zip(head[row], chain(upper, repeat("")), strict=False)
        names = [clean_name(cell.strip() or above) for cell, above in pairs]
        if separator != "," and _has_row_names([head[i] for i in body], len(names)):
            names.insert(0, "")
    sample = (cell for i in body for cell in top.filled[i].values())
    return Header(names, rows, decimal_mark(sample, separator), tuple(notes))


def _has_row_names(body: list[list[str]], width: int) -> bool:
    """R writes a name before each row, and no cell above those names."""
    if not body or any(len(row) != width + 1 for row in body):
        return False
    return any(row[-1].strip() for row in body) and len({row[0] for row in body}) == len(body)


def _filled(row: list[str], places: Iterable[int]) -> Iterator[tuple[int, str]]:
    return ((j, cell) for j in places if (cell := row[j].strip()))


class _FirstRows:
    """The first rows, seen as words and numbers. Rows and columns count from 0."""

    def __init__(self, head: list[list[str]]) -> None:
        self.filled: dict[int, dict[int, str]] = {}  # the cells of each row that is not empty
        for i, row in enumerate(head):
            places = range(len(row))
            ends = (
                islice(_filled(row, order), _EDGE_COLUMNS) for order in (places, reversed(places))
            )
            if cells := dict(chain(*ends)):
                self.filled[i] = cells
        self.numbers = {
            i: {j for j, cell in cells.items() if parse_number(cell)}
            for i, cells in self.filled.items()
        }
        sizes = [len(cells) for cells in self.filled.values()]
        self.usual = statistics.median_high([size for size in sizes if size > 1] or [1])
        self.full = [i for i, cells in self.filled.items() if 2 * len(cells) > self.usual]
        lower = self.full[len(self.full) // 2 :]
        self.numeric = {
            j
            for j in set().union(*(self.numbers[i] for i in lower))
            if sum(j in self.numbers[i] for i in self.full) >= sum(self._word(i, j) for i in lower)
        }

    def _word(self, i: int, j: int) -> bool:
        cell = self.filled[i].get(j)
        if cell is None or j in self.numbers[i]:
            return False
        return cell not in MISSING and not is_gap(cell)

    def _words(self, i: int) -> list[str]:
        """The row's words in the columns that hold numbers."""
        return [
            cell for j, cell in self.filled[i].items() if j in self.numeric and self._word(i, j)
        ]

    def _is_data(self, i: int) -> bool:
        numbers = len(self.numbers[i] & self.numeric)
        return numbers > 0 and not self._words(i)

    def is_units(self, i: int) -> bool:
        """Whether a row has words, and no figures, where numbers belong; or is (1), (2), (3)."""
        written = [cell for _, cell in sorted(self.filled[i].items())]
        if len(written) > 2 and written == [f"({j + 1})" for j in range(len(written))]:
            return True
        cells = [cell for j, cell in self.filled[i].items() if j in self.numeric]
        if not cells or any(parse_number(cell) or cell[0].isdigit() for cell in cells):
            return False
        only_units = all(_UNIT.fullmatch(cell) for cell in self.filled[i].values())
        return only_units or len(self._words(i)) > 1

    def header_row(self) -> int:
        """Of the rows above the data, the one that names the most columns of numbers."""
        first = next((i for i in self.full if self._is_data(i)), None)
        if first is None:
            return self.full[0]
        rows = [i for i in self.full if i < first]
        # In a narrow table a line such as "Year, 2024" above the header looks like data.
        later = [i for i in self.full if first < i < first + 20 and self._starts_wider_table(i)]
        scores = {i: self._score(i) for i in later[:1] or rows}
        if not scores:
            start = next(iter(self.filled[first].values()))
            raise DataError(
                f"Row {first + 1} starts with {quoted(start)} and "
                f"looks like data, with no column names above it. Use {option('header', 0)} to "
                f"call the columns x1, x2 and so on, or {option('header', first + 1)} if it holds "
                "the names."
            )
        best = [i for i in scores if scores[i] == max(scores.values())]
        if len(best) > 1 and self._words(best[0]):
            raise DataError(
                f"The column names could be in row {listing([i + 1 for i in best], last='or')}. "
                f"Say which with an option such as {option('header', best[0] + 1)}."
            )
        return best[0]

    def _starts_wider_table(self, i: int) -> bool:
        """Whether a row of words starts a table wider than the rows above, which are pairs."""
        above = max(len(cells) for row, cells in self.filled.items() if row < i)
        width = min(len(self.filled[i]), len(self.filled.get(i + 1, ())))
        return not self.numbers[i] and above <= 2 < width and self._is_data(i + 1)

    def _score(self, i: int) -> tuple[int, ...]:
        cells = self.filled[i].values()
        names = {word for word in self._words(i) if not word[0].isdigit() or word[-1].isalpha()}
        is_units = all(map(_UNIT.fullmatch, cells))
        return not is_units, len(names), -len(self.numbers[i]), len(set(cells))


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
