"""Zero-inflated Poisson and negative binomial regression."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from shrinkreg.bases.glm.exposure import refuse_unlogged
from shrinkreg.bases.glm.maximum import Survey, design_effect, finite, information
from shrinkreg.bases.glm.negbin import NegativeBinomial, NegativeBinomialCounts
from shrinkreg.bases.glm.poisson import POISSON
from shrinkreg.bases.inflated import counts
from shrinkreg.bases.inflated.mixture import Mixture, Odds
from shrinkreg.bases.inflated.prediction import SCALES, Predictions
from shrinkreg.bases.inflated.result import InflatedFit
from shrinkreg.bases.inflated.surface import InflatedSurface, Whitened, highest
from shrinkreg.bases.joint.base import JointBase
from shrinkreg.bases.joint.likelihood import JointTerms
from shrinkreg.bases.likeness import Evidence, Likeness
from shrinkreg.bases.links import Link, Log
from shrinkreg.bases.query import Query
from shrinkreg.bases.support import Counts, NamedRows
from shrinkreg.checks import is_number
from shrinkreg.core.arrays import Array, ratio
from shrinkreg.core.rows import Rows, RowSource, batch_shape, member_count
from shrinkreg.core.zeros import PREFIX, zero_columns
from shrinkreg.errors import DataError, LimitError, SpecificationError, listing

STUDY_SHARE = 0.2
MOST_COLUMNS = 200  # of the zeros' part, which is not shrunk
LEAST_EXTRA_ZEROS = 0.01  # of the rows. A negative binomial fit bends to hide most of them
CLEAR_AIC = 6  # a gain that chance gives about once in 400


@dataclass(frozen=True)
class ZeroInflatedPoisson(JointBase):
    """Poisson counts with a log link, some of which are replaced by extra zeros.

    The chance of an extra zero is a constant, or a logistic function of the terms after '|' in the
    formula. Those are not shrunk.

    Args:
        share: in a study, the true share of extra zeros. By default it is 0.2.
        columns: the names of the zeros' slopes. A fit learns them.

    Examples:
        >>> possums = sr.datasets.load("possum_diversity")
        >>> list(sr.fit("species ~ stags | bark", possums, base="zip").terms)
        ['Intercept', 'stags', 'zeros: Intercept', 'zeros: bark']
    """

    name = "zip"
    title = "zero-inflated Poisson regression"
    source = "Lambert 1992"
    support = Counts()
    scales = SCALES
    allows_for = frozenset({"extra zeros"})
    remedies = MappingProxyType({"overdispersion": "zinb"})
    robustness = 4

    share: float | None = None
    columns: Sequence[str] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        if self.share is not None and not (is_number(self.share) and 0 <= self.share < 1):
            raise SpecificationError(
                f"share is the chance of an extra zero, from 0 to below 1, not {self.share!r}."
            )
        names = self.columns if isinstance(self.columns, list | tuple) else [None]
        if not all(isinstance(name, str) and name.startswith(PREFIX) for name in names):
            raise SpecificationError(
                "Write the zeros' predictors in the formula, as in 'y ~ a + b | c'."
            )
        vars(self)["columns"] = tuple(names)

    @property
    def mixture(self) -> Mixture:
        return Mixture(tuple(self.columns), np.inf)

    @classmethod
    def recognises(cls, seen: Evidence) -> Likeness | None:
        """Overdispersion alone gives many zeros too, so the negative binomial must also lose."""
        if (chances := seen.chance_of_zero()) is None:
            return None
        zeros, expected = np.count_nonzero(seen.y == 0), chances.sum()
        if zeros - expected < LEAST_EXTRA_ZEROS * len(seen.y):
            return None
        own, other = seen.aic(cls.name), seen.aic("zinb" if cls.name == "zip" else "zip")
        if own + CLEAR_AIC > min(seen.aic(None), seen.aic("negbin")) or other < own:
            return None
        text = (
            f"The response '{seen.response}' is 0 in {zeros:,} of the {len(seen.y):,} rows, and a "
            "model with extra zeros fits it clearly better than one with overdispersion alone."
        )
        return Likeness("counts with extra zeros", text, "Use {}.", sure=True)

    @property
    def link(self) -> Link:
        return Log()

    @property
    def ratio(self) -> str:
        return "rate ratio"

    @property
    def auxiliary_ratios(self) -> Mapping[str, Sequence[str]]:
        return {"Odds ratios of an extra zero": self.columns} if self.columns else {}

    def suited_to(self, data: NamedRows) -> Self:
        """With the columns that the formula gives the zeros."""
        self.check(data)
        refuse_unlogged(data, POISSON)
        if self.share is not None:
            raise SpecificationError(
                "share is the true share of extra zeros in a study. A fit estimates it, so leave "
                "that out."
            )
        columns = data.rows.reduce_parts(lambda part: tuple(zero_columns(part)), max)
        if len(columns) > MOST_COLUMNS:
            raise LimitError(
                f"The part after '|' has {len(columns):,} columns. It is not shrunk, and its limit "
                f"is {MOST_COLUMNS}."
            )
        learnt = self if columns == self.columns else replace(self, columns=columns)
        if (aliased := Whitened.of(data.rows, learnt.mixture).aliased).any():
            names = [columns[j].removeprefix(PREFIX) for j in np.flatnonzero(aliased)]
            raise DataError(
                f"After '|', {listing(names)} {'are' if names[1:] else 'is'} constant or fixed by "
                "the earlier columns. That part is not shrunk, so leave out what it repeats."
            )
        return learnt

    # The likelihood

    @property
    def own_names(self) -> tuple[str, ...]:
        return self.mixture.own_names

    def terms(self, rows: Rows, eta: Array, own: Array) -> JointTerms:
        return self.mixture.terms(rows, eta, own)

    def start(self, rows: RowSource) -> tuple[Array, Array]:
        return self.mixture.start(rows)

    def held_out_loss(self, rows: Rows, eta: Array, auxiliary: Array, scale: Array) -> Array:
        return self.mixture.held_out_loss(rows, eta, auxiliary)

    def surface_of(self, survey: Survey) -> InflatedSurface:
        return InflatedSurface.over(survey.columns, self.mixture)

    def fit(self, rows: RowSource, intercept: bool) -> InflatedFit:
        survey, batch = Survey.of(rows, intercept), batch_shape(rows)
        surface, members = self.surface_of(survey), member_count(rows)
        summit = highest(surface, members, survey.sample)
        optimum, status, _ = summit
        root, theta, scatter = finite(status, optimum.root, optimum.theta, optimum.extra)
        tested = np.zeros(members)
        if self.mixture.theta == np.inf:  # only the positive counts show their variance
            squares, positive = surface.pearson(theta)
            free, every = positive - surface.basis.inner.rank, optimum.extra - surface.rank
            tested = np.where((free > 0) & (every > 0) & (status == 0), ratio(free, every), 0)
            scatter = np.where(tested > 0, ratio(squares, tested), scatter)
        return InflatedFit(
            information(surface, root, theta, scatter, survey.count),
            survey.spread,
            status.reshape(batch),
            design_effect(rows, survey.sample),
            self.own_names,
            base=self,
            surface=surface,
            theta=theta,
            tested=tested.reshape(batch),
            mixture=self.mixture,
            summit=summit,
        )

    # What follows from the linear predictor and the auxiliary coefficients

    def expected(self, rows: Rows, eta: Array, auxiliary: Array) -> Array:
        return Odds.of(self.mixture.log_odds(rows, auxiliary)).complement * counts.exp(eta)

    def expected_slopes(self, rows: Rows, eta: Array, auxiliary: Array) -> Array:
        mean, mixture = self.expected(rows, eta, auxiliary), self.mixture
        by_zeta = -mean * Odds.of(mixture.log_odds(rows, auxiliary)).chance
        slopes = np.zeros((1 + auxiliary.shape[-1], *mean.shape))
        slopes[: 1 + mixture.width] = mean, *(by_zeta * z for z in mixture.design(rows).T)
        return slopes

    def variance(self, rows: Rows, eta: Array, auxiliary: Array) -> Array:
        share, mean = Odds.of(self.mixture.log_odds(rows, auxiliary)), counts.exp(eta)
        excess = share.chance + self.mixture.excess(auxiliary)
        return share.complement * mean * (1 + excess * mean)

    def draw(
        self, eta: Array, dispersion: float, rng: Generator, count: int
    ) -> Mapping[str, Array]:
        share = STUDY_SHARE if self.share is None else self.share
        kept = rng.spawn(1)[0].random((count, len(eta))) >= share  # in a stream of their own
        law = NegativeBinomialCounts(dispersion) if self.takes_sigma else POISSON.distribution
        return {"y": kept * law.draw_replications(counts.exp(eta), rng, count)}

    def predict(self, query: Query) -> dict[str, Any]:
        return Predictions(self.mixture, query).columns()


@dataclass(frozen=True)
class ZeroInflatedNegativeBinomial(ZeroInflatedPoisson):
    """The same for counts with variance μ + μ²/θ. A study draws them with 1/θ = σ².

    Args:
        share, columns: as for `ZeroInflatedPoisson`.
        theta: by default it is estimated, as the coefficient "log θ".

    Examples:
        >>> possums = sr.datasets.load("possum_diversity")
        >>> sr.fit("species ~ stags", possums, base="zinb(theta=4)").statistics["θ"]
        4.0
    """

    name = "zinb"
    title = "zero-inflated negative binomial regression"
    source = "Greene 1994"
    takes_sigma = True
    allows_for = frozenset({"extra zeros", "overdispersion"})
    remedies = MappingProxyType({})
    robustness = 5

    theta: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        NegativeBinomial(self.theta)  # which checks it

    @property
    def mixture(self) -> Mixture:
        return Mixture(tuple(self.columns), self.theta)
