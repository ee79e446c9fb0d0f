"""Tables of estimates beside their intervals, with the digits to tell the limits apart."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pandas as pd

from shrinkreg.explain.wording import (
    confidence,
    digits_to_show,
    fixed,
    probability,
    significant,
)
from shrinkreg.render.document import ShownNumber, Table

if TYPE_CHECKING:
    pass


def estimates_table(
    frame: pd.DataFrame, level: float, digits: int, shrunk: bool = True, **options: Any
) -> Table:
    """The columns of a fit's table, or of a test's, under their headings."""
    return Table(
        with_enough_digits(frame, ["coef", "lower", "upper", "base_coef"], digits),
        formats={"p_value": probability, "std_coef": lambda value: fixed(value, 2)}
        | dict.fromkeys(["se", "base_se"], lambda se: significant(se, max(digits - 1, 1))),
        labels={
            "coef": "estimate",
            **interval_labels(level),
            "se": "se",
            "base_se": ("robust", "se"),
            "std_coef": "std.",
            "base_coef": ("unshrunk", "estimate"),
            "p_value": ("unshrunk" if shrunk else "", "p"),
        },
        **options,
    )


def interval_labels(level: float, kind: str = "interval") -> dict[str, tuple[str, str]]:
    return {end: (f"{confidence(level)} {kind}", end) for end in ("lower", "upper")}


def with_enough_digits(table: pd.DataFrame, columns: list[str], digits: int) -> pd.DataFrame:
    """With these columns as numbers that show at least two digits of the row's interval.

    Four digits would print an estimate of 1.000003 ± 0.000001, and both its limits, as 1.000.
    """
    limits = table[["lower", "upper"]].to_numpy()
    needed = [digits_to_show(pair, pair[1] - pair[0], digits) for pair in limits.tolist()]
    return table.assign(
        **{name: list(map(_shown, table[name], needed)) for name in columns if name in table}
    )


def _shown(value: float, digits: int) -> ShownNumber:
    return ShownNumber(value, significant(value, digits))
