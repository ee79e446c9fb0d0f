"""Numbers such as -999 that lie so far from a column's others that they may stand for missing."""

import operator
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.threads import map_reduce
from shrinkreg.data import limits
from shrinkreg.data.cleaning import RowSample
from shrinkreg.data.files.options import option
from shrinkreg.notice import warning

NINES = {sign * (10**digits - 1) for digits in range(2, 8) for sign in (1, -1)}


def with_likely_codes(sample: RowSample, names: Sequence[str]) -> RowSample:
    """The same rows, with a warning for each such number that they have in these columns."""
    frame, notices = sample.frame, []
    if not (frame.named and names and len(sample)):
        return sample

    def search(name: str) -> list[tuple[str, int]]:
        values = frame[name].values[:]
        return _extreme_nines([name], values[:, None]) if frame[name].kind == "number" else []

    if frame.matrix is not None and len(names) > limits.SCANNED_SHARE * len(frame.names):
        suspects = [
            found for found in _extreme_nines(frame.names, frame.matrix) if found[0] in names
        ]
    elif frame.small:
        suspects = [found for name in names for found in search(name)]
    else:
        suspects = map_reduce(search, operator.iadd, names)
    for name, code in suspects:
        values = sample.values(name, {}).astype(float)
        rest = values[np.isfinite(values) & (values != code)]
        if code in values and len(rest) >= 5 and 0 < 2 * np.ptp(rest) < np.abs(rest - code).min():
            remedy = f"use {option('missing', str(code))}" if frame.table else "set it to NaN"
            text = (
                f"Column '{name}' has {code}, far from its other values, and it was read as a "
                f"number. If it stands for a missing value, {remedy}."
            )
            notices.append(warning("missing_code", text))
    return replace(sample, tally=replace(sample.tally, tidied=(*sample.tally.tidied, *notices)))


def _extreme_nines(names: Sequence[str], matrix: Array) -> list[tuple[str, int]]:
    ends = (zip(names, end.reduce(matrix).tolist(), strict=True) for end in (np.fmin, np.fmax))
    return [(name, int(value)) for end in ends for name, value in end if value in NINES]
