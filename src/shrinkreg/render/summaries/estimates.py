"""The table of estimates with intervals, which fits, posteriors and tests all print."""

import numpy as np
import pandas as pd

from shrinkreg.explain.wording import confidence, digits_to_show, significant
from shrinkreg.render.document import ShownNumber

MOST_ROWS = 200  # rows of a table that are printed unless all are asked for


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


def largest_rows(table: pd.DataFrame, size: np.ndarray, most: int | None) -> pd.DataFrame:
    """The `most` rows of greatest size, in their own order."""
    if most is None or len(table) <= most:
        return table
    return table.iloc[np.sort(np.argsort(-np.nan_to_num(size), kind="stable")[:most])]


def _shown(value: float, digits: int) -> ShownNumber:
    return ShownNumber(value, significant(value, digits))
