"""Whether a response suits a generalised linear base, and which base it does suit."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from shrinkreg.bases.glm import GeneralisedLinear
from shrinkreg.bases.glm.gamma import GammaLikelihood
from shrinkreg.bases.glm.logistic import BinomialLikelihood
from shrinkreg.core.arrays import Array
from shrinkreg.core.factor import NotFiniteError
from shrinkreg.core.rows import Rows
from shrinkreg.errors import DataError, listing

if TYPE_CHECKING:
    from shrinkreg.data import Design


class Values(NamedTuple):
    low: float
    high: float
    fraction: float  # a value that is not whole, even times its weight; -inf if there is none
    inner: float  # a value strictly between the least and the greatest, likewise
    weighted: bool

    @staticmethod
    def of(rows: Rows) -> Values:
        y, weights = rows.y, rows.weights
        if not len(y):
            return Values(np.inf, -np.inf, -np.inf, -np.inf, False)
        low, high = y.min(), y.max()
        if not np.isfinite(high - low):
            raise NotFiniteError
        broken = y != np.rint(y)
        if weights is not None and broken.any():
            broken &= np.abs(y * weights - np.rint(y * weights)) > 1e-6
        fraction, inner = _first(y, broken), _first(y, (low < y) & (y < high))
        return Values(low, high, fraction, inner, weights is not None)

    def merge(self, other: Values) -> Values:
        return Values(min(self.low, other.low), *map(max, self[1:], other[1:]))  # type: ignore[arg-type]


def check(design: Design, base: GeneralisedLinear) -> None:
    name = f"The response '{design.response}'"
    binomial = isinstance(base.likelihood, BinomialLikelihood)
    if design.has_trials and not binomial:
        raise DataError(
            'trials needs base="logistic" or base="firth". For counts over an exposure, give the '
            "log of the exposure as the offset."
        )
    if design.levels is not None and not binomial:
        raise DataError(
            f"{name} has just the values {listing(design.levels)}, so {base.title} does not suit "
            f"it. Use {use('logistic')}."
        )
    seen = design.rows.reduce_parts(Values.of, Values.merge)
    span = f"{name} runs from {seen.low:g} to {seen.high:g}"
    if binomial:
        _check_binomial(seen, name, f"{span}, and {base.title} needs")
    elif isinstance(base.likelihood, GammaLikelihood):
        if seen.low <= 0:
            raise DataError(f"{span}, and {base.title} needs values above 0. Use {_suited(seen)}.")
    elif seen.low < 0:
        raise DataError(f"{span}, and {base.title} needs counts. Use {_suited(seen)}.")
    elif seen.fraction > -np.inf:
        raise DataError(
            f"{name} has values such as {seen.fraction:.10g}, and {base.title} needs whole counts. "
            f"Use {_suited(seen)}. If these are rates, give the counts, with the log of the "
            "exposure as the offset."
        )
    elif seen.high == 0:
        raise DataError(f"{name} is 0 in every row, so there is no rate to estimate.")


def use(base: str) -> str:
    return f'base="{base}" (--base {base})'


def _check_binomial(seen: Values, name: str, needs: str) -> None:
    if seen.low == seen.high and seen.low in (0, 1):
        raise DataError(
            f"{name} has the same outcome in every row, so there is nothing to explain."
        )
    if seen.low >= 0 and seen.high <= 1:
        if seen.fraction > -np.inf and not seen.weighted:
            raise DataError(
                f"{name} has proportions such as {seen.fraction:.10g}, which do not tell how many "
                "trials lie behind them. Give the number of successes as the response, and "
                f"trials= (--trials); or use {use('ols')}."
            )
    elif seen.inner == -np.inf and seen.low < seen.high:
        raise DataError(
            f"{name} has the values {seen.low:g} and {seen.high:g}. Recode it as 0 and 1, with 1 "
            f"for the event, or as text. If they count successes, give trials= (--trials)."
        )
    else:
        counts = seen.low >= 0 and seen.fraction == -np.inf
        trials = ", or give trials= (--trials) if it counts successes" if counts else ""
        raise DataError(f"{needs} 0 and 1, or two labels. Use {_suited(seen)}{trials}.")


def _suited(seen: Values) -> str:
    if (seen.low, seen.high, seen.inner) == (0, 1, -np.inf):
        return use("logistic")
    if seen.low >= 0 and seen.fraction == -np.inf:
        return f"{use('poisson')} for counts"
    return f"{use('ols')} or {use('gamma')}" if seen.low > 0 else use("ols")


def _first(y: Array, where: Array) -> float:
    return y[where.argmax()] if where.any() else -np.inf
