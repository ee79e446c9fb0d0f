"""The lasso and the elastic net: the least RSS + k (l1 Σ|γ| + (1 - l1) Σγ²), for scaled γ.

Up to a constant RSS is |z - R γ|², so the rows are not needed. A term of several columns counts as
the length of its coefficients times the root of their number (Yuan and Lin 2006), and so is kept
or dropped whole.

The two penalties grow differently with the response, so a fixed l1 depends on its units.
l1="balanced" does not: it is glmnet's alpha = 0.5.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field

import numpy as np

from shrinkreg.core.arrays import Array, dot, ratio, times
from shrinkreg.core.caching import cached_property
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.coordinates import Equations
from shrinkreg.errors import SpecificationError
from shrinkreg.numerics.active_set import Groups, Penalty, Smooth, minimise, newton
from shrinkreg.numerics.homotopy import Homotopy
from shrinkreg.numerics.ladder import Ladder
from shrinkreg.numerics.squares import Squares
from shrinkreg.shrinkage.shrinker import Shrinker, Tracer, Values
from shrinkreg.shrinkage.shrunk import Selected
from shrinkreg.shrinkage.whole_terms import WholeTerms, response_of, root_of

LARGEST_K = 1e100  # stands in for an infinite one
RUNGS_PER_DECADE = 99 / 4  # of k, as in glmnet
DECADES = (4, 12)  # the fewest and most that k is followed for
NEGLIGIBLE = 0.03  # times σ: a penalty that moves the fit by less is as good as none
RIDGE_MARGIN = 1e3  # this far past the eigenvalues, the squares have done all or nothing
STRIDE = 4  # rungs, where each k takes a fit of its own
SHARES = (1, 0.95, 0.8, 0.5, 0.2, 0.05)  # glmnet's alpha, where a rule searches for l1
ROUGHLY = 1e-3  # the error in the optimality conditions, as a share of k, that tuning can bear


class ElasticNet(Shrinker):
    """The lasso at l1 = 1, and ridge at l1 = 0."""

    name = "elastic_net"
    title = "elastic net"
    source = "Zou and Hastie 2005"
    formula = "least RSS + k (l1 Σ|γ| + (1 - l1) Σγ²)"
    defaults = {"k": "cv", "l1": "balanced"}  # noqa: RUF012
    domains = {"l1": (0.0, 1.0)}  # noqa: RUF012

    has_path = True
    selects = True
    pools_restrictions = True  # their misfit is part of RSS
    chosen_first = "l1"
    signs: Array | float = 0.0  # (shrunk,) the only sign that each may take; 0 for either
    has_homotopy = True  # as the lasso has on a sum of squares, and not on a likelihood

    def solve(self, problem: Canonical, values: Values) -> Selected:
        terms = WholeTerms.of(problem)
        theta = self._on_squares(problem, terms, 0.0)(values)
        theta[np.broadcast_to((values["k"] == 0) & ~problem.complete, theta.shape[:-1])] = np.nan
        return self.selected(problem, terms, theta, values)

    def tracer(self, problem: Canonical) -> Tracer:
        terms = WholeTerms.of(problem)
        solver = self._on_squares(problem, terms, ROUGHLY)
        return lambda values: terms.scaled(solver(values)[..., None])[..., 0]

    def selected(
        self, problem: Canonical, terms: WholeTerms, theta: Array, values: Values
    ) -> Selected:
        """From the coefficients (..., shrunk) of the columns of `terms`."""
        threshold, ridge = self.strengths(values)

        def each_candidate(of_jacobian: Callable[[Array, Array], Array]) -> Array:
            squares, groups = _squares(problem, terms), Groups.of(theta.shape[-1], terms.groups)
            flat = _by_candidate(problem.alpha.shape[:-1], threshold, ridge, theta=theta)
            jacobians = (_jacobian(squares, groups, *one) for one in zip(*flat, strict=True))
            return np.array([of_jacobian(by_z, squares.columns) for by_z in jacobians])

        def differentiate() -> Array:
            by_z = each_candidate(lambda by_z, _: by_z).reshape(*theta.shape, -1)
            return terms.scaled(by_z) * np.sqrt(problem.lam)[..., None, :]

        def count_df() -> Array:
            if not (terms.basis or ridge.any()) and problem.complete.all():
                return np.abs(np.sign(theta)).sum(axis=-1)
            return each_candidate(lambda *pair: dot(*pair).sum(axis=1)).reshape(theta.shape[:-1])

        scaled = terms.scaled(theta[..., None])[..., 0]
        return Selected(problem, scaled, differentiate, count_df, threshold > 0)

    def keeping_to(self, bounds: Equations, problem: Canonical) -> ElasticNet:
        """A copy that keeps to those of the bounds that only give a plain slope its sign."""
        matrix, target = bounds.matrix, problem.anchor.reshape(-1, problem.anchor.shape[-1])[0]
        single = np.count_nonzero(matrix, axis=1) == 1
        rows = matrix[single & (matrix @ target[: matrix.shape[1]] == bounds.value)]
        signs = np.sign(np.sign(rows).sum(axis=0))
        for term in problem.terms.terms if problem.terms else ():
            if term.lower or len(term.columns) > 1:
                signs[[*term.columns, *term.lower]] = 0
        net = copy(self)
        net.signs, net.has_homotopy = signs[problem.shrunk], False
        return net

    def strengths(self, values: Values) -> tuple[Array, Array]:
        """What multiplies Σ|γ| and ½Σγ², beside half the RSS."""
        k, l1 = np.minimum(values["k"], LARGEST_K), values.get("l1", np.ones(()))
        if (k < 0).any() or (l1 < 0).any() or (l1 > 1).any():
            share = ", and l1 from 0 to 1" if "l1" in values else ""
            raise SpecificationError(f"'{self.name}' needs a k of at least 0{share}.")
        return k * l1 / 2, k * (1 - l1)

    def needs_unique_base(self, values: Values) -> Array:
        return values["k"] == 0

    def ladder(self, problem: Canonical, name: str, values: Values) -> Ladder:
        """k falls from where every term is zero to where the penalty no longer matters."""
        if name == "l1":
            return Ladder(np.array([l1_for(problem, share) for share in SHARES]), len(SHARES))
        l1, terms = values.get("l1", np.ones(())), WholeTerms.of(problem)
        groups = Groups.of(len(problem.shrunk), terms.groups)
        pull = times(problem.vectors, problem.lam * problem.alpha)
        pull = groups.norms(terms.columns(pull[..., None, :])[..., 0, :]) / _sizes(groups)
        lam = np.where(problem.lam > 0, problem.lam, np.inf).min(axis=-1)
        total = problem.rss + problem.z2.sum(axis=-1)
        variance = np.where(problem.nu > 0, problem.sigma2, 1e-4 * total / problem.n)
        unfelt = NEGLIGIBLE * np.sqrt(variance * lam / problem.p)
        # A hair above the exact value, so that rounding lets no term in.
        top = np.fmin(
            2.000001 * pull.max(axis=-1) / l1, RIDGE_MARGIN * problem.lam[..., 0] / (1 - l1)
        )
        top = np.where(top > 0, top, 1)
        bottom = np.fmin(2 * unfelt / l1, lam / RIDGE_MARGIN / (1 - l1))
        last = np.ceil(np.clip(np.nan_to_num(np.log10(top / bottom)), *DECADES) * RUNGS_PER_DECADE)
        steps = np.minimum(np.arange(last.max() + 1).reshape(-1, *(1,) * last.ndim), last)
        stride = 1 if self.has_homotopy and (l1 == 1).all() and not groups.shared.size else STRIDE
        return Ladder(top * 10 ** (-steps / RUNGS_PER_DECADE), round(RUNGS_PER_DECADE), stride)

    def _on_squares(self, problem: Canonical, terms: WholeTerms, tolerance: float) -> Solver:
        if problem.n_exact:
            raise SpecificationError(
                f"'{self.name}' cannot keep to exact restrictions. Give each a standard deviation, "
                'as in "x1 + x2 = 1 +/- 0.01", or use "ridge" or the default estimator.'
            )
        squares, batch = _squares(problem, terms), problem.alpha.shape[:-1]
        groups = Groups.of(len(problem.shrunk), terms.groups)
        start = np.zeros(squares.columns.shape[:2])
        rank = np.broadcast_to(problem.p, batch).reshape(-1)
        homotopy = (
            None
            if groups.shared.size or np.any(self.signs)
            else lambda: Homotopy(squares, squares.z, rank)
        )
        return Solver(self, squares, groups, np.ones(()), batch, start, tolerance, homotopy)


class Lasso(ElasticNet):
    name = "lasso"
    title = "lasso"
    source = "Tibshirani 1996"
    formula = "least RSS + k Σ|γ|"
    defaults = {"k": "cv"}  # noqa: RUF012
    domains = {}  # noqa: RUF012


def l1_for(problem: Canonical, share: float) -> Array:
    """The l1 that gives Σ|γ| this share of the penalty in standard units, as glmnet's alpha does.
    The two sums grow differently with the response, so a fixed l1 would hang on its units."""
    squares = problem.n if problem.known_dispersion else problem.rss + problem.z2.sum(axis=-1)
    odds = 2 * share * np.sqrt(squares) / problem.standard_length
    return np.asarray(1 - ratio(1 - share, odds + 1 - share)) + np.zeros(problem.rss.shape)


@dataclass
class Solver:
    """The penalised minimum of one smooth cost, at any parameters. Each starts from the nearest
    that is known, and a lasso on a sum of squares follows its exact path."""

    net: ElasticNet
    smooth: Smooth
    groups: Groups
    penalised: Array  # (p,) 0 for a free coefficient, and else 1
    batch: tuple[int, ...]
    start: Array  # (members, p)
    tolerance: float
    make_homotopy: Callable[[], Homotopy] | None = None
    _known: list[tuple[Array, Array]] = field(default_factory=list)  # each strength and minimum

    def __call__(self, values: Values) -> Array:
        """(candidates..., *batch, p)."""
        threshold, ridge = self.net.strengths(values)
        shape = (*np.broadcast_shapes(threshold.shape, self.batch), -1)
        threshold, ridge = _by_candidate(self.batch, threshold, ridge)
        if self.make_homotopy and not ridge.any() and (self.tolerance or len(threshold) > 1):
            return self._homotopy.at(threshold).reshape(shape)
        found = np.empty((len(threshold), *self.start.shape))
        for i in np.argsort(-(threshold + ridge).sum(axis=1)):
            found[i] = self._minimum(threshold[i], ridge[i])
        return found.reshape(shape)

    @cached_property
    def _homotopy(self) -> Homotopy:
        assert self.make_homotopy
        return self.make_homotopy()

    def _minimum(self, threshold: Array, ridge: Array) -> Array:
        strength = threshold + ridge + 1 / LARGEST_K
        penalty = _penalty(self.groups, self.penalised, threshold, ridge)
        if np.any(signs := self.net.signs):  # any free coefficients come last
            penalty = penalty._replace(
                signs=np.pad(signs, (0, self.start.shape[1] - np.size(signs)))
            )
        start = self._guess(strength) if self._known else self.start
        found = minimise(self.smooth, penalty, start, self.tolerance)
        self._known.append((strength, np.where(np.isnan(found), start, found)))
        return found

    def _guess(self, strength: Array) -> Array:
        """On the line through each member's two nearest minima, with no change of sign."""
        known = np.array([each for each, _ in self._known])
        order = np.abs(np.log(known / strength)).argsort(axis=0, kind="stable")[:2]
        near, far = (
            np.array([self._known[i][1][j] for j, i in enumerate(order[k])]) for k in (0, -1)
        )
        first, second = np.take_along_axis(known, order, axis=0)[[0, -1]]
        reach = np.nan_to_num(ratio(strength - first, second - first)).clip(-1, 1)
        guess = near + reach[:, None] * (far - near)
        between = (reach > 0)[:, None]
        return guess * (between | (self.groups.sums(guess * near) > 0) | (self.penalised == 0))


def _squares(problem: Canonical, terms: WholeTerms) -> Squares:
    """With the batch on one axis."""
    columns, z = terms.columns(root_of(problem)).mT, response_of(problem)
    columns = np.broadcast_to(columns, (*z.shape[:-1], *columns.shape[-2:]))
    return Squares(columns.reshape(-1, *columns.shape[-2:]), z.reshape(-1, z.shape[-1]))


def _by_candidate(
    batch: tuple[int, ...], *values: Array, theta: Array | None = None
) -> list[Array]:
    """Parameters as (candidates, members), and any coefficients as (candidates, members, p)."""
    shape = np.broadcast_shapes(batch, *(each.shape for each in values))
    flat = [np.broadcast_to(each, shape).reshape(-1, math.prod(batch)) for each in values]
    return flat if theta is None else [*flat, theta.reshape(*flat[0].shape, -1)]


def _sizes(groups: Groups) -> Array:
    """(p,) the weight of each coefficient's group."""
    return np.sqrt(groups.sums(np.ones(len(groups.labels))))


def _penalty(groups: Groups, penalised: Array, threshold: Array, ridge: Array) -> Penalty:
    penalised = np.broadcast_to(penalised, groups.labels.shape)
    return Penalty(
        np.outer(threshold, penalised * _sizes(groups)), np.outer(ridge, penalised), groups
    )


@np.errstate(all="ignore")
def _jacobian(
    squares: Squares, groups: Groups, threshold: Array, ridge: Array, theta: Array
) -> Array:
    """(members, p, m), by z, with the same terms at zero."""
    penalty, lengths = _penalty(groups, np.ones(()), threshold, ridge), groups.norms(theta)
    signs, active = ratio(theta, lengths), lengths > 0
    by_z = newton(squares, squares.at(theta), penalty, theta, signs, active, squares.columns)
    return np.where(np.isnan(theta)[..., None], np.nan, by_z)
