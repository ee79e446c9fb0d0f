"""An exposure that was given as the offset of a log link, where its log was meant.

A column of logs is positive too, as a rule, so it takes their digits or the response to tell the
two apart.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shrinkreg.bases.glm.likelihood import Likelihood
from shrinkreg.bases.glm.maximum import Setup
from shrinkreg.bases.support import NamedRows
from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows, RowSource, mapped
from shrinkreg.errors import DataError
from shrinkreg.numerics.newton import maximise

WIDEST = 30.0  # as logs, values this far apart would make one exposure 1e13 times another
# In deviance over the dispersion: a difference that chance gives once in 1,000, and once in 20.
CLEAR, WITHIN_CHANCE = 10.8, 3.8


class _Sums(NamedTuple):
    """For the Poisson fits with only an intercept, under the offset and under its log."""

    low: float
    high: float
    log_expected: float  # log Σ w exp(offset)
    exposure: float  # Σ w offset
    events: float  # Σ w y
    gain: float  # Σ w y (log offset - offset)
    not_logs: float  # how many offsets are not the log of a round number

    @staticmethod
    @np.errstate(all="ignore")
    def of(rows: Rows) -> _Sums:
        offset, weights = rows.offset, rows.weights_or_ones
        assert offset is not None
        high, events = offset.max(), weights * rows.y
        log_expected = high + np.log(weights @ np.exp(offset - high))
        gain = events @ np.where(events > 0, np.log(offset) - offset, 0)
        found = (
            offset.min(),
            high,
            log_expected,
            weights @ offset,
            events.sum(),
            gain,
            np.sum(~_round(np.exp(offset))),
        )
        return _Sums(*map(float, found))

    def merge(self, other: _Sums) -> _Sums:
        return _Sums(
            min(self.low, other.low),
            max(self.high, other.high),
            np.logaddexp(self.log_expected, other.log_expected),
            *np.add(self[3:], other[3:]),
        )

    @property
    def could_be_exposure(self) -> bool:
        """No event happens without any exposure, which would make the gain -∞."""
        return bool(0 <= self.low < self.high and np.isfinite(self.gain) and self.not_logs)

    @property
    def favour_the_log(self) -> bool:
        if not self.could_be_exposure:
            return False
        return bool(self.gain > self.events * (np.log(self.exposure) - self.log_expected))


def _round(values: Array) -> Array:
    """Whether each is whole, or has five digits to the precision of a log stored as a single."""
    digits = values / 10 ** np.floor(np.log10(values) - 4)
    whole = (np.abs(values - np.round(values)) < 1e-14 * values) & (values < 1e11)
    return whole | (np.abs(digits - np.round(digits)) < 1e-6 * digits)


def refuse_unlogged(data: NamedRows, likelihood: Likelihood) -> None:
    """Most offsets are cleared in one pass, without a fit."""
    if (name := data.bare_offset) is None:
        return
    sums = data.rows.reduce(_Sums.of, _Sums.merge)
    wide = sums.could_be_exposure and sums.high - sums.low > WIDEST
    if (wide or sums.favour_the_log) and _log_fits_better(data.rows, likelihood, wide):
        zeros = ", without the rows in which it is 0" if sums.low == 0 else ""
        raise DataError(
            f"The offset '{name}' runs from {sums.low:g} to {sums.high:g}, and looks like an "
            f"exposure: '{data.response}' follows its log far better. An offset is added to the "
            f'log of the mean, so give its log, as in offset="log({name})"{zeros}. If it is a log '
            f'already, say so with offset="log(exp({name}))".'
        )


@np.errstate(all="ignore")
def _log_fits_better(rows: RowSource, likelihood: Likelihood, wide: bool) -> bool:
    """A log with a slope below 1 can also fit better when logged again. So unless the values are
    too `wide` for logs, their log must beat no offset, and match the best multiple of them."""

    def fitted(
        change: Callable[[Rows, Array], Rows], width: int = rows.width
    ) -> tuple[float, float]:
        """The deviance, up to a constant, and Pearson's dispersion."""

        def changed(part: Rows) -> Rows:
            exposed = part.select(np.asarray(part.offset) > 0)
            return change(exposed, np.asarray(exposed.offset))

        setup = Setup.of(mapped(rows, changed, width), likelihood, intercept=True)
        found = maximise(setup.surface, setup.surface.guess(1))
        nu = float(setup.count) - setup.surface.rank
        return 2 * found.cost.item(), found.extra.item() / nu if nu > 0 else np.inf

    logged, dispersion = fitted(lambda part, offset: replace(part, offset=np.log(offset)))
    dispersion = dispersion if likelihood.distribution.dispersed else max(dispersion, 1)
    if fitted(lambda part, _: part)[0] - logged <= CLEAR * dispersion:
        return False
    if wide:
        return True
    without, _ = fitted(lambda part, _: replace(part, offset=None))
    multiple, _ = fitted(
        lambda part, offset: replace(part, x=np.c_[part.matrix, offset], offset=None),
        rows.width + 1,
    )
    return (
        logged < without - WITHIN_CHANCE * dispersion
        and logged < multiple + WITHIN_CHANCE * dispersion
    )
