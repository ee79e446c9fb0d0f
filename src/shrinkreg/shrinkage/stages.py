"""The default's estimate for one least-squares problem, whatever the coding of its terms.

Each term is made orthonormal and orthogonal to its lower terms, which leaves no trace of a baseline
or an origin. The slopes are then shrunk with every factor partialled out, so that no confounding
comes back, and each size of factor in turn given what came before it.

Factors go from the fewest levels to the most, and those of equal size together. Within a stage, the
posterior mean under `scales` is averaged with that under the spectral `SHAPES`, by their evidence.
Wide data cannot tell a scale for each term, and use the shapes alone.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array, column_norms, dot, product, ratio, times
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.spectrum import Vectors, decompose
from shrinkreg.shrinkage.posterior import FLOOR, Shapes, Spectrum, mix, normalised, weigh
from shrinkreg.shrinkage.scales import local_posterior

# The odds of the spectral shapes against a scale for each term. With γ = -0.3 the coefficients grow
# slowly into the small directions, as those of spectra do.
SHAPES = Shapes(
    exponents=np.array([0.0, -0.3, 8, -6]),
    weights=np.array([0.03, 0.03, 0.03, 0.08]),
    floors=np.array([FLOOR, 1e-12, FLOOR, FLOOR])[:, None],
    whole=False,
)
TEMPERING = 0.6  # of the evidence, which is too sure of one prior when neither is right
MARGINAL_POWER = 0.35  # a term's prior variance grows as this power of 1 + its own t², fitted alone
VIF_POWER = 0.7  # and as this power of its VIF, since collinear terms have the larger coefficients
VIF_RIDGE = 0.03  # which is capped, so that near twins do not get huge opposite ones
FACTOR_SIGNAL = 0.5  # what a factor's column is expected to explain, over a slope
MOST_SIGNAL = 1e12  # Σz² / σ² past which the scales' evidence is lost in rounding
ALIASED = 1e-10  # the share of a column's length that is rounding, once others are taken out

Decomposition = tuple[Array, Array, Vectors]  # U, s and V


class Errors(NamedTuple):
    """What is known of the noise. Each array has the batch's shape."""

    rss: Array
    nu: Array
    n: Array
    known: bool  # σ² is 1
    inflation: Array  # the variance of z over σ²
    wide: Array  # there are too few rows to tell a scale for each term


class Estimate(NamedTuple):
    coef: Array  # (..., p)
    smoother: Callable[[], Array]  # (..., p, m) its derivative by z, with the scales held fixed


class TermBasis(NamedTuple):
    """Columns of length 1, in which every term is orthonormal and orthogonal to its lower ones."""

    lengths: Array  # (..., p) what each column is divided by first
    blocks: list[tuple[list[int], list[int], Array]]  # a term's columns, their sources, the weights
    term: Array  # (p,) each column's term
    stage: Array  # (p,) 0 for slopes, and for a factor its number of columns

    @staticmethod
    def of(problem: Canonical, root: Array) -> TermBasis:
        """`root` (..., m, p) is that of the problem's scaled columns."""
        p, lengths = len(problem.shrunk), column_norms(root)
        lengths = lengths * (lengths > ALIASED * lengths.max(axis=-1, keepdims=True))
        term, stage = np.arange(p), np.zeros(p, int)
        blocks: list[tuple[list[int], list[int], Array]] = []
        if problem.terms is None:
            return TermBasis(lengths, blocks, term, stage)
        unit = ratio(root, lengths[..., None, :])
        position = {coefficient: j for j, coefficient in enumerate(problem.shrunk)}
        for each in problem.terms.terms:
            own, lower = ([position[j] for j in js if j in position] for js in each[:2])
            if not own:
                continue
            term[own], stage[own] = own[0], len(own) if each.factor else 0
            if lower or len(own) > 1:
                blocks.append((own, [*own, *lower], _orthonormalising(unit, own, lower)))
        return TermBasis(lengths, blocks, term, stage)

    @property
    def changes_nothing(self) -> bool:
        """Whether the columns are these already, as plain slopes are in the correlation form."""
        unit = (np.abs(self.lengths - 1) < 1e-12) | (self.lengths == 0)
        return not self.blocks and bool(unit.all())

    def take(self, members: Array) -> TermBasis:
        blocks = [(own, sources, weights[members]) for own, sources, weights in self.blocks]
        return self._replace(lengths=self.lengths[members], blocks=blocks)

    def columns(self, root: Array) -> Array:
        unit = ratio(root, self.lengths[..., None, :])
        columns = unit.copy() if self.blocks else unit
        for own, sources, weights in self.blocks:
            columns[..., own] = unit[..., sources] @ weights
        return columns

    def scaled(self, coef: Array) -> Array:
        """Coefficients (..., p, k) of these columns, as those of the problem's."""
        result = coef.copy() if self.blocks else coef
        for own, _, _ in self.blocks:
            result[..., own, :] = 0
        for own, sources, weights in self.blocks:
            result[..., sources, :] += weights @ coef[..., own, :]
        return ratio(result, self.lengths[..., None])


def _orthonormalising(columns: Array, own: list[int], lower: list[int]) -> Array:
    """Weights on the `own` and `lower` columns. A direction that is aliased gets a zero column."""
    explained = _regression(columns[..., lower], columns[..., own])
    residual = columns[..., own] - columns[..., lower] @ explained
    _, lengths, directions = np.linalg.svd(residual, full_matrices=False)
    weights = np.zeros((*residual.shape[:-2], len(own), len(own)))
    weights[..., : lengths.shape[-1]] = ratio(directions.mT, _above_rounding(lengths)[..., None, :])
    return np.concatenate([weights, -explained @ weights], axis=-2)


def _regression(given: Array, responses: Array) -> Array:
    return np.linalg.pinv(given, rtol=ALIASED) @ responses


def _above_rounding(lengths: Array) -> Array:
    return lengths * (lengths > ALIASED)


def estimate(
    basis: TermBasis, root: Array, z: Array, errors: Errors, known: Decomposition | None = None
) -> Estimate:
    """The scaled coefficients, for the problem |z - root γ|² + rss. The root's decomposition may
    be `known`."""
    columns, wide = basis.columns(root), errors.wide
    known = known if known and basis.changes_nothing else None
    if wide.all():
        found = _Spectral.of(columns, z, errors, known).estimate
    else:
        found = _in_stages(basis, columns, z, errors, known)
        if wide.any():
            found = _either(wide, _Spectral.of(columns, z, errors, known).estimate, found)
    coef = basis.scaled(found.coef[..., None])[..., 0]
    return Estimate(coef, lambda: basis.scaled(found.smoother()))


def _either(members: Array, theirs: Estimate, others: Estimate) -> Estimate:
    return Estimate(
        np.where(members[..., None], theirs.coef, others.coef),
        lambda: np.where(members[..., None, None], theirs.smoother(), others.smoother()),
    )


def _in_stages(
    basis: TermBasis, columns: Array, z: Array, errors: Errors, known: Decomposition | None
) -> Estimate:
    rows_per_column = np.maximum(errors.n, 1) / np.maximum((basis.lengths > 0).sum(axis=-1), 1)
    if not basis.stage.any():
        return _one_stage(columns, z, basis.term, errors, rows_per_column, known)
    coef = np.zeros((*z.shape[:-1], columns.shape[-1]))
    stages: list[tuple[Array, Estimate]] = []
    for stage in np.unique(basis.stage):
        own, later = basis.stage == stage, columns[..., basis.stage > stage]
        partialled = columns[..., own] - later @ _regression(later, columns[..., own])
        rest = z - times(columns, coef)
        expected = rows_per_column * (FACTOR_SIGNAL if stage else 1)
        found = _one_stage(partialled, rest, basis.term[own], errors, expected)
        coef[..., own] = found.coef
        stages.append((own, found))

    def smoother() -> Array:
        matrix = np.zeros((*coef.shape, z.shape[-1]))
        for own, found in stages:
            matrix[..., own, :] = found.smoother() @ (np.eye(z.shape[-1]) - columns @ matrix)
        return matrix

    return Estimate(coef, smoother)


class SpectralFit(NamedTuple):
    """The posterior under the spectral shapes alone."""

    factors: Array  # (..., m)
    sigma2: Array  # (...) the variance of z's errors, inflated
    log_evidence: Array  # (...) at that variance, over that of no slopes at all
    size: Array  # (...) the typical prior variance of a coefficient, over `sigma2`

    @staticmethod
    def of(lam: Array, z: Array, errors: Errors) -> SpectralFit:
        inflation = errors.inflation
        z2, rank = z * z / inflation[..., None], np.count_nonzero(lam, axis=-1)
        spectrum = Spectrum(
            lam, z2, errors.rss, errors.n, np.asarray(rank), errors.nu, errors.known
        )
        components, weights, scatter, kept, log_odds = weigh(spectrum, SHAPES)
        sigma2 = (
            np.ones(()) if errors.known else dot(weights, scatter) / np.maximum(errors.nu + rank, 1)
        )
        log_fit = log_odds + mix(z2 / (2 * sigma2[..., None]), kept.mT)
        return SpectralFit(
            mix(weights, kept),
            sigma2 * inflation,
            normalised(log_fit)[1],
            np.exp(dot(weights, np.log(components.unseen))),
        )


class _Spectral(NamedTuple):
    """The spectral shapes alone, on columns U diag(s) Vᵀ."""

    s: Array
    v: Array
    projected: Array  # Uᵀz
    fit: SpectralFit
    estimate: Estimate

    @staticmethod
    def of(columns: Array, z: Array, errors: Errors, known: Decomposition | None) -> _Spectral:
        u, s, vectors = known or decompose(columns)
        s, v = _above_rounding(s), vectors.multiplied()
        projected = times(u.mT, z) * (s > 0)
        fit = SpectralFit.of(s * s, projected, errors)
        gain = ratio(fit.factors, s)
        found = Estimate(times(v, gain * projected), lambda: v * gain[..., None, :] @ u.mT)
        return _Spectral(s, v, projected, fit, found)


def _one_stage(
    columns: Array,
    z: Array,
    term: Array,
    errors: Errors,
    rows_per_column: Array,
    known: Decomposition | None = None,
) -> Estimate:
    """The two posterior means, weighed by their evidence."""
    terms = sorted(set(term.tolist()))
    members = None if len(terms) == len(term) else 1.0 * (term[:, None] == terms)

    def term_mean(values: Array) -> Array:
        return values if members is None else values @ (members / members.sum(axis=0)) @ members.T

    lengths = _above_rounding(np.sqrt(term_mean(column_norms(columns) ** 2)))
    columns = ratio(columns, lengths[..., None, :])
    s, v, projected, shapes, by_shapes = _Spectral.of(columns, z, errors, known)
    sigma = np.sqrt(shapes.sigma2)[..., None]

    precise = dot(projected, projected) < MOST_SIGNAL * shapes.sigma2
    products = times(v, s * projected) / sigma * precise[..., None]
    vif = np.maximum(term_mean(times(v * v, (s > 0) / (s * s + VIF_RIDGE))), 1)
    log_widths = (MARGINAL_POWER * np.log1p(term_mean(products**2)) + VIF_POWER * np.log(vif)) / 2
    log_widths += np.log(lengths + (lengths == 0))  # what partialling leaves of each column
    widths = np.exp(log_widths - log_widths.mean(axis=-1, keepdims=True))
    gram = product(columns.mT, columns) * widths[..., None, :] * widths[..., None]
    start = np.where(precise, np.clip(shapes.size, 1e-2, 1e10), 1)
    local = local_posterior(gram, products * widths, members, start, rows_per_column)

    log_odds = TEMPERING * (local.log_evidence - shapes.log_evidence)
    odds = np.exp(np.clip(log_odds, -700, 700)) * precise
    share = (odds / (1 + odds))[..., None]
    coef = share * local.mean * widths * sigma + (1 - share) * by_shapes.coef

    def smoother() -> Array:
        of_local = widths[..., None] * local.covariance * widths[..., None, :] @ columns.mT
        both = share[..., None] * of_local + (1 - share[..., None]) * by_shapes.smoother()
        return ratio(both, lengths[..., None])

    return Estimate(ratio(coef, lengths), smoother)
