"""Numbers such as -999 that lie so far from a column's others that they may stand for missing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shrinkreg.data import limits
from shrinkreg.data.cleaning import RowSample
from shrinkreg.data.files.options import option
from shrinkreg.data.frames import Frame
from shrinkreg.notice import warning

NINES = {sign * (10**digits - 1) for digits in range(2, 8) for sign in (1, -1)}


def with_likely_codes(sample: RowSample, names: Sequence[str]) -> RowSample:
    """The same rows, with a warning for each such number that they have in these columns."""
    frame, notices = sample.frame, []
    if not (frame.named and names and len(sample)):
        return sample
    for name, code in _extreme_nines(frame, names):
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


def _extreme_nines(frame: Frame, names: Sequence[str]) -> list[tuple[str, int]]:
    if frame.matrix is not None and len(names) > limits.SCANNED_SHARE * len(frame.names):
        both = zip(np.fmin.reduce(frame.matrix), np.fmax.reduce(frame.matrix), strict=True)
        ends = dict(zip(frame.names, both, strict=True))
    else:  # the second pass over a column finds it in the cache
        numbers = ((n, frame[n].values[:]) for n in names if frame[n].kind == "number")
        ends = {n: (np.fmin.reduce(values), np.fmax.reduce(values)) for n, values in numbers}
    return [(name, int(end)) for name in names for end in ends.get(name, ()) if end in NINES]
