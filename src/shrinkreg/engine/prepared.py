"""The first step: the base, fitted to the rows, once for all the methods that share it."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from shrinkreg.bases import Base, BaseFit
from shrinkreg.bases.overdispersion import Overdispersion
from shrinkreg.core.arrays import EPS, Array, ratio, side_by_side
from shrinkreg.core.caching import cached_property
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.coordinates import Coordinates, Equations
from shrinkreg.core.factor import Factor, Spread, factorise
from shrinkreg.core.layout import Layout
from shrinkreg.core.reduction import canonical, solutions
from shrinkreg.core.rows import Rows, RowSource, less_offset, mapped
from shrinkreg.shrinkage.posterior import Posterior, posterior


@dataclass(frozen=True)
class Prepared:
    """A base fit in canonical form. Any number of shrinkers can share it."""

    rows: RowSource
    base: Base
    coordinates: Coordinates
    base_fit: BaseFit

    @cached_property
    def problem(self) -> Canonical:
        problem = self.canonical(self.base_fit.information)
        if (repeated := self._only_repeats_left(problem)).any():
            problem = replace(problem, rss=problem.rss * ~repeated, nu=problem.nu * ~repeated)
        inflation = self.base_fit.inflation * self.base_fit.understatement
        if test := Overdispersion.of(self.base, self.rows, self.base_fit, problem):
            estimable = (test.df > 0) & (np.asarray(self.base_fit.status) == 0)
            inflation = inflation * np.where(estimable, test.ratio, 1)
        return problem if np.all(inflation == 1) else replace(problem, inflation=inflation)

    def _only_repeats_left(self, problem: Canonical) -> Array:
        """Whether the columns could fit any response, so that a residual of zero shows only that
        some rows are repeats. If so, they also fit a curved function of this response exactly."""
        if problem.known_dispersion or problem.complete.all() or self.base_fit.auxiliary:
            return np.asarray(False)
        suspect = ~problem.complete & (problem.nu > 0) & _fits_exactly(problem)
        if not suspect.any():
            return suspect
        unit = np.sqrt(problem.z2.sum(axis=-1) / self.base_fit.case_spread.total)[..., None]

        def curved(part: Rows) -> Rows:
            return replace(part, y=np.cos(ratio(less_offset(part), unit)), offset=None)

        factor = factorise(mapped(self.rows, curved, self.rows.width))
        return suspect & _fits_exactly(canonical(factor, Coordinates()))

    @property
    def overdispersion(self) -> Overdispersion | None:
        """None where the model or the rows leave no room for it."""
        return Overdispersion.of(self.base, self.rows, self.base_fit, self.problem)

    def canonical(self, information: Factor) -> Canonical:
        """A quadratic in the base's coefficients, in this fit's coordinates."""
        coordinates, spread = self.coordinates, self.base_fit.spread
        if self.base_fit.auxiliary:
            coordinates, spread = _with_auxiliary(self.layout, coordinates, spread)
        return canonical(information, coordinates, spread, self.base.known_dispersion)

    @cached_property
    def layout(self) -> Layout:
        intercept = self.base.has_intercept and self.coordinates.intercept != "none"
        return Layout(self.rows.width, intercept, self.base_fit.auxiliary)

    @cached_property
    def posterior(self) -> Posterior:
        if not self.base.known_dispersion:
            return posterior(self.problem)
        counted = replace(self.problem, n=self.observations)
        return replace(posterior(counted), problem=self.problem)

    @property
    def observations(self) -> Array:
        """Where the dispersion is known, a row of three trials tells as much as three rows."""
        spread = self.base_fit.spread
        return spread.total if spread and self.base.known_dispersion else self.problem.n

    @property
    def status(self) -> Array:
        return self.problem.status | self.base_fit.status

    def on(self, rows: RowSource) -> Prepared:
        """The same base and coordinates, fitted to other rows."""
        return prepare(rows, self.base, self.coordinates)


def _fits_exactly(problem: Canonical) -> Array:
    return problem.rss < EPS * problem.z2.sum(axis=-1)


def _with_auxiliary(
    layout: Layout, coordinates: Coordinates, spread: Spread | None
) -> tuple[Coordinates, Spread | None]:
    """Auxiliary coefficients are free, and take no part in the target or the restrictions."""

    def padded(values: Array) -> Array:
        return side_by_side(values, np.zeros(len(layout.auxiliary)))

    def widened(equations: Equations | None) -> Equations | None:
        return equations and Equations(padded(equations.matrix), equations.value)

    coordinates = replace(
        coordinates,
        free=(*coordinates.free, *layout.auxiliary_positions),
        target=None if coordinates.target is None else padded(coordinates.target),
        exact=widened(coordinates.exact),
        stochastic=widened(coordinates.stochastic),
    )
    return coordinates, spread and Spread(padded(spread.centred), padded(spread.raw), spread.total)


def prepare(rows: RowSource, base: Base, coordinates: Coordinates) -> Prepared:
    """Fit the base. Scales, targets and free columns act afterwards, on its quadratic."""
    base.check_intercept(coordinates.intercept)
    intercept = coordinates.intercept != "none"
    if coordinates.exact and base.refit_when_restricted:
        fit = _fit_within(coordinates.exact, rows, base, intercept)
    else:
        fit = base.fit(rows, intercept)
    return Prepared(rows, base, coordinates, fit)


def _fit_within(exact: Equations, rows: RowSource, base: Base, intercept: bool) -> BaseFit:
    """For a base whose weights depend on its estimate, which must therefore meet the restrictions.

    The scaled slopes are start + null θ, and the base is fitted for θ.
    """
    spread = factorise(rows).spread
    lengths = spread.centred.reshape(-1, rows.width).max(axis=0)
    lengths[lengths == 0] = 1
    start, null = solutions(exact.matrix[:, 1:] / lengths, exact.value)

    def substituted(part: Rows) -> Rows:
        offset = part.linear_predictor(np.r_[0, start / lengths])
        return replace(part, x=part.matrix @ (null / lengths[:, None]), offset=offset)

    def to_slopes(values: Array) -> Array:
        """From θ and any auxiliary coefficients after it, to the slopes and the same."""
        theta, auxiliary = np.split(values, [null.shape[1]], axis=-1)
        return side_by_side(theta @ (null.T * lengths), auxiliary)

    fit = base.fit(mapped(rows, substituted, null.shape[1]), intercept)
    factor = fit.information
    root = side_by_side(factor.root[..., :1], to_slopes(factor.root[..., 1:]))
    information = replace(factor, root=root, origin=to_slopes(factor.origin))
    return replace(fit, information=information, spread=spread)


class BaseCache:
    """Fits each base to the rows once, and puts it in canonical form once for each coordinates.

    Args:
        rows: one sample, or a batch of them.
        known: fits to these rows that are already made and that hold in any coordinates, as a
            least-squares factor does. The rows are not read for these bases.
    """

    def __init__(self, rows: RowSource, known: Mapping[Base, BaseFit] | None = None) -> None:
        self.rows = rows
        self._known = known or {}
        self._fits: dict[Hashable, BaseFit] = {}
        self._prepared: dict[Hashable, Prepared] = {}

    def prepare(self, base: Base, coordinates: Coordinates) -> Prepared:
        """What `prepare(rows, base, coordinates)` gives."""
        if (found := self._prepared.get((base, _coordinates_key(coordinates)))) is not None:
            return found
        fit = self._known.get(base) or self._fits.get(_model_key(base, coordinates))
        if fit is None:
            prepared = prepare(self.rows, base, coordinates)
        else:
            prepared = Prepared(self.rows, base, coordinates, fit)
        self.add(prepared)
        return prepared

    def add(self, prepared: Prepared) -> None:
        """Keep a fit to the same rows that was made elsewhere."""
        base, coordinates = prepared.base, prepared.coordinates
        self._fits[_model_key(base, coordinates)] = prepared.base_fit
        self._prepared[base, _coordinates_key(coordinates)] = prepared


def _coordinates_key(coordinates: Coordinates) -> Hashable:
    """Equal for equal coordinates, which hold arrays and so cannot be hashed themselves."""
    return _hashable(tuple(vars(coordinates).values()))


def _model_key(base: Base, coordinates: Coordinates) -> Hashable:
    """All that a base's fit depends on. Scales, targets and free columns act only afterwards."""
    return base, coordinates.intercept == "none", _hashable(coordinates.exact)


def _hashable(value: object) -> Hashable:
    if isinstance(value, np.ndarray):
        return value.shape, value.tobytes()
    return tuple(map(_hashable, value)) if isinstance(value, tuple) else value
