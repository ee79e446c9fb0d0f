"""What a base is: an unshrunk estimator, reported as an equivalent least-squares problem."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial
from types import MappingProxyType
from typing import Any, ClassVar, Literal, Protocol, Self

import numpy as np
from numpy.random import Generator

from shrinkreg import checks
from shrinkreg.bases.distribution import Distribution, Gaussian
from shrinkreg.bases.likeness import Evidence, Likeness
from shrinkreg.bases.links import Identity, Link
from shrinkreg.bases.query import Query, slopes_of
from shrinkreg.bases.result import BaseFit
from shrinkreg.bases.support import NamedRows
from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows, RowSource
from shrinkreg.errors import SpecificationError

# The ways in which data depart from a plain model.
Departure = Literal[
    "outliers",
    "leverage",
    "serial correlation",
    "unequal variance",
    "overdispersion",
    "separation",
    "extra zeros",
]


class Costs(Protocol):
    """Minus a log-likelihood that is no sum over rows, at linear predictors (..., members, n)."""

    @property
    def cost(self) -> Array: ...

    @property
    def row_costs(self) -> Array:
        """Shares of it before the weights, which move as it does when the rows are reweighted."""


@dataclass(frozen=True, eq=False)
class Base(ABC):
    """An unshrunk estimator. A subclass's fields are its settings, and have defaults.

    The class attributes are all that the rest of the package asks of a base. As they stand, they
    describe a response that is the linear predictor plus errors.

    Attributes:
        name: the word for it in `base=`.
        title: as it reads in a sentence.
        source: a short citation.

    Examples:
        >>> huber = sr.bases.Huber(c=2)
        >>> huber.label, sorted(huber.allows_for)
        ('huber(c=2)', ['outliers'])
    """

    name: ClassVar[str]
    title: ClassVar[str]
    source: ClassVar[str]

    additive: ClassVar[bool] = True  # the response is the linear predictor plus errors
    joint: ClassVar[bool] = False  # a row's distribution needs more than its linear predictor
    has_intercept: ClassVar[bool] = True  # if not, its columns are still centred, and it is 0
    scales: ClassVar[tuple[str, ...]] = ()  # what `predict` gives, besides the response and link
    ordered: ClassVar[bool] = False  # the rows are a time series
    censored: ClassVar[bool] = False  # the response is a time, with the extra column "status"
    coupled: ClassVar[bool] = False  # a row's likelihood depends on the others: see `Costs`
    closed_form: ClassVar[bool] = False  # its fit is the rows' own factor, so fits can be merged
    quick: ClassVar[bool] = False  # a batch takes only a few passes
    one_at_a_time: ClassVar[bool] = False  # a batch takes as long as its members would alone
    refit_when_restricted: ClassVar[bool] = True  # its weights depend on its estimate
    allows_for: ClassVar[frozenset[Departure]] = frozenset()
    # The base to turn to from this one, for a departure that it does not allow for.
    remedies: ClassVar[Mapping[Departure, str]] = MappingProxyType({})
    ratio_test: ClassVar[str | None] = None  # the name of what `likelihood_lost` gives, if anything
    read_by_effects: ClassVar[bool] = False  # its summary needs the marginal effects
    robustness: ClassVar[int] = 3  # of two bases, the higher assumes less and judges the other

    def __eq__(self, other: object) -> bool:
        """Equal bases share one fit, so settings count even if they are not dataclass fields."""
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(type(self))

    @abstractmethod
    def fit(self, rows: RowSource, intercept: bool) -> BaseFit:
        """Fit each member of a batch with at most one axis. A failure is a status."""

    @property
    def distribution(self) -> Distribution:
        """Of the response, before any parameter of its own is estimated."""
        return Gaussian()

    @property
    def link(self) -> Link:
        return Identity()

    @property
    def known_dispersion(self) -> bool:
        return not self.distribution.dispersed

    @property
    def has_own_intervals(self) -> bool:
        """Whether its result may give better ones than Wald's."""
        return False

    @property
    def ratio(self) -> str | None:
        """What exp(coefficient) is called, if it is a ratio."""
        return self.link.ratio(self.distribution.mean_name)

    @property
    def label(self) -> str:
        """The name with any settings that the user changed, such as "huber(c=2)"."""
        values = ((f.name, getattr(self, f.name), f) for f in fields(self) if f.repr)
        changed = ", ".join(f"{name}={value}" for name, value, f in values if value != f.default)
        return f"{self.name}({changed})" if changed else self.name

    @property
    def settings(self) -> dict[str, Any]:
        """What a saved fit keeps, to make it again. A link goes by its name."""
        values = {f.name: getattr(self, f.name) for f in fields(self)}
        return {name: str(v) if isinstance(v, Link) else v for name, v in values.items()}

    def check_count(self, setting: str, most: int = 100_000) -> None:
        """Refuse a setting that should count something, and does not."""
        name = f"The setting {setting} of the base '{self.name}'"
        checks.count(name, getattr(self, setting), 1, most)

    def check(self, data: NamedRows) -> None:
        """Refuse a response that does not suit this base, naming a base that does."""
        if self.ordered and data.rows.has_counts:
            raise SpecificationError(
                f"The base '{self.name}' takes each row as one period, so counts= has no meaning "
                "for it. If a row is the mean of several values, give their number as weights=."
            )
        self.check_formula(data)
        self.distribution.support.check(data, self.title)

    def check_formula(self, data: NamedRows) -> None:
        if data.has_zero_terms and "extra zeros" not in self.allows_for:
            raise SpecificationError(
                f"The terms after '|' predict a count's extra zeros, which {self.title} does not "
                'have. Use base="zip" or base="zinb". For fixed effects, write + C(g).'
            )

    def can_fit(self, y: Array) -> Array:
        """Whether each value can be a response, with the settings as they are."""
        return self.distribution.support.contains(y)

    def check_intercept(self, intercept: str) -> None:
        """Refuse a choice about an intercept that the model does not have."""
        if not self.has_intercept and intercept != "free":
            raise SpecificationError(
                f"There is no intercept in {self.title}, so none can be shrunk or left out. "
                "Drop intercept=, and any '- 1' or '+ 0' in the formula."
            )

    @classmethod
    def recognises(cls, seen: Evidence) -> Likeness | None:
        """For the diagnosis: whether a response that another base was given looks like its own."""
        return None

    def suited_to(self, data: NamedRows) -> Self:
        """The base once it is checked, with any setting that the response decides."""
        self.check(data)
        return self

    def shares_model_with(self, other: Self) -> bool:
        """Whether the covariances that the two report can both be right."""
        errors = {"serial correlation", "unequal variance"}
        same_errors = self.allows_for & errors == other.allows_for & errors
        same_distribution = type(self.distribution) is type(other.distribution)
        return same_errors and same_distribution and self.link == other.link

    def with_gaps(self, missing: Array) -> Self:
        """For a time series in which `missing[i]` periods were dropped after row i."""
        return self

    def mean(self, eta: Array) -> Array:
        """The expected response, from the linear predictor."""
        return self.link.mean(eta)

    # A `joint` base overrides these. Rows' `auxiliary` coefficients are (..., 1 or n, K).

    @property
    def own_names(self) -> tuple[str, ...]:
        """Those of the auxiliary coefficients."""
        return ()

    @property
    def auxiliary_ratios(self) -> Mapping[str, Sequence[str]]:
        """Those that are logs of ratios, under the title of their table."""
        return {}

    def observed(self, rows: Rows) -> Array:
        """What `expected` is the mean of."""
        return rows.y

    def expected(self, rows: Rows, eta: Array, auxiliary: Array) -> Array:
        """Each row's mean response."""
        return self.mean(eta)

    def expected_slopes(self, rows: Rows, eta: Array, auxiliary: Array) -> Array:
        """(1 + K, ..., n): those of `expected`, in `eta` and in each auxiliary coefficient."""
        if not self.joint:
            return self.link.mean_slope(eta)[None]
        return slopes_of(partial(self.expected, rows), eta, auxiliary)

    def variance(self, rows: Rows, eta: Array, auxiliary: Array) -> Array:
        """That of each row's response, before its weight and any dispersion."""
        return self.distribution.variance(self.expected(rows, eta, auxiliary))

    def level(self, auxiliary: Array) -> Array:
        """(..., 1 or n) without an intercept: what the linear predictor is measured against."""
        return np.zeros(auxiliary.shape[:-1])

    def draw(
        self, eta: Array, dispersion: float, rng: Generator, count: int
    ) -> Mapping[str, Array]:
        """For a study: (count, n) responses as "y", and any of the rows' extras by name. The first
        ones do not depend on `count`."""
        distribution = self.distribution.with_dispersion(dispersion)
        return {"y": distribution.draw_replications(self.mean(eta), rng, count)}

    def predict(self, query: Query) -> dict[str, Any]:
        """The columns of a prediction, of which the first is "prediction"."""
        raise NotImplementedError

    def for_saving(self, record: Mapping[str, Array]) -> Mapping[str, Array]:
        """A fit's `record`, without what would give a row away."""
        return record

    def measures(
        self, rows: Rows, eta: Array, auxiliary: Array, fold: Array
    ) -> Iterator[tuple[str, Array]]:
        """For `sr.validate`, in place of those of a mean: the name of each, the main one first, and
        its value for each model's held-out `eta` (models, n)."""
        yield from ()

    @property
    def loss_name(self) -> str:
        return "squared error"

    def loss(self, y: Array, eta: Array, scale: Array) -> Array:
        """Each held-out row's prediction loss. `scale` is the σ of the fit to all the rows."""
        return (y - eta) ** 2

    def held_out_loss(self, rows: Rows, eta: Array, auxiliary: Array, scale: Array) -> Array:
        """The same, for a base that also needs the rows' extras or its auxiliary coefficients."""
        return self.loss(rows.y, eta, scale)

    def coupled_costs(self, rows: Rows) -> Callable[[Array], Costs]:
        """In place of that, where rows are `coupled`: a function of all their linear predictors."""
        raise NotImplementedError

    def likelihood_lost(
        self, fit: BaseFit, rows: RowSource, intercept: bool, kept: list[int]
    ) -> tuple[float, int]:
        """Twice the log-likelihood that `fit` would lose, at dispersion 1, with only the `kept`
        predictors; and the rank that it would lose."""
        raise SpecificationError(f"There is no likelihood-ratio test for {self.title}.")
