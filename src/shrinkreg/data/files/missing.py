"""The ways in which people write that a value is missing."""

from collections.abc import Set

import numpy as np

from shrinkreg.core.arrays import Array

MISSING = ("NA", "N/A", "n/a", "#N/A", "#NA", "NaN", "nan", "NULL", "null", "<NA>", "\\N", ".", "?")
# Among labels these could be real levels, such as a treatment called "None".
_GAPS = frozenset(
    {"na", "n/a", "n.a.", "n.a", "#n/a", "nan", "null", "none", "missing", "nd", "n.d.", "n/d"}
    | {"-", "--", "---", "–", "—", "−", "..", "...", "…", ":"}
)

_REGIONS = frozenset({"EU", "EMEA", "APAC", "APJ", "LATAM", "MEA", "MENA"})
_NINES = frozenset(sign * (10**digits - 1) for digits in range(2, 8) for sign in (1, -1))


def is_gap(cell: str) -> bool:
    """Whether a cell stands for a missing value in a column of numbers, dates or truths."""
    return cell.casefold() in _GAPS


def is_north_america(cells: Set[str | None]) -> bool:
    """Whether NA stands among the codes of world regions, in a column with no other gap."""
    return "NA" in cells and not _REGIONS.isdisjoint(cells) and cells & {None, *MISSING} == {"NA"}


def likely_code(values: Array) -> int | None:
    """A number such as -999 that lies so far from the others that it may stand for missing."""
    for extreme in _NINES.intersection([np.fmin.reduce(values), np.fmax.reduce(values)]):
        rest = values[np.isfinite(values) & (values != extreme)]
        if len(rest) >= 5 and 0 < 2 * np.ptp(rest) < np.abs(rest - extreme).min():
            return int(extreme)
    return None
