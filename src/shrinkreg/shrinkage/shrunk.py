"""What a shrinker makes of a canonical problem, and the statistics that follow from that."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shrinkreg.core.arrays import Array, dot, ratio, side_by_side, times
from shrinkreg.core.caching import cached_property
from shrinkreg.core.canonical import Canonical


class Shrunk(ABC):
    """An estimate, with the parameters held fixed. Its leading axes are candidates and members.

    A shrinker returns a `Filtered` if it keeps a share of each direction, and else a `Solved`.
    """

    problem: Canonical
    factors: Array | None  # (..., m) the share that each direction keeps, if there is one
    selects: Array | bool = False  # (...) the data chose which coefficients are at the target

    @property
    @abstractmethod
    def scaled(self) -> Array:
        """(..., shrunk) the coefficients in the fit's coordinates, measured from the target."""

    @property
    @abstractmethod
    def jacobian(self) -> Array:
        """(..., shrunk, m) the derivative of `scaled` by the base's alpha; NaN if there is none."""

    @property
    def alpha(self) -> Array:
        """(..., m) canonical coefficients. On wide data they may be only part of `scaled`."""
        return times(self.problem.vectors.mT, self.scaled)

    @property
    def coef(self) -> Array:
        """(..., 1 + p) in data units, with the free coefficients re-solved on the quadratic."""
        return self.problem.anchor + self.in_data_units(self.scaled[..., None])[..., 0]

    @property
    def finite(self) -> Array:
        """(...) whether the shrinker gave an estimate."""
        return np.asarray(np.isfinite(self.scaled).all(axis=-1))

    @property
    def unchanged(self) -> bool:
        """Whether every member is known to be the base's estimate."""
        return False

    @property
    def df(self) -> Array:
        """(...) the effective number of shrunk coefficients: the trace of the Jacobian."""
        return np.asarray((self.problem.vectors * self.jacobian).sum(axis=(-2, -1)))

    @property
    def df_saved(self) -> Array:
        """(...) the base's rank less `df`."""
        return self.problem.p - self.df

    @property
    def rss(self) -> Array:
        """(...) on the base's quadratic."""
        return self.problem.rss + dot((self.alpha - self.problem.alpha) ** 2, self.problem.lam)

    @property
    def bias(self) -> Array:
        """(..., 1 + p) in data units, taking the base estimate as the truth."""
        return self.coef - self.problem.coef(1.0)

    @property
    def mse(self) -> Array:
        """(...) the plug-in mean squared error, in the fit's coordinates."""
        variance = (self.scaled_root**2).sum(axis=(-2, -1))
        return self.problem.sigma2 * variance + self.distance(1.0)

    def distance(self, factors: Array | float) -> Array:
        """(...) the squared distance, in the fit's coordinates, to the filter with `factors`."""
        gap = self.scaled - times(self.problem.vectors, factors * self.problem.alpha)
        return dot(gap, gap)

    @property
    def scaled_root(self) -> Array:
        """(..., shrunk, k): L with Cov(scaled) = σ² L Lᵀ."""
        if self.problem.noise is None:
            return self.jacobian * ratio(1, np.sqrt(self.problem.lam))[..., None, :]
        return self.jacobian @ self.problem.noise

    @property
    def covariance_root(self) -> Array:
        """(..., 1 + p, k): L with Cov(coef) = σ² L Lᵀ."""
        return side_by_side(self.problem.free_root, self.in_data_units(self.scaled_root))

    def carry(self, root: Array) -> Array:
        """The root of the estimate's covariance, from any such root for the base's."""
        lost = self.in_data_units(self.problem.vectors - self.jacobian)
        return root - lost @ self.problem.components(root)

    def toward_base(self, share: float) -> Shrunk:
        """`share` of the base's estimate, and the rest of this one."""
        base = Filtered(self.problem, 1.0 * (self.problem.lam > 0))
        return Solved(
            self.problem,
            share * base.scaled + (1 - share) * self.scaled,
            lambda: share * base.jacobian + (1 - share) * self.jacobian,
        )

    def in_data_units(self, scaled: Array) -> Array:
        return self.problem.axes.in_data_units(scaled)


@dataclass
class Solved(Shrunk):
    """What a `Shrinker` that is not a filter returns.

    Args:
        problem: the canonical problem that was solved.
        estimate: (..., shrunk) the coefficients in the fit's coordinates, measured from the target.
        differentiate: gives their derivative (..., shrunk, m) by `problem.alpha`, and is called
            only if that is needed. Without it, df, standard errors and MSE are NaN.

    Examples:
        >>> problem = sr.fit("y ~ .", sr.datasets.load("portland_cement")).solution.problem
        >>> half = problem.vectors / 2
        >>> round(float(sr.Solved(problem, half @ problem.alpha, lambda: half).df), 6)
        2.0
    """

    problem: Canonical
    estimate: Array
    differentiate: Callable[[], Array] | None = None
    factors = None

    @property
    def scaled(self) -> Array:
        """The `estimate`."""
        return self.estimate

    @cached_property
    def jacobian(self) -> Array:
        """What `differentiate` gives, or NaN."""
        if self.differentiate is None:
            return np.full((*self.estimate.shape, self.problem.lam.shape[-1]), np.nan)
        return self.differentiate()

    def __getstate__(self) -> dict[str, object]:
        """A closure cannot be pickled, so its result goes in its place."""
        return {"problem": self.problem, "estimate": self.estimate, "jacobian": self.jacobian}


@dataclass
class Selected(Solved):
    """An estimate that the data put at 0, or at a bound, in some slopes. It has no covariance,
    since one that held that choice fixed would call those slopes certain."""

    count_df: Callable[[], Array] | None = None  # which is much less work than the Jacobian
    selects: Array | bool = True

    @cached_property
    def df(self) -> Array:
        return super().df if self.count_df is None else np.asarray(self.count_df())

    @property
    def covariance_root(self) -> Array:
        return self._unless_selected(super().covariance_root)

    def carry(self, root: Array) -> Array:
        return self._unless_selected(super().carry(root))

    def _unless_selected(self, root: Array) -> Array:
        return np.where(np.asarray(self.selects)[..., None, None], np.nan, root)

    def __getstate__(self) -> dict[str, object]:
        return super().__getstate__() | {"selects": self.selects, "df": self.df}


@dataclass
class Filtered(Shrunk):
    """A share of each direction. The Jacobian is then diagonal, and no statistic need form it."""

    problem: Canonical
    factors: Array  # 0 in a direction that the data do not determine

    @property
    def scaled(self) -> Array:
        return times(self.problem.vectors, self.alpha)

    @property
    def jacobian(self) -> Array:
        return self.problem.vectors * self.factors[..., None, :]

    @property
    def alpha(self) -> Array:
        return self.factors * self.problem.alpha

    @property
    def coef(self) -> Array:
        return self.problem.coef(self.factors)

    @property
    def finite(self) -> Array:
        return np.asarray(np.isfinite(self.factors).all(axis=-1))

    @property
    def unchanged(self) -> bool:
        return bool((self.factors == 1).all())

    @property
    def df(self) -> Array:
        return np.asarray(self.factors.sum(axis=-1))

    @property
    def df_saved(self) -> Array:
        return np.asarray(self._lost.sum(axis=-1))

    @property
    def rss(self) -> Array:
        return self.problem.rss + dot(self._lost**2, self.problem.z2)

    @property
    def bias(self) -> Array:
        return self.problem.bias(self.factors)

    @property
    def mse(self) -> Array:
        return self.problem.mse(self.factors)

    def distance(self, factors: Array | float) -> Array:
        return dot((self.factors - factors) ** 2, self.problem.alpha**2)

    @property
    def covariance_root(self) -> Array:
        return self.problem.covariance_root(self.factors)

    def carry(self, root: Array) -> Array:
        return self.problem.carry(self.factors, root)

    def toward_base(self, share: float) -> Filtered:
        factors = share + (1 - share) * self.factors
        return Filtered(self.problem, np.where(self.problem.lam > 0, factors, 0))

    @cached_property
    def _lost(self) -> Array:
        return (1 - self.factors) * (self.problem.lam > 0)
