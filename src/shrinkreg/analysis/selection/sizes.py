"""How many terms a model needs: each size's held-out loss, with the terms chosen in each fold."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.random import Generator

from shrinkreg.analysis.ranking import LOSS_TIE, Measure
from shrinkreg.analysis.selection.stepwise import best_of_each_size
from shrinkreg.analysis.submodels import Submodels
from shrinkreg.bases import BaseFit
from shrinkreg.core.arrays import Array
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.factor import Factor, factorise, shifted
from shrinkreg.core.rows import Matrix, Rows, less_offset
from shrinkreg.core.terms import Term, Terms
from shrinkreg.engine import BaseCache, Prepared, shrink
from shrinkreg.engine.cross_validation import Folds, score_as
from shrinkreg.errors import EstimationError
from shrinkreg.model.method import Method
from shrinkreg.model.result import Fit, estimates_of

EVERY_SIZE = 5  # beyond this the sizes are first tried in steps, and then filled in
STEP = 1.5
TIE = 1.25  # standard errors. A term's held-out gain is about t / 2 of those, so this asks t > 2.5
WIDEST_TIE = 0.25  # of the least loss: one wild prediction makes a gap as large as its own error


@dataclass(frozen=True)
class Sizes:
    """The held-out losses of the numbers of terms that were tried."""

    terms: list[int]
    losses: Measure
    tolerance: float

    @property
    def table(self) -> pd.DataFrame:
        se = self.losses.gap_se(self.losses.best())
        columns = {"loss": self.losses.mean, "se": se, "enough": self._enough()}
        return pd.DataFrame(columns, pd.Index(self.terms, name="terms"))

    @property
    def chosen(self) -> int:
        return self.terms[self._enough().argmax()]

    def redrawn(self, rng: Generator) -> int:
        """The size that another sample might choose, by the errors of the gaps between losses."""
        mean, cov, _ = self.losses
        known = np.flatnonzero(mean > 0)
        # As shares of each loss, so that a wild one stays large and spoils no other's digits.
        gaps = np.eye(len(mean))[known] - (np.arange(len(mean)) == self.losses.best())
        gaps /= mean[known, None]
        variances, axes = np.linalg.eigh(gaps @ np.nan_to_num(cov) @ gaps.T)
        moved = mean.copy()
        moved[known] *= np.exp(axes @ rng.normal(0, np.sqrt(variances.clip(0))))
        return replace(self, losses=self.losses._replace(mean=moved)).chosen

    def _enough(self) -> Array:
        mean, best = self.losses.mean, self.losses.best()
        # That any term helps at all has to be clear, or noise would often get some.
        errors = np.where(np.equal(self.terms, 0), LOSS_TIE, self.losses.tie)
        tie = np.minimum(errors * self.losses.gap_se(best), WIDEST_TIE * mean[best])
        near = mean <= mean[best] + np.maximum(tie, self.tolerance * mean[best])
        return mean <= mean[near].max()  # any that beats one of them is near enough too


def quadratic(prepared: Prepared) -> Factor:
    """What the terms are ordered on: the base's information, unless it has no maximum near by."""
    fit = prepared.base_fit
    far_out = fit.status or fit.needs_likelihood(prepared.rows.width)
    return factorise(prepared.rows) if far_out else fit.information


def resampled_quadratic(prepared: Prepared, rows: Rows) -> Factor:
    """The same for the rows with other copies. A series cannot be refitted so, but its whitened
    rows can."""
    if not prepared.base.ordered:
        return quadratic(prepared.on(rows))
    fit, root = prepared.base_fit, np.sqrt(np.asarray(rows.copies))[:, None]
    joint = np.c_[shifted(rows, fit.information.origin), less_offset(rows)]
    joint = fit.whiten(prepared.rows.in_memory("Resampling"), joint) * root
    return Factor.of(joint[:, :-1], joint[:, -1], rows.count, fit.information.origin)


def of_size(path: Array, size: int) -> Array:
    """The model of all the terms is always on offer, since a shrinker can fit it to few rows."""
    return np.ones(size, bool) if size == path.shape[1] else path[min(size, len(path) - 1)]


def try_sizes(fit: Fit, models: Submodels, folds: Folds, tolerance: float) -> Sizes:
    """The smallest size whose loss is within its error, or the `tolerance`, of the least."""
    coordinates = fit.solution.prepared.coordinates
    trained = [cache.prepare(fit.base, coordinates) for cache in folds.singly([fit.base])]
    paths = [best_of_each_size(models, quadratic(prepared)) for prepared in trained]
    found: dict[int, list[tuple[Array, bool]]] = {}

    def judged(sizes: Iterable[int]) -> Sizes:
        for size in set(sizes) - found.keys():
            picks = [of_size(path, size) for path in paths]
            found[size] = [
                refitted(prepared, fit.method, models, pick)
                for prepared, pick in zip(trained, picks, strict=True)
            ]
        losses = _losses(fit, folds, [found[size] for size in sorted(found)])
        return Sizes(sorted(found), losses, tolerance)

    most = min(map(len, paths)) - 1
    steps = (EVERY_SIZE * STEP ** np.arange(40)).astype(int)
    first = judged([*range(min(EVERY_SIZE, most) + 1), *steps[steps < most], most, len(models)])
    below = max((size for size in found if size < first.chosen), default=0)
    return judged(range(below, min(first.chosen, most)))


def _losses(fit: Fit, folds: Folds, found: list[list[tuple[Array, bool]]]) -> Measure:
    coef, fails = (np.array([[each[k] for each in row] for row in found]) for k in (0, 1))
    scores = score_as(fit.base, estimates_of(fit).sigma, folds, coef.swapaxes(0, 1), fails.T)
    if np.isnan(scores.mean[len(found) > 1 :]).all():  # no terms would win for want of a rival
        raise EstimationError("No model could be fitted in every fold. Use the default estimator.")
    # An exact fit's deviance can be rounded to below 0, which shows how large the rounding is.
    exact = scores.mean < -100 * np.nanmin(scores.mean)
    return Measure(np.where(exact, 0, scores.mean), scores.cov, TIE)


def refitted(
    whole: Prepared, method: Method, models: Submodels, picked: Array
) -> tuple[Array, bool]:
    """The estimate with a mask of the terms, as coefficients of them all; and whether it failed."""
    kept = sorted({0, *models.coefficients(picked)})
    slopes = [j - 1 for j in kept[1:]]
    rows = whole.rows.in_memory("Cross-validation")
    rows, known = replace(rows, x=_SomeColumns(rows.x, slopes)), {}
    if whole.base.closed_form:  # its factor holds that of every sub-model
        all_ = whole.base_fit.information
        part = Factor.of(all_.root[:, kept], all_.response.copy(), all_.count, all_.origin[slopes])
        known[whole.base] = BaseFit(replace(part, rss=part.rss + all_.rss))
    prepared = BaseCache(rows, known).prepare(whole.base, _within(whole.coordinates, kept))
    solution = shrink(
        prepared, method if len(kept) > 1 + len(whole.coordinates.free) else Method.of("none")
    )
    coef = np.zeros(whole.layout.size)
    coef[[*kept, *whole.layout.auxiliary_positions]] = solution.coef
    return coef, bool(solution.status)


def _within(coordinates: Coordinates, kept: list[int]) -> Coordinates:
    """For a model of only these coefficients."""
    place = {j: new for new, j in enumerate(kept)}

    def moved(positions: Iterable[int]) -> tuple[int, ...]:
        return tuple(place[j] for j in positions if j in place)

    if terms := coordinates.terms:
        parts = (Term(moved(t.columns), moved(t.lower), t.factor) for t in terms.terms)
        regions = {region for region in map(moved, terms.regions) if len(region) > 1}
        terms = Terms(tuple(part for part in parts if part.columns), tuple(sorted(regions)))
    free, spare = moved(coordinates.free), moved(coordinates.spare)
    return replace(
        coordinates, free=free, spare=spare, terms=terms if terms and terms.terms else None
    )


@dataclass(frozen=True)
class _SomeColumns:
    """They are copied only if the rows are read."""

    x: Matrix
    columns: list[int]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.x.shape[0], len(self.columns)

    def __getitem__(self, rows: slice, /) -> Array:
        return self.x[rows][:, self.columns]
