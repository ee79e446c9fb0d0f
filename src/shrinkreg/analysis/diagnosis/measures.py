"""The numerical measures of collinearity. All of them follow from the triangular factor."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from shrinkreg.core.arrays import EPS, Array, column_norms, dot, ratio
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.factor import Factor
from shrinkreg.core.reduction import canonical
from shrinkreg.core.spectrum import decompose
from shrinkreg.explain.collinearity import HIGH_VIF, MODERATE_VIF, inflation_factors

Severity = Literal["none", "moderate", "strong", "exact", "wide"]
ABSORBED = 1e-8  # the share of a column's length that the controls may leave by rounding alone


def floored_singular_values(problem: Canonical) -> Array:
    """With a value just above rounding for each undetermined direction, so that a quantity which
    leans on one gets a huge variance, and any other keeps its own."""
    # A constant column has no rounding of its own, but its direction has that of the decomposition.
    rounding = np.maximum(problem.rounding, EPS * np.sqrt(problem.lam[:1]))
    return np.where(problem.lam > 0, np.sqrt(problem.lam), 100 * rounding + 1e-100)


def without_auxiliary(factor: Factor, width: int) -> Factor:
    """The information on the intercept and the slopes, with any later coefficients profiled out."""
    if not (extra := len(factor.origin) - width):
        return factor
    auxiliary_first = np.roll(factor.root, extra, axis=1)
    rest = np.linalg.qr(np.column_stack([auxiliary_first, factor.response])).R[extra:, extra:]
    return replace(factor, root=rest[:, :-1], response=rest[:, -1], origin=factor.origin[:width])


@dataclass(frozen=True)
class VaryingColumns:
    """Predictors that vary, in correlation form under the metric of `factor`."""

    factor: Factor
    intercept: bool
    names: Array
    known_dispersion: bool = False
    spent: int = 0  # the rows that adjusting for controls took from the factor's count

    @staticmethod
    def of(
        factor: Factor, intercept: bool, names: Sequence[str], known_dispersion: bool = False
    ) -> VaryingColumns:
        return VaryingColumns(
            factor, intercept, np.array(names, object), known_dispersion
        )._varying()

    def _varying(self) -> VaryingColumns:
        varies = self.coordinates.inverse_lengths(self.factor.spread, self.factor.count)[1:] > 0
        return self if varies.all() else self.only(np.flatnonzero(varies))

    def given(self, controls: Sequence[str]) -> VaryingColumns:
        """The other columns and the response, each less its regression on the controls."""
        if not (which := np.flatnonzero(np.isin(self.names, controls))).size:
            return self
        part, factor = self.only(which), self.factor if self.intercept else self._uncentred
        basis = part.unit @ part.inverse_root[:, part.problem.lam > 0]  # orthonormal
        left = self.unit - basis @ (basis.T @ self.unit)
        left[:, which] = 0
        root, response, first = factor.root.copy(), factor.response.copy(), int(self.intercept)
        root[first:, 1:] = left * self.lengths * (column_norms(left) > ABSORBED)
        response[first:] -= basis @ (response[first:] @ basis)
        spent = basis.shape[1]
        factor = replace(factor, root=root, response=response, count=factor.count - spent)
        return replace(self, factor=factor, spent=spent)._varying()

    def names_at(self, which: Array | list[int]) -> list[str]:
        """By position, or by a mask."""
        return self.names[which].tolist()

    def only(self, columns: Array) -> VaryingColumns:
        root, origin = self.factor.root[:, np.r_[0, 1 + columns]], self.factor.origin[columns]
        factor = replace(self.factor, root=root, origin=origin)
        return replace(self, factor=factor, names=self.names[columns])

    @property
    def coordinates(self) -> Coordinates:
        return Coordinates(intercept="free" if self.intercept else "none")

    @cached_property
    def problem(self) -> Canonical:
        return canonical(self.factor, self.coordinates, None, self.known_dispersion)

    @property
    def p(self) -> int:
        return len(self.names)

    @property
    def n(self) -> int:
        return int(self.factor.count) + self.spent

    @property
    def df(self) -> int:
        """The rows, less the one that centring takes and any that the controls do."""
        return self.n - self.spent - self.intercept

    @property
    def wide(self) -> bool:
        return self.p > self.df

    @cached_property
    def lengths(self) -> Array:
        return 1 / self.problem.inverse_lengths

    @cached_property
    def unit(self) -> Array:
        """A short matrix whose columns have the same inner products as the scaled predictors."""
        root = self.factor.root[1:] if self.intercept else self._uncentred.root
        return root[:, 1:] / self.lengths

    @cached_property
    def correlations(self) -> Array:
        return np.clip(self.unit.T @ self.unit, -1, 1)

    @cached_property
    def inverse_root(self) -> Array:
        """L such that L Lᵀ inverts the correlation matrix."""
        return self.problem.vectors / floored_singular_values(self.problem)

    @cached_property
    def vif(self) -> Array:
        if self.wide:
            return np.full(self.p, np.nan)
        vif = np.maximum(inflation_factors(self.problem), 1)
        return vif if self.problem.complete else np.where(self.problem.estimable()[1:], vif, np.inf)

    @property
    def severity(self) -> Severity:
        if self.wide:
            return "wide"
        largest = self.vif.max(initial=1)
        if np.isinf(largest):
            return "exact"
        if largest >= HIGH_VIF:
            return "strong"
        return "moderate" if largest >= MODERATE_VIF else "none"

    @cached_property
    def eigenvalues(self) -> Array:
        return np.r_[self.problem.lam, np.zeros(self.p)][: self.p]

    def gvif(self, columns: Sequence[int]) -> float:
        """Fox and Monette's, for a term that owns these columns."""
        vif = self.vif[columns]
        if len(vif) <= 1 or not np.isfinite(vif).all():
            return float(vif.max()) if len(vif) else np.nan
        roots = self.unit[:, columns], self.inverse_root[columns].T
        log_root = sum(np.log(np.linalg.svd(root, compute_uv=False)).sum() for root in roots)
        return float(np.exp(2 * np.clip(log_root, 0, 350)))

    @cached_property
    def _uncentred(self) -> Factor:
        return self.factor.about(np.zeros(self.p))

    @cached_property
    def belsley(self) -> tuple[Array, Array]:
        """The condition indices, and each component's share (rows) of each variance (columns)."""
        if self.wide:
            return np.empty(0), np.empty((0, self.p + self.intercept))
        problem = canonical(self.factor, Coordinates(intercept="shrunk"))
        problem = problem if self.intercept else self.problem
        with np.errstate(divide="ignore"):
            indices = np.sqrt(problem.lam[:1] / problem.lam)
        shares = (problem.vectors / floored_singular_values(problem)).T ** 2
        return indices, shares / shares.sum(axis=0)

    @cached_property
    def condition(self) -> dict[str, float]:
        names = "eigenvalue_ratio", "centred", "belsley", "raw"
        if not (self.p and self.problem.complete):
            return dict.fromkeys(names, np.inf if self.p else np.nan)
        lam, raw = self.eigenvalues, decompose(self._uncentred.root[:, 1 - self.intercept :])[1]
        with np.errstate(divide="ignore"):
            values = lam[0] / lam[-1], np.sqrt(lam[0] / lam[-1]), self.belsley[0][-1]
            return dict(zip(names, map(float, (*values, raw[0] / raw[-1])), strict=True))

    @np.errstate(all="ignore")  # an exact dependency makes some of these infinite
    def overall(self, linear: bool) -> dict[str, float]:
        """`linear` says that the factor holds a least-squares response."""
        from scipy.special import chdtrc

        lam, p = self.eigenvalues, self.p
        chi2 = np.nan if self.wide else max(0, -(self.df - (2 * p + 5) / 6) * np.log(lam).sum())
        measures = {
            "determinant": lam.prod(),
            "farrar_chi2": chi2,
            "farrar_p": chdtrc(p * (p - 1) / 2, chi2) if p > 1 else np.nan,
            "red": np.sqrt(ratio(dot(lam - 1, lam - 1), np.asarray(p * (p - 1)))),
            "sum_inverse_eigenvalues": (1 / lam).sum(),
        }
        if linear:  # dropping a column raises the RSS by its squared coefficient over its VIF
            lost = (self.problem.vectors @ self.problem.alpha) ** 2 / self.vif
            measures["theil"] = self._r2 - lost.sum() / self._total
        return {name: float(value) for name, value in measures.items()}

    @np.errstate(all="ignore")
    def per_column(self, linear: bool) -> dict[str, Array]:
        vif, tolerance = self.vif, 1 / self.vif
        df_ratio = np.divide(self.df - self.p + 1, self.p - 1) if self.p > 1 else np.nan
        measures = {
            "vif": vif,
            "tolerance": tolerance,
            "r2": 1 - tolerance,
            "leamer": np.sqrt(tolerance),
            "farrar_f": (vif - 1) * df_ratio,
            "ind1": tolerance / df_ratio,
            "ind2": (1 - tolerance) * self.p / (1 - tolerance).sum(),
        }
        if linear:
            alone = self.with_response
            measures["cvif"] = vif * (1 - self._r2) / (1 - dot(alone, alone))
            margin = 1 - tolerance - self._r2
            measures["klein"] = np.where(np.isnan(margin), np.nan, margin > 0)
        return measures

    @cached_property
    def with_response(self) -> Array:
        """Each column's correlation with the response."""
        return self.problem.vectors @ (self.problem.lam * self.problem.alpha) / np.sqrt(self._total)

    @property
    def _total(self) -> float:
        return float(self.problem.rss + self.problem.z2.sum()) or np.nan

    @property
    def _r2(self) -> float:
        return 1 - float(self.problem.rss) / self._total

    def estimates(self, weights: Array) -> tuple[Array, Array]:
        """Combinations (k, p) of the slopes, and their standard errors over σ."""
        problem = self.problem
        spread = column_norms((weights @ problem.covariance_root(1.0)[1:]).T)
        return weights @ problem.coef(1.0)[1:], spread
