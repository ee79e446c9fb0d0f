"""The values that a response may take, and the refusal of one that takes others."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from shrinkreg.core.arrays import EPS, Array
from shrinkreg.core.factor import NotFiniteError
from shrinkreg.core.rows import Rows, RowSource
from shrinkreg.errors import DataError, listing

NONE_SEEN = -np.inf
LARGEST = 1e60  # a log link gives no mean much larger, nor much below its inverse


class FractionsError(DataError):
    """The response would suit the base, but that it is not whole."""


class NamedRows(Protocol):
    """Rows, with the names that a base's messages need."""

    @property
    def rows(self) -> RowSource: ...

    @property
    def response(self) -> str | None: ...

    @property
    def names(self) -> Sequence[str]: ...

    @property
    def terms(self) -> Mapping[str, Sequence[int]]: ...

    @property
    def index(self) -> Sequence[object]: ...

    @property
    def levels(self) -> tuple[object, object] | None: ...

    @property
    def grades(self) -> tuple[str, ...] | None: ...

    @property
    def bare_offset(self) -> str | None: ...

    @property
    def has_zero_terms(self) -> bool: ...


class Seen(NamedTuple):
    """What one pass shows of the response."""

    low: float
    high: float
    fraction: float  # a value that is not whole; or NONE_SEEN
    inner: float  # a value strictly between the least and the greatest; or NONE_SEEN
    weighted: bool

    @staticmethod
    def of(rows: Rows) -> Seen:
        y, weights = rows.y, rows.weights
        if not len(y):
            return Seen(np.inf, -np.inf, NONE_SEEN, NONE_SEEN, False)
        low, high = y.min(), y.max()
        if not np.isfinite(high - low):
            raise NotFiniteError
        fractional = (y != np.rint(y)) & (not rows.has_trials)
        fraction, inner = _first(y, fractional), _first(y, (low < y) & (y < high))
        return Seen(low, high, fraction, inner, weights is not None)

    def merge(self, other: Seen) -> Seen:
        return Seen(min(self.low, other.low), *map(max, self[1:], other[1:]))  # type: ignore[arg-type]

    @property
    def fractional(self) -> bool:
        return self.fraction != NONE_SEEN

    @property
    def counts(self) -> bool:
        return self.low >= 0 and not self.fractional

    @property
    def two_valued(self) -> bool:
        return (self.low, self.high, self.inner) == (0, 1, NONE_SEEN)

    @property
    def suited_base(self) -> str:
        if self.two_valued:
            return 'base="logistic"'
        if self.counts:
            return 'base="poisson" for counts'
        if self.low > 0 and self.high < 1:
            return 'base="ols" or base="beta"'
        if self.low == 0:
            return 'base="ols" or base="poisson"'
        return 'base="ols" or base="gamma"' if self.low > 0 else 'base="ols"'

    def require_size(self, name: str, title: str, least: float) -> None:
        """`least` is the smallest value that the mean has to come near."""
        if self.high > LARGEST or least < 1 / LARGEST:
            raise DataError(
                f"{name} runs from {self.low:g} to {self.high:g}, and {title} is computed only "
                f"from {1 / LARGEST:g} to {LARGEST:g}. Change its units, or fit its log by "
                "least squares."
            )

    def refusal(self, name: str, title: str, needs: str, other_advice: str = "") -> DataError:
        return DataError(
            f"{name} runs from {self.low:g} to {self.high:g}, and {title} needs {needs}. "
            f"Use {self.suited_base}{other_advice}."
        )


class Support(ABC):
    """The values that a distribution gives. A subclass needs a `name` and `contains`.

    Examples:
        >>> sr.bases.Poisson().distribution.support.name
        'count'
    """

    name: ClassVar[str]  # as in "a count response"
    whole: ClassVar[bool] = False  # they are whole numbers
    means: ClassVar[tuple[float, float]] = (-np.inf, np.inf)  # just inside the mean's range
    binary: ClassVar[bool] = False  # they are two outcomes, or the share of one in some trials
    ranked: ClassVar[bool] = False  # they are levels, of which only the order matters

    @abstractmethod
    def contains(self, y: Array) -> Array:
        """Whether each value can be a single observation."""

    def interior(self, y: Array) -> Array:
        """A mean near each response that is not on the boundary, from which a fit can start."""
        return y

    def side(self, y: Array) -> Array:
        """+1 or -1 where a response is on the upper or lower boundary of the mean, and else 0."""
        return np.zeros_like(y)

    def check(self, data: NamedRows, title: str) -> None:
        """Refuse a response that does not suit the base `title`, naming a base that does."""
        name = f"The response '{data.response}'"
        if data.rows.has_trials and not self.binary:
            raise DataError(
                'Successes out of trials need base="logistic" or base="firth". For counts over an '
                "exposure, give the log of the exposure as the offset."
            )
        if data.grades is not None and not self.ranked:
            raise DataError(
                f"{name} has the ordered levels {listing(data.grades)}, so {title} does not suit "
                'it. Use base="ordinal". To score the levels, give them as numbers, or if they are '
                "the labels of a file's codes, write the response inside I()."
            )
        if data.levels is not None and not (self.binary or self.ranked):
            raise DataError(
                f"{name} has just the values {listing(data.levels)}, so {title} does not suit it. "
                'Use base="logistic".'
            )
        self.check_values(data.rows, name, title)

    def check_values(self, rows: RowSource, name: str, title: str) -> None:
        if not rows.reduce_parts(lambda part: bool(self.contains(part.y).all()), min):
            seen = rows.reduce_parts(Seen.of, Seen.merge)
            raise seen.refusal(name, title, f"{self.name} values")


class Real(Support):
    """Any number.

    Examples:
        >>> sr.bases.Real().contains(np.array([0, 0.5, 2]))
        array([ True,  True,  True])
    """

    name = "measured"

    def contains(self, y: Array) -> Array:
        return np.isfinite(y)

    def check_values(self, rows: RowSource, name: str, title: str) -> None:
        """The fit itself meets any gap, so no pass over the rows is spent here."""


class Positive(Support):
    """Amounts above 0.

    Examples:
        >>> sr.bases.Positive().contains(np.array([0, 0.5, 2]))
        array([False,  True,  True])
    """

    name = "positive"
    means = (1e-100, np.inf)

    def contains(self, y: Array) -> Array:
        return y > 0

    def check_values(self, rows: RowSource, name: str, title: str) -> None:
        seen = rows.reduce_parts(Seen.of, Seen.merge)
        if seen.low <= 0:
            raise seen.refusal(name, title, f"{self.name} values")
        seen.require_size(name, title, seen.low)


class Counts(Support):
    """0, 1, 2 and so on.

    Examples:
        >>> sr.bases.Counts().contains(np.array([0, 0.5, 2]))
        array([ True, False,  True])
    """

    name = "count"
    means = (1e-100, np.inf)
    whole = True

    def contains(self, y: Array) -> Array:
        return (y >= 0) & (y == np.round(y))

    def interior(self, y: Array) -> Array:
        return y + 0.5

    def side(self, y: Array) -> Array:
        return -1.0 * (y == 0)

    def check_values(self, rows: RowSource, name: str, title: str) -> None:
        seen = rows.reduce_parts(Seen.of, Seen.merge)
        if seen.low < 0:
            raise seen.refusal(name, title, "counts, or other values of 0 or more")
        if self.whole and not seen.counts:
            raise FractionsError(
                f"{name} has values such as {seen.fraction:.10g}, and {title} needs whole counts. "
                'Use base="poisson", which takes fractions. If these are rates, you can instead '
                "give the counts, with the log of the exposure as the offset."
            )
        if seen.high == 0:
            raise DataError(f"{name} is 0 in every row, so there is no rate to estimate.")
        seen.require_size(name, title, seen.high)


class Amounts(Counts):
    """0 or more, such as rates or trade flows."""

    name = "non-negative"
    whole = False

    def contains(self, y: Array) -> Array:
        return y >= 0


class Binary(Support):
    """0 or 1. With trials, the response is a proportion and the trials are its weight.

    Examples:
        >>> sr.bases.Binary().contains(np.array([0, 0.5, 2]))
        array([ True, False, False])
    """

    name = "binary"
    means = (EPS, 1 - EPS)
    whole = True
    binary = True

    def contains(self, y: Array) -> Array:
        return (y == 0) | (y == 1)

    def interior(self, y: Array) -> Array:
        return 0.1 + 0.8 * y

    def side(self, y: Array) -> Array:
        return 1.0 * (y == 1) - (y == 0)

    def check_values(self, rows: RowSource, name: str, title: str) -> None:
        seen = rows.reduce_parts(Seen.of, Seen.merge)
        if seen.low == seen.high and seen.low in (0, 1):
            raise DataError(
                f"{name} has the same outcome in every row, so there is nothing to explain."
            )
        if seen.low >= 0 and seen.high <= 1:
            if self.whole and not seen.counts:
                # Weights say how the proportions compare, which is all that quasi-likelihood needs.
                inside = 'base="beta", ' if seen.low > 0 and seen.high < 1 else ""
                raise (FractionsError if seen.weighted else DataError)(
                    f"{name} has proportions such as {seen.fraction:.10g}, which do not tell how "
                    "many trials lie behind them. Give the number of successes as the response, "
                    f'and trials=; or use {inside}base="logistic(quasi=True)" or base="ols".'
                )
        elif seen.inner == NONE_SEEN and seen.low < seen.high:
            raise DataError(
                f"{name} has the values {seen.low:g} and {seen.high:g}. Recode it as 0 and 1, with "
                "1 for the event, or name the event with event=. If they count successes, give "
                "trials=."
            )
        else:
            trials = ", or give trials= if it counts successes" if seen.counts else ""
            raise seen.refusal(name, title, "0 and 1, or two labels", trials)


class Shares(Binary):
    """From 0 to 1, with no known number of trials behind them."""

    name = "proportional"
    whole = False

    def contains(self, y: Array) -> Array:
        return (y >= 0) & (y <= 1)


class Proportions(Support):
    """Strictly between 0 and 1."""

    name = "proportion"
    means = (1e-100, 1 - EPS)

    def contains(self, y: Array) -> Array:
        return (y > 0) & (y < 1)

    def check_values(self, rows: RowSource, name: str, title: str) -> None:
        seen = rows.reduce_parts(Seen.of, Seen.merge)
        needs = "proportions strictly between 0 and 1"
        if seen.low > 0 and seen.high < 1:
            if seen.low == seen.high:
                raise DataError(f"{name} is {seen.low:g} in every row, so nothing varies.")
            return seen.require_size(name, title, seen.high)
        if seen.low < 0 or seen.high > 100 or seen.two_valued:
            raise seen.refusal(name, title, needs)
        span = f"{name} runs from {seen.low:g} to {seen.high:g}"
        quasi = 'base="logistic(quasi=True)", which models the same mean and takes both ends'
        if seen.high > 1:
            ends = f", and use {quasi}" if seen.low == 0 or seen.high == 100 else ""
            raise DataError(
                f"{span}, and {title} needs {needs}. If it is in percent, divide it by 100, as in "
                f'"I(y / 100) ~ x"{ends}. If not, use {seen.suited_base}.'
            )
        count = rows.reduce_parts(lambda part: int((~self.contains(part.y)).sum()), operator.add)
        ends = " or ".join(f"{end:g}" for end in (seen.low, seen.high) if end in (0, 1))
        raise DataError(
            f"{span}, and is exactly {ends} in {count:,} of its rows, but {title} needs {needs}. "
            f'Use {quasi}; or, for successes out of known trials, base="logistic" with trials=.'
        )


def _first(y: Array, where: Array) -> float:
    return y[where.argmax()] if where.any() else NONE_SEEN
