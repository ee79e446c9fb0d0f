"""What the bases with a joint likelihood, and their results, share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NoReturn, cast

import numpy as np
from numpy.random import Generator

from shrinkreg.bases.base import Base
from shrinkreg.bases.distribution import Distribution, Outcome
from shrinkreg.bases.glm import findings
from shrinkreg.bases.glm.generalised import too_far_out
from shrinkreg.bases.glm.maximum import (
    Survey,
    along_free,
    design_effect,
    finite,
    information,
    maximum_from,
    maximum_of_batch,
)
from shrinkreg.bases.joint.likelihood import JointLikelihood
from shrinkreg.bases.joint.surface import JointSurface
from shrinkreg.bases.ols import only_columns
from shrinkreg.bases.query import Query
from shrinkreg.bases.result import BaseFit, Context, Resampling, Scores
from shrinkreg.bases.support import Support
from shrinkreg.core.arrays import Array, ratio, side_by_side, with_ones
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.rows import Rows, RowSource, batch_shape, member_count
from shrinkreg.core.status import Status
from shrinkreg.errors import EstimationError, SpecificationError
from shrinkreg.notice import Notice
from shrinkreg.numerics.newton import maximise

DOUBLINGS = 12


@dataclass(frozen=True, kw_only=True)
class JointFit(BaseFit):
    """Its information is the curvature that the base's `terms` give at the estimate."""

    base: JointBase
    surface: JointSurface
    theta: Array  # (members, rank) where Newton's method stopped

    @property
    def means(self) -> Array:
        return super().means if self.base.has_intercept else self.surface.basis.means

    @property
    def pearson_share(self) -> Array:
        return np.zeros(())

    def settle(self, rows: RowSource, coordinates: Coordinates, coef: Array) -> Array:
        free = [*coordinates.split(rows.width)[0], *range(1 + rows.width, coef.shape[-1])]
        surface, each = self.surface_over(rows, coordinates), coef.reshape(-1, coef.shape[-1])
        # Moved along the quadratic, they may have left their range, so they start afresh.
        found, exists = along_free(surface, surface, each, free, afresh=True)
        if self.base.support.ranked and (far := np.flatnonzero(~exists)).size:
            found[far], exists[far] = _from_small_slopes(surface.take(far), each[far], free), True
        found[:, 0] *= self.base.has_intercept
        return np.where(exists[:, None], found, each).reshape(coef.shape)

    def needs_likelihood(self, width: int) -> Array:
        separated = np.asarray(self.status == Status.SEPARATED)
        if not self.base.support.ranked:
            return separated
        return separated | too_far_out(self.surface, self, width)

    def surface_over(self, rows: RowSource, coordinates: Coordinates) -> JointSurface:
        if coordinates.exact is None:
            return self.surface
        # The fit was found on fewer columns, within the restrictions.
        return self.base.surface_of(Survey.of(rows, coordinates.intercept != "none"))

    def outcome(self, sigma: float) -> Outcome:
        return Outcome(self.base.distribution)

    def gradients(self, rows: Rows, coef: Array) -> Scores:
        """The scores in the coefficients themselves, for one copy of each row."""
        eta, own = rows.linear_predictor(coef), coef[..., 1 + rows.width :]
        terms = self.base.terms(replace(rows, copies=None), np.atleast_2d(eta), np.atleast_2d(own))
        plain = with_ones(rows.matrix)
        plain[:, 0] = self.base.has_intercept
        along = ratio(terms.cross, terms.curvature[:, None])  # the part that moves with η
        rest = terms.own_score - along * terms.score[:, None]
        parts = side_by_side(plain, along.mT), terms.score, terms.curvature
        found = *parts, side_by_side(np.zeros(1 + rows.width), rest.mT)
        return Scores(*(found if eta.ndim > 1 else (each[0] for each in found)))

    def scores(self, rows: Rows, coef: Array, basis: Array) -> Scores:
        columns, score, curvature, rest = self.gradients(rows, coef)
        assert rest is not None
        return Scores(columns @ basis, score, curvature, rest @ basis)

    def resampling(self, rows: Rows, problem: Canonical) -> Resampling | None:
        return None

    def log_likelihood(self, context: Context) -> tuple[float, int] | None:
        surface = self.surface_over(context.data.rows, context.coordinates)
        cost = float(surface.summed(surface.theta(context.coef)[None]).cost[0])
        return -cost, 0 if self.base.has_intercept else -1

    def least_cost(self) -> float:
        """Minus the log-likelihood at its supremum."""
        if self.status & ~Status.SEPARATED:
            raise EstimationError(f"Without those terms, {self.base.title} did not converge.")
        start = self.surface.guess(1) if self.status else self.theta
        return float(maximise(self.surface, start, gain=1e-10).cost[0])

    def cause(self, context: Context, remedy: str) -> str | None:
        if not self.status & Status.SEPARATED:
            return None
        surface = self.surface_over(context.data.rows, context.coordinates)
        return findings.no_maximum(surface, context, remedy, self.base)

    def warnings(self, context: Context) -> Iterator[Notice]:
        if self.status:  # yet there is an estimate, so a penalty gave it
            surface = self.surface_over(context.data.rows, context.coordinates)
            yield findings.penalised(surface, context, self.base)

    def statistics(self, context: Context) -> dict[str, float]:
        found = self.log_likelihood(context)
        return {} if found is None else {"log-likelihood": found[0]}


@dataclass(frozen=True, eq=False, kw_only=True)
class JointLaw(Distribution):
    """Stands for a distribution that its mean does not fix, and tells only what kind it is."""

    dispersed = False

    base: JointBase

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.base.name

    @property
    def support(self) -> Support:  # type: ignore[override]
        return self.base.support

    @property
    def has_dispersion(self) -> bool:
        return self.base.takes_sigma

    def _refuse(self, *_: Any) -> NoReturn:
        raise SpecificationError(
            f"This needs a response whose mean fixes its distribution, and {self.base.title} has "
            "coefficients of its own as well."
        )

    variance = deviance = log_density = draw = predictive = _refuse  # type: ignore[assignment]


@dataclass(frozen=True)
class JointBase(JointLikelihood, Base):
    """A base that maximises a likelihood in the slopes and in auxiliary coefficients.

    A subclass gives what `JointLikelihood` asks for, a `link`, and the abstract methods here.

    Attributes:
        support: the values that the response may take.
        takes_sigma: whether `draw` uses a study's σ.

    Examples:
        >>> issubclass(sr.bases.Ordinal, sr.bases.JointBase)
        True
    """

    support: ClassVar[Support]
    takes_sigma: ClassVar[bool] = False
    result: ClassVar[type[JointFit]] = JointFit
    surface_type: ClassVar[type[JointSurface]] = JointSurface

    joint = True
    has_intercept = True
    additive = False
    ratio_test = "likelihood-ratio tests"

    @abstractmethod
    def expected(self, rows: Rows, eta: Array, auxiliary: Array) -> Array: ...

    @abstractmethod
    def draw(
        self, eta: Array, dispersion: float, rng: Generator, count: int
    ) -> Mapping[str, Array]: ...

    @abstractmethod
    def predict(self, query: Query) -> dict[str, Any]: ...

    @property
    def distribution(self) -> Distribution:
        return JointLaw(base=self)

    @property
    def loss_name(self) -> str:
        return "deviance"

    def level(self, auxiliary: Array) -> Array:
        return auxiliary @ ratio(self.absorbs, self.absorbs @ self.absorbs)

    def shares_model_with(self, other: Base) -> bool:
        return self == other

    def surface_of(self, survey: Survey) -> JointSurface:
        return self.surface_type.over(survey.columns, self)

    def fit(self, rows: RowSource, intercept: bool) -> JointFit:
        survey, batch = Survey.of(rows, intercept), batch_shape(rows)
        surface = self.surface_of(survey)
        if survey.sample is None:
            optimum, status = maximum_of_batch(surface, member_count(rows))
        else:  # whose fit saves most of the passes over many rows
            few = surface.on(survey.sample)
            rough = maximise(few, few.guess(1), iterations=10)
            start = rough.theta if rough.converged.all() else surface.guess(1)
            optimum, status = maximum_from(surface, start)
        root, theta, weight = finite(status, optimum.root, optimum.theta, optimum.extra)
        return self.result(
            information(surface, root, theta, weight, survey.count),
            survey.spread,
            status.reshape(batch),
            design_effect(rows, survey.sample),
            self.own_names,
            base=self,
            surface=surface,
            theta=theta,
        )

    def likelihood_lost(
        self, fit: BaseFit, rows: RowSource, intercept: bool, kept: list[int]
    ) -> tuple[float, int]:
        whole, fewer = cast(JointFit, fit), self.fit(only_columns(rows, kept), intercept)
        lost = 2 * (fewer.least_cost() - whole.least_cost())
        return lost, whole.surface.rank - fewer.surface.rank


def _from_small_slopes(surface: JointSurface, coef: Array, free: list[int]) -> Array:
    """The best thresholds for huge slopes, where the likelihood is too straight to guide Newton's
    method from afar. So they are followed as the slopes grow."""
    coef = along_free(surface, surface, coef / 2**DOUBLINGS, free, afresh=True)[0]
    for _ in range(DOUBLINGS):
        coef = along_free(surface, surface, 2 * coef, free)[0]
    return coef
