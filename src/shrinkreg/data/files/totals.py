"""Rows that sum up other rows. One is left out only if its label and its numbers both say so."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shrinkreg.core.arrays import Array
from shrinkreg.data.columns import Text
from shrinkreg.data.files.cells import quoted
from shrinkreg.data.files.columns import ColumnValues
from shrinkreg.data.files.options import option
from shrinkreg.errors import DataError

_TOTAL = "(grand |sub-? ?)?(totals?|totaal|total[et]|sum|summe|somme|suma|gesamt|insgesamt|合计|Σ)"
_STATISTIC = (
    r"(\w+ )?(means?|averages?|avg)|median|min|max|minimum|maximum|count|overall|all|mittelwert|"
    r"s\.?d|st(an)?d(ard)?\.? ?(dev|deviation|err|error)?|variance|"
    r"(s\.?e\.?m?|c\.?v|l\.?s\.?d)([ .]*[(±%].*)?"
)
_LABEL = rf"(?i)(^|[\s(*]){_TOTAL}($|[\s:.)*])|^\s*({_STATISTIC})[:.]?\s*$"
_IS_TOTAL = re.compile(rf"\W*{_TOTAL}\W*", re.IGNORECASE).fullmatch
_IS_STATISTIC = re.compile(rf"({_STATISTIC})[:.]?", re.IGNORECASE).fullmatch


@np.errstate(all="ignore")  # infinite values are refused later, by name
def find_totals(
    columns: list[ColumnValues], rows: Array, earlier: Array, last: bool, drop: bool
) -> list[int]:
    """The positions of the rows that are not data. Without `drop`, a doubt is refused.

    `earlier` has each column's sum in the blocks before this one, and this one's is added to it.
    """
    places = [j for j, column in enumerate(columns) if column.array.dtype.kind in "fiu"]
    numbers = [columns[j].array for j in places]
    labels, end = _labels(columns), len(rows)
    foot = end  # where the rows that end the table, each with a label of its own, begin
    while last and labels.get(foot - 1, ("", False))[1]:
        foot -= 1
    found: list[int] = []

    def doubted(i: int, doubt: str) -> None:
        if not drop:
            raise DataError(
                f"Row {rows[i]} {doubt}. Leave it out with {option('totals', 'drop')}, or if it is "
                f"data like the rest, use {option('totals', 'keep')}."
            )
        found.append(i)

    for i, (label, is_unique) in sorted(labels.items()):
        says_total = is_unique and bool(_IS_TOTAL(label))
        statistic = i >= foot and bool(_IS_STATISTIC(label))
        row = np.array([column[i] for column in numbers], dtype=float)
        above = [np.delete(column[:i], found) if found else column[:i] for column in numbers]
        section = [column[found[-1] + 1 : i] for column in numbers] if found else []
        parts = (above, earlier[places]), (section, 0)
        if any(_are_sums(row, part, more, says_total) for part, more in parts if part) or (
            statistic and (i - 1 in found or _are_means(row, above))
        ):
            found.append(i)
        # Alone, Max, SD and "average" are a name, a state and a grade.
        elif (says_total and (i == 0 or i >= foot)) or (statistic and (end - foot > 1 or drop)):
            doubted(i, f"is labelled {quoted(label)}, which its numbers do not bear out")
    for i, neighbour, others in [(0, 1, slice(1, None)), (end - 1, end - 2, slice(-1))]:
        if last and numbers and end > 3 and not found:
            row, near = (np.array([c[k] for c in numbers], dtype=float) for k in (i, neighbour))
            # The end of a doubling series is the sum of the others too.
            stands_out = np.mean((abs(row) > abs(near)) & ~np.isclose(row, 2 * near, 0.02)) > 0.5
            if stands_out and _are_sums(row, [c[others] for c in numbers], earlier[places], False):
                doubted(i, "holds the sums of the other rows")
    if not last:
        earlier[places] += [_sum(column) - _sum(column[found]) for column in numbers]
    return found


def _sum(values: Array) -> float:
    return np.nansum(values) if np.isnan(total := values.sum()) else total  # which spares a copy


def _are_sums(row: Array, others: list[Array], earlier: Any, says_total: bool) -> bool:
    """Whether most of a row's numbers are the sums of two or more others, and not by chance."""
    sums = earlier + np.array(list(map(_sum, others)))
    present = np.isfinite(row) & (row != 0) & (len(others[0]) > 1)
    is_sum = present & np.isclose(row, sums, rtol=1e-2 if says_total else 1e-3, atol=0)
    if says_total:  # the other columns may hold means or ratios
        return is_sum.any() and 2 * is_sum.sum() >= present.sum()
    telling = is_sum & ((row % 1 != 0) | (np.abs(row) > 20))  # small whole numbers agree by chance
    return telling.sum() > 1 and 2 * is_sum.sum() > present.sum()


def _are_means(row: Array, others: list[Array]) -> bool:
    """Whether they are rounded means. So is the centre of an experiment, but in round numbers."""
    means = np.array([np.nansum(part) / np.isfinite(part).sum() for part in others])
    is_mean = np.any([np.isclose(row, means.round(digits), 2e-3) for digits in range(6)], axis=0)
    return bool(is_mean[np.isfinite(row)].all() and (row % 0.5 > 0).any())


def _labels(columns: list[ColumnValues]) -> dict[int, tuple[str, bool]]:
    """For each row with a word such as 'Total': the cell, and whether no other row has it."""
    labels: dict[int, tuple[str, bool]] = {}
    for column in columns:
        if (text := column.text) and (column.bad is not None or isinstance(column.array, Text)):
            found = pc.match_substring_regex(pa.array(text.cells, pa.string()), _LABEL)
            for code in np.flatnonzero(found)[-200:]:
                cell, at = text.cells[code], np.flatnonzero(text.codes == code).tolist()
                if len(at) == 1 or (_IS_TOTAL(cell) and len(at) <= 200):  # more make a level
                    labels |= dict.fromkeys(at, (cell.strip(), len(at) == 1))
    return labels
