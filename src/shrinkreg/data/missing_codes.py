"""Numbers such as -999 that lie so far from a column's others that they may stand for missing."""

from collections.abc import Iterator, Sequence

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.data.files.options import option
from shrinkreg.notice import Notice, warning

NINES = {sign * (10**digits - 1) for digits in range(2, 8) for sign in (1, -1)}


def likely_codes(
    names: Sequence[str], columns: Array, in_file: bool
) -> Iterator[tuple[str, Notice]]:
    """A warning for each such number in the columns of a matrix, with its column's name."""
    for extremes in (np.fmin.reduce(columns), np.fmax.reduce(columns)):
        for j in (j for j, extreme in enumerate(extremes.tolist()) if extreme in NINES):
            code, values = int(extremes[j]), columns[:, j].astype(float)
            rest = values[np.isfinite(values) & (values != code)]
            if len(rest) >= 5 and 0 < 2 * np.ptp(rest) < np.abs(rest - code).min():
                remedy = f"use {option('missing', str(code))}" if in_file else "set it to NaN"
                text = (
                    f"Column '{names[j]}' has {code}, far from its other values, and it was read "
                    f"as a number. If it stands for a missing value, {remedy}."
                )
                yield names[j], warning("missing_code", text)
