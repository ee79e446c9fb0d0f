"""Numbers such as -999 that lie so far from a column's others that they may stand for missing."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from shrinkreg.data.cleaning import Ends, RowSample
from shrinkreg.data.files.options import option
from shrinkreg.data.frames import Frame
from shrinkreg.notice import warning

NINES = {sign * (10**digits - 1) for digits in range(2, 8) for sign in (1, -1)}


def with_likely_codes(sample: RowSample, ends: Mapping[str, Ends]) -> RowSample:
    """The same rows, with a warning for each such number that they have in these columns."""
    frame, notices = sample.frame, []
    for name, code in _extreme_nines(frame, ends):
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


def _extreme_nines(frame: Frame, ends: Mapping[str, Ends]) -> Iterator[tuple[str, int]]:
    for name, (least, most) in ends.items():
        if least != least:
            values = frame[name].values[:]
            least, most = np.fmin.reduce(values), np.fmax.reduce(values)
        yield from ((name, int(end)) for end in (least, most) if end in NINES)
