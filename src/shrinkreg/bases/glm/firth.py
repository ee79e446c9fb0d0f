"""Firth's bias-reduced fit: the likelihood times Jeffreys' prior. It exists under separation."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import numpy as np

from shrinkreg.bases.glm.generalised import GeneralisedLinear, GlmFit
from shrinkreg.bases.glm.likelihood import CanonicalLink
from shrinkreg.bases.glm.logistic import LINKED, LOGISTIC
from shrinkreg.bases.glm.maximum import Setup, along_free
from shrinkreg.bases.glm.poisson import POISSON
from shrinkreg.bases.glm.surface import Surface, predictor
from shrinkreg.bases.ols import only_columns, plain_problem
from shrinkreg.bases.result import BaseFit
from shrinkreg.core.arrays import Array, add_each, dot, weighted_gram
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.rows import Rows, RowSource
from shrinkreg.core.status import Status
from shrinkreg.errors import SpecificationError, unknown
from shrinkreg.numerics import cholesky
from shrinkreg.numerics.newton import Objective, Optimum, Point, maximise, maximise_along, patched

MODELS = {"logistic": LOGISTIC, "poisson": POISSON}
EXACT_WORK = 3_000_000  # rows × columns³, up to which the penalty's exact curvature repays its cost
STEPS, PLAIN_STEPS = 500, 25  # the second are enough to pass a value a million times too large
MUCH_LIKELIHOOD = 1.0  # in its log


@dataclass(frozen=True)
class Jeffreys:
    """The log-likelihood plus half the log-determinant of the information."""

    surface: Surface

    @property
    def exact(self) -> bool:
        held = self.surface.held
        return held is not None and held.size * self.surface.rank**2 <= EXACT_WORK

    @property
    def tolerance(self) -> float:
        return self.surface.tolerance * (1 if self.exact else 0.01)  # the last step gains less

    def at(self, theta: Array) -> Point:
        plain, exact = self.surface.at(theta), self.exact
        likelihood = cast(CanonicalLink, self.surface.likelihood)
        root, _ = cholesky.solve(plain.curvature, plain.score)
        left_out, inverse_root = cholesky.pivots(root) == 0, cholesky.inverse(root)

        def penalty(block: Rows, columns: Array) -> tuple:
            """Its score and curvature."""
            eta, weights = predictor(block, columns, theta), block.total_weights
            weight = likelihood.information(eta) * (1 if weights is None else weights)
            first, second = likelihood.weight_slopes(eta)
            whitened = columns @ inverse_root
            leverage = weight * dot(whitened, whitened)
            score = (leverage * first) @ columns / 2
            if not exact:  # as if the leverages were fixed
                return score, weighted_gram(columns, leverage * (first**2 - second) / 2)
            slopes = _information_slopes(columns, weight * first, inverse_root)
            return score, (slopes @ slopes.mT - weighted_gram(columns, leverage * second)) / 2

        score, curvature = self.surface.reduce(penalty, add_each)
        curvature = plain.curvature + curvature
        if exact:  # the objective is not concave everywhere, so make negative eigenvalues positive
            not_positive = cholesky.pivots(cholesky.solve(curvature, score)[0]) == 0
            indefinite = (not_positive & ~left_out).any(axis=1)
            values, vectors = np.linalg.eigh(curvature[indefinite])
            curvature[indefinite] = vectors * np.abs(values)[:, None, :] @ vectors.mT
        # A direction whose information has vanished counts as having a very small one.
        half_log_det = np.log(np.where(left_out, 1e-20, cholesky.pivots(root))).sum(axis=-1)
        return Point(plain.cost - half_log_det, plain.score + score, curvature, plain.extra)

    def take(self, members: Array) -> Jeffreys:
        return Jeffreys(self.surface.take(members))


def _information_slopes(columns: Array, weight_slope: Array, inverse_root: Array) -> Array:
    """(members, r, r²): the information's derivative in each coefficient, whitened, as a row."""
    members, r, _ = inverse_root.shape
    pairs = (columns[:, :, None] * columns[:, None, :]).reshape(len(columns), r * r)
    slopes = ((columns.T * weight_slope[:, None, :]) @ pairs).reshape(members, r, r, r)
    whitened = inverse_root.mT[:, None] @ slopes @ inverse_root[:, None]
    return whitened.reshape(members, r, r * r)


def _higher_peak(surface: Surface, optimum: Optimum) -> Optimum:
    """The penalty rewards a slope near 0 on a column with one far-out value, which makes a second
    peak. So a member that gave up much likelihood climbs again, from the likelihood's own top."""
    plain = maximise(surface, optimum.theta, iterations=PLAIN_STEPS)
    doubted = np.flatnonzero(surface.at(optimum.theta).cost - plain.cost > MUCH_LIKELIHOOD)
    if not doubted.size:
        return optimum
    objective, here = Jeffreys(surface.take(doubted)), optimum.theta[doubted]
    # Under separation that top is far too far, so a place on the way is tried too.
    starts = np.stack([here + share * (plain.theta[doubted] - here) for share in (1, 1 / 10)])
    best = np.argmin([np.nan_to_num(objective.at(each).cost, nan=np.inf) for each in starts], 0)
    # There the column has so little curvature left that rounding keeps the steps long.
    again = maximise(objective, starts[best, np.arange(len(best))], iterations=STEPS, gain=1e-9)
    higher = again.converged & (again.cost < optimum.cost[doubted] - 1e-6)
    return patched(optimum, doubted[higher], Optimum(*(values[higher] for values in again)))


class FirthFit(GlmFit):
    def settle(self, rows: RowSource, coordinates: Coordinates, coef: Array) -> Array:
        """Under the same penalty, so that no shrinkage gives Firth's estimate."""
        surface, free = self.surface_over(rows, coordinates), coordinates.split(rows.width)[0]
        found, _ = along_free(Jeffreys(surface), surface, coef.reshape(-1, coef.shape[-1]), free)
        return found.reshape(coef.shape)


@dataclass(frozen=True)
class Firth(GeneralisedLinear):
    """Firth's bias-reduced regression, whose estimate is finite even under separation.

    A response with fractions is refused.

    Args:
        model: "logistic" or "poisson".

    Examples:
        >>> x, y = np.arange(6.0)[:, None], [0, 0, 0, 1, 1, 1]
        >>> round(float(sr.fit(x, y, "none", base=sr.bases.Firth()).coef.iloc[1]), 3)
        1.129
    """

    name = "firth"
    title = "Firth's regression"
    source = "Firth 1993"
    allows_for = frozenset({"separation"})
    profile_name = "penalised profile likelihood"
    ratio_test = "penalised likelihood-ratio tests"
    result = FirthFit

    model: str = "logistic"

    def __post_init__(self) -> None:
        if isinstance(self.model, str) and self.model in LINKED:
            raise SpecificationError(
                f"Jeffreys' prior removes the bias only under the logit link, so 'firth' has no "
                f'{self.model} model. Use base="{self.model}" with the default estimator, which is '
                'finite under separation too; or base="firth".'
            )
        if not isinstance(self.model, str) or self.model not in MODELS:
            raise SpecificationError(
                unknown("model for the base 'firth' named", self.model, MODELS)
            )

    @property
    def likelihood(self) -> CanonicalLink:
        return MODELS[self.model]

    def objective(self, surface: Surface) -> Objective:
        return Jeffreys(surface)

    def estimate(self, setup: Setup) -> tuple[Surface, Optimum, Array]:
        surface = setup.surface
        # Without many rows, the maximum likelihood estimate may be far off, or at infinity.
        start = setup.start() if setup.sample else surface.guess(setup.members)
        optimum = _higher_peak(surface, maximise(Jeffreys(surface), start, iterations=STEPS))
        return surface, optimum, Status.NOT_CONVERGED.where(~optimum.converged)

    def likelihood_lost(
        self, fit: BaseFit, rows: RowSource, intercept: bool, kept: list[int]
    ) -> tuple[float, int]:
        """Both fits keep the penalty of the whole model, or their likelihoods would not compare."""
        surface = cast(GlmFit, fit).surface
        narrow = Setup.of(only_columns(rows, kept), self.likelihood, intercept).surface
        axes = np.zeros((narrow.rank, 1 + rows.width))
        axes[:, [0, *(j + 1 for j in kept)]] = narrow.basis.coef(np.eye(narrow.rank))
        directions, objective = np.linalg.qr(surface.theta(axes).T)[0], Jeffreys(surface)
        start = surface.guess(1) @ directions @ directions.T
        top = maximise(objective, surface.theta(plain_problem(fit, intercept).coef(1.0))[None])
        loss = maximise_along(objective, start, directions).cost - top.cost
        return 2 * float(loss[0]), surface.rank - narrow.rank
