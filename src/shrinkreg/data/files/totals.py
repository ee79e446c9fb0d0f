"""Rows that sum up other rows. One is left out only on proof; a doubtful one is refused."""

import re
from collections import Counter

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from shrinkreg.core.arrays import Array
from shrinkreg.data.files.cells import mask, quoted
from shrinkreg.data.files.columns import ColumnValues
from shrinkreg.data.files.options import option
from shrinkreg.errors import DataError

STATISTIC_ROWS = 12  # rows at the foot of a table that may hold its statistics
MOST_CHANCE = 1e-4  # that an ordinary row passes for the means

_TOTAL = (
    "(grand |sub-? ?|overall )?(totals?|totaal|totale|totalt|sum|summe|somme|suma|gesamt|"
    "gesamtergebnis|insgesamt|toplam|razem|итого|всего|合计|合計|总计|합계|Σ)"
)
_STATISTIC = (
    r"((grand|overall|general|national|weighted) )?(means?|averages?|avg)( values?| ?± ?\w+)?|"
    r"median|min|max|minimum|maximum|count|overall|all|mittelwert|moyenne|promedio|média|"
    r"s\.?d|st(an)?d(ard)?\.? ?(dev|deviation|err|error)?|stdev|variance|s\.?e\.?m( ?\(?±\)?)?|"
    r"c\.?v\.? ?\(?%\)?|l\.?s\.?d\.?( ?\(.*\)| ?0?\.05| ?5 ?%)?"
)
_LABEL = rf"(?i)(^|[\s(*]){_TOTAL}($|[\s:.)*])|^({_STATISTIC})[:.]?$"
_IS_TOTAL = re.compile(rf"\W*{_TOTAL}\W*", re.IGNORECASE).fullmatch
_IS_STATISTIC = re.compile(rf"({_STATISTIC})[:.]?", re.IGNORECASE).fullmatch


class Totals:
    """Follows the sums of the numeric columns down a table, to check its totals against them."""

    def __init__(self, choice: str | None, width: int) -> None:
        self.choice = choice
        self.above = np.zeros((3, width))  # each column's count, sum and sum of squares
        self.section = np.zeros((3, width))  # the same since the last total
        self.blocks = 0

    def find(self, columns: list[ColumnValues], rows: NDArray[np.int64], last: bool) -> list[int]:
        """The positions of the rows of this block that are not data."""
        if self.choice == "keep":
            return []
        self.blocks += 1
        numbers = {j: c.array for j, c in enumerate(columns) if _is_numeric(c)}
        labels = _labels(columns)
        repeats = Counter(label for label, _ in labels.values())
        foot = len(rows)  # where the labelled rows that end the table begin
        while last and foot - 1 in labels and repeats[labels[foot - 1][0]] == 1:
            foot -= 1
        found: list[int] = []
        done = 0  # the rows before this one are in the sums
        with np.errstate(all="ignore"):  # infinite values are refused later, by name
            for i, (label, among_values) in sorted(labels.items()):
                says_total = _IS_TOTAL(label)
                at_foot = i >= max(foot, len(rows) - STATISTIC_ROWS)
                maybe_subtotal = repeats[label] == 1 and not _IS_STATISTIC(label)  # "North total"
                if not (says_total or at_foot or maybe_subtotal):
                    continue
                self._add(numbers, done, i)
                done = i
                follows_total = at_foot and i - 1 in found and _IS_STATISTIC(label)
                proven = follows_total or self._adds_up(self._row(numbers, i), label)
                if not (proven or says_total or at_foot):
                    continue
                if not (proven or (says_total and among_values)):
                    self._refuse_unless_told(
                        f"Row {rows[i]} is labelled {quoted(label)}, but its numbers are not "
                        "the sums or means of the rows above it."
                    )
                found.append(i)
                done, self.section = i + 1, np.zeros_like(self.section)
            self._add(numbers, done, len(rows))
            if last:
                found += self._unlabelled(numbers, rows, done if found else 0)
        return found

    def _row(self, numbers: dict[int, Array], i: int) -> Array:
        row = np.full(self.above.shape[1], np.nan)
        row[list(numbers)] = [column[i] for column in numbers.values()]
        return row

    def _add(self, numbers: dict[int, Array], start: int, stop: int) -> None:
        step = np.zeros_like(self.above)
        for j, column in numbers.items():
            part = column[start:stop].astype(float, copy=False)
            if np.isnan(total := part.sum()):
                part = part[~np.isnan(part)]
                total = part.sum()
            step[:, j] = len(part), total, np.einsum("i,i", part, part)
        self.above += step
        self.section += step

    def _adds_up(self, row: Array, label: str) -> bool:
        """Whether most of a row's numbers are sums, or all are means, of two or more rows."""
        present = np.isfinite(row) & (row != 0)
        for counts, sums, _ in (self.above, self.section):
            is_sum = present & (counts > 1) & np.isclose(row, sums, rtol=1e-3, atol=0)
            is_mean = present & (counts > 1) & (np.abs(row - sums / counts) <= _rounding(row))
            mostly_sums = 2 * is_sum.sum() > present.sum()
            if mostly_sums or (is_sum.any() and (is_sum | is_mean)[present].all()):
                return True
            # The centre point of an experiment is a mean too, but of round numbers.
            not_round = present & (row % 0.5 != 0)
            if _IS_STATISTIC(label) and not_round.sum() > 1 and is_mean[present].all():
                return True
        return False

    def _unlabelled(
        self, numbers: dict[int, Array], rows: NDArray[np.int64], start: int
    ) -> list[int]:
        """A row from `start` on, at the foot or at the top, that only its numbers give away."""
        last, above = len(rows) - 1, self.above
        for i in range(last, max(last - STATISTIC_ROWS, start - 1, 0), -1):
            above = _moments_without(above, row := self._row(numbers, i))
            if not (what := _summarises(row, above)):
                continue
            if i < last:  # other statistics follow it
                raise DataError(
                    f"Row {rows[i]} holds the {what} of the rows above it. End the table before "
                    f"it with {option('last_row', int(rows[i - 1]))}, or if it is data like the "
                    f"rest, use {option('totals', 'keep')}."
                )
            self._refuse_unless_told(f"Row {rows[i]} holds the {what} of the other rows.")
            return [i]
        if self.blocks > 1 or start:
            return []
        row = self._row(numbers, 0)
        if what := _summarises(row, _moments_without(self.above, row)):
            self._refuse_unless_told(f"Row {rows[0]} holds the {what} of the other rows.")
            return [0]
        return []

    def _refuse_unless_told(self, reason: str) -> None:
        if self.choice != "drop":
            raise DataError(
                f"{reason} Leave it out with {option('totals', 'drop')}, or if it is data like "
                f"the rest, use {option('totals', 'keep')}."
            )


def _moments_without(moments: Array, row: Array) -> Array:
    """The counts, sums and sums of squares without this row."""
    return moments - np.nan_to_num([~np.isnan(row), row, row**2])


def _summarises(row: Array, others: Array) -> str | None:
    """'sums' or 'means' if a row holds those of the rows whose moments are given."""
    counts, sums, squares = others
    present = np.isfinite(row) & (row != 0) & (counts > 2)
    distinctive = present & ((row % 1 != 0) | (np.abs(row) > 20))  # small integers agree by chance
    is_sum = distinctive & (np.abs(row - sums) <= 1e-3 * np.abs(row))
    if is_sum.sum() >= max(2, distinctive.sum() / 2):
        return "sums"
    means, rounding = sums / counts, _rounding(row)
    not_round = present & (row % 0.5 != 0)  # the centre point of an experiment has round numbers
    if not_round.sum() < 2 or (np.abs(row - means) > rounding)[present].any():
        return None
    sds = np.sqrt(squares / counts - means**2)
    chances = np.fmin(rounding / sds, 1)  # that an ordinary value lies this near the mean
    return "means" if chances[not_round].prod() < MOST_CHANCE else None


def _is_numeric(column: ColumnValues) -> bool:
    return isinstance(column.array, np.ndarray) and column.array.dtype.kind in "fiu"


def _labels(columns: list[ColumnValues]) -> dict[int, tuple[str, bool]]:
    """For each row with a word such as 'Total': the cell, and whether its column is not text."""
    labels: dict[int, tuple[str, bool]] = {}
    for column in columns:
        holds_values = isinstance(column.array, np.ndarray)
        if column.text is None or (holds_values and not np.any(column.bad)):
            continue
        cells = column.text.unique()
        words = cells.filter(pc.match_substring_regex(cells, _LABEL))
        at = np.flatnonzero(mask(pc.is_in(column.text, words))) if len(words) else np.arange(0)
        for i, label in zip(at.tolist(), column.text.take(at).to_pylist(), strict=True):
            if i not in labels or _IS_TOTAL(label):
                labels[i] = label, holds_values
    return labels


def _rounding(row: Array) -> Array:
    """The most that each number can have changed when it was rounded to the digits that it has."""
    places = np.full(len(row), 12)
    for digits in range(11, -1, -1):
        places[np.round(row, digits) == row] = digits
    return np.maximum(0.5001 * 10.0**-places, 1e-9 * np.abs(row))
