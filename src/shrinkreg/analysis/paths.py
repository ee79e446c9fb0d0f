"""`sr.path`: what a shrinker does to the fit as its parameters vary."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from shrinkreg.analysis.inputs import cache_of, is_grid, make_grid, on_design, options_of
from shrinkreg.analysis.ranking import (
    LOSS_TIE,
    Measure,
    Refit,
    Rival,
    expected_error,
    folds_of,
    held_out_scores,
)
from shrinkreg.checks import whole
from shrinkreg.core.arrays import Array, dot, ratio
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.rows import Rows
from shrinkreg.core.sizes import BLOCK_VALUES
from shrinkreg.data import Design
from shrinkreg.data.types import Data, FormulaOrX, take_source
from shrinkreg.engine import BaseCache, Prepared, Solution, shrink, sparse, task_for
from shrinkreg.engine.cross_validation import FOLDS
from shrinkreg.errors import EstimationError, SpecificationError
from shrinkreg.explain.collinearity import inflation_factors, shrunk_names
from shrinkreg.explain.findings import refusal
from shrinkreg.explain.wording import joined, number
from shrinkreg.model.display import Displayed
from shrinkreg.model.fitting import suited
from shrinkreg.model.method import Method
from shrinkreg.model.result import Fit
from shrinkreg.notice import Notice, Noticed, note
from shrinkreg.shrinkage.rules import Rule, Task
from shrinkreg.shrinkage.rules.criteria import gcv_of
from shrinkreg.shrinkage.shrinker import Shrinker, Values
from shrinkreg.shrinkage.shrunk import Shrunk
from shrinkreg.shrinkage.tuning import tune

MOST_GLM_REFITS = 2_000_000  # rows × points, up to which a GLM's optima include cross-validation's
PATH_POINTS = (21, 100)  # the fewest counts of components, and values of k, that a path shows
STATISTICS = ("df", "rss", "gcv", "mse", "bias2")  # that every shrinker has


def path(
    model: FormulaOrX | Fit,
    data: Data | Shrinker | None = None,
    estimator: str | Shrinker | None = None,
    *,
    folds: int = FOLDS,
    **options: object,
) -> Path:
    """Trace coefficients, VIFs, MSE and prediction error over an estimator's parameters.

    The grid may have up to 5,000 points. For the lasso, the elastic net and PLS, the summary also
    names the simplest fit within one standard error of the best.

    Args:
        model: a formula or X, as for `sr.fit`; or a fit, which lends its estimator, base and
            coordinates.
        data: the table, path or y. After a fit, the estimator may stand here.
        estimator: one with parameters; ridge by default.
        folds: their number, as for `sr.compare`.
        **options: those of `sr.fit`. A parameter may be a list of values, or a number to hold it
            at. Otherwise it runs over its whole range, and its rule gives the point to mark.

    Returns:
        Tables with a row for each point of the grid.

    Examples:
        >>> longley = sr.datasets.load("longley")
        >>> trace = sr.path("employed ~ .", longley, "tp", k=[0.01, 0.1, 1], d=0.5)
        >>> trace.table.df.round(1).tolist()
        [4.9, 4.4, 3.8]
    """
    fit = model if isinstance(model, Fit) else None
    source = take_source(options)
    named: Any = estimator
    if fit and estimator is None and not hasattr(data, "columns"):  # a table is refused below
        data, named = None, data
    asked, axes = _method_and_axes(named, options, fit)
    count = whole("folds", folds, 2)

    def analyse(design: Design) -> Path:
        method = suited(asked, design)
        prepared = method.prepare(design, cache_of(design, fit))
        if not prepared.problem.lam.size:
            raise SpecificationError("No coefficient is shrunk, so there is no path.")
        marked = Fit(design, method, shrink(prepared, method))
        if name := next(iter(marked.solution.tuned.by_direction), None):
            raise SpecificationError(
                f"{name} has a value for each direction, so no point of a path stands for this "
                f"fit. Leave its rule out, or give {name} as a list of values."
            )
        grid = {n: _rungs(marked, n) if v is None else v for n, v in axes.items()}
        result = Path(marked, make_grid(method.estimator, prepared.problem, grid), count)
        if not result._exists.any():
            raise EstimationError(result._why_missing)
        return result

    return on_design(analyse, model, data, **source)


def _statistics(shrunk: Shrunk) -> list[Array]:
    return [shrunk.df, shrunk.rss, gcv_of(shrunk), shrunk.mse, shrunk.distance(1.0)]


def _rungs(marked: Fit, name: str) -> Array | None:
    """The values that the rules try, if the shrinker has a path: the usual range, or enough to go
    well past the value chosen."""
    method, prepared, values = marked.method, marked.solution.prepared, marked.solution.tuned.values
    if not method.estimator.has_path:
        return None
    if sparse.applies(prepared, method.estimator, method.target_fraction):
        prepared, _ = sparse.about_null(prepared)
    with np.errstate(all="ignore"):
        rungs, patience, _ = method.estimator.ladder(prepared.problem, name, values)
    fewest = PATH_POINTS[not method.estimator.domain(name).whole]
    chosen = int(np.nan_to_num(np.abs(rungs - values[name])).argmin())
    return np.sort(rungs[: max(0 if prepared.problem.wide else fewest, chosen + patience + 1)])


def _method_and_axes(
    estimator: str | Shrinker | None, options: dict[str, Any], fit: Fit | None
) -> tuple[Method, dict[str, Any]]:
    """The method to mark, and the values of each parameter that varies: None for its range."""
    defaults, fitted = options_of(fit), {}
    if fit and estimator is None and fit.method.estimator.parameters:
        estimator, fitted = fit.method.estimator, dict(fit.method.settings)
        defaults["target_fraction"] = fit.method.target_fraction or None
    estimator = estimator or "ridge"
    shrinker = Method.of(estimator, None, defaults).estimator
    parameters = shrinker.parameters
    lists = {word: v for word, v in options.items() if word in parameters and is_grid(v)}
    options = options | {
        word: shrinker.defaults[word] if shrinker.has_path else "auto" for word in lists
    }
    method = Method.of(estimator, options, defaults)
    axes = {name: lists.get(name) for name, s in method.settings.items() if isinstance(s, Rule)}
    if shrinker.chosen_first not in lists and len(axes) > 1:  # it sets the scale of the other
        axes.pop(shrinker.chosen_first or "", None)
    if not axes:
        raise SpecificationError(
            f"'{method.label}' leaves no parameter to vary. Name a filter such as 'ridge', and "
            "give k or d as a list of values, or leave it out."
        )
    # A fit's own choice is marked, unless another rule is named.
    own = {name: fitted[name] for name in axes if fitted and options.get(name) in (None, "auto")}
    return replace(method, settings={**method.settings, **own}), axes


@dataclass
class _Together:
    """All the points at once, for a shrinker that finds each from the one before."""

    method: Method  # whose settings have an entry for each point, or one for all
    coordinates: Coordinates
    latest: tuple[Prepared, Solution] | None = None

    def __call__(self, prepared: Prepared) -> Solution:
        if self.latest is None or self.latest[0] is not prepared:
            shape = (-1,) + (1,) * (prepared.problem.alpha.ndim - 1)
            values = {name: np.reshape(v, shape) for name, v in self.method.settings.items()}  # type: ignore[arg-type]
            self.latest = prepared, shrink(prepared, replace(self.method, settings=values))
        return self.latest[1]


@dataclass(frozen=True)
class _Point:
    """One of those points, as cross-validation asks for it."""

    method: Method
    together: _Together
    index: int

    def __call__(self, cache: BaseCache) -> Solution:
        every = self.together(cache.prepare(self.method.base, self.together.coordinates))
        return replace(every, coef=every.coef[self.index], status=every.status[self.index])


@dataclass(frozen=True, repr=False, eq=False)
class Path(Displayed, Noticed):
    """What `sr.path` found. Each table has a row for each point: NaN where there is no estimate.

    Attributes:
        marked: the fit at the parameters that the rules choose.

    Examples:
        >>> trace = sr.path("y ~ .", sr.datasets.load("portland_cement"), k=[0.001, 0.01, 1])
        >>> trace.parameters, trace.coef.shape
        (('k',), (3, 5))
        >>> float(trace.optima.k["gcv"])
        0.01
    """

    marked: Fit
    _grid: pd.Index
    _folds: int

    @property
    def design(self) -> Design:
        """The data, as they were read."""
        return self.marked.design

    @property
    def estimator(self) -> Shrinker:
        """The estimator whose parameters vary."""
        return self.marked.method.estimator

    @property
    def is_filter(self) -> bool:
        """Whether the estimator is a filter, and so has `factors` and `vif`."""
        return self.estimator.linear and not self._prepared.coordinates.bounds

    @property
    def parameters(self) -> tuple[str, ...]:
        """Those that vary."""
        return tuple(self._grid.names)

    @property
    def fixed(self) -> dict[str, float]:
        """The parameters that are held, with their values."""
        return {name: v for name, v in self.marked.tuning.items() if name not in self.parameters}

    @property
    def chosen(self) -> dict[str, float]:
        """The point that the fit, or the rules, chose; empty if they have no answer."""
        if self.marked.solution.status:
            return {}
        return {name: self.marked.tuning[name] for name in self.parameters}

    @cached_property
    def coef(self) -> pd.DataFrame:
        """In data units."""
        if self._together:
            coef = self._together(self._prepared).coef
        else:
            coef = np.array([shrink(self._prepared, method).coef for method in self._methods])
        return self._frame(coef[:, self._prepared.layout.reported], self.marked.terms)

    @cached_property
    def scaled(self) -> pd.DataFrame:
        """The shrunk coefficients in the fit's coordinates, where their sizes can be compared."""
        problem = self._prepared.problem
        scaled = ratio(self._quadratic_coef[:, problem.shrunk], problem.inverse_lengths)
        return self._frame(scaled, self._names)

    @cached_property
    def factors(self) -> pd.DataFrame:
        """The share of each direction that a filter keeps."""
        with np.errstate(all="ignore"):
            factors = self._along(self._task.factors, self._prepared.problem.lam.size)
        return self._frame(factors, range(1, factors.shape[1] + 1))

    @cached_property
    def vif(self) -> pd.DataFrame:
        """Marquardt's, for a filter: each variance over that of an unshrunk, orthogonal column."""
        problem = self._prepared.problem
        vif = inflation_factors(problem, self.factors.to_numpy())
        return self._frame(np.where(problem.inverse_lengths > 0, vif, np.nan), self._names)

    @cached_property
    def table(self) -> pd.DataFrame:
        """`mse` is the plug-in `variance` + `bias2`; `error` is the one expected under the
        spectral prior. Only a filter has `df_residual` and `max_vif`. A shrinker that selects has
        the number of slopes `kept`, and on a likelihood only that and `df`.

        On a base other than least squares, `rss` and `gcv` are those of its equivalent
        least-squares problem.
        """
        problem = self._prepared.problem
        df, rss, gcv, mse, bias2 = self._solved[:, : len(STATISTICS)].T
        df_residual = max_vif = np.full(len(df), np.nan)
        if self.is_filter:
            lost = (1 - self.factors.to_numpy()) * (problem.lam > 0)
            df_residual = problem.nu + dot(lost, lost)
            max_vif = np.fmax.reduce(self.vif.to_numpy(), axis=1)
        with np.errstate(all="ignore"):
            columns = {
                "df": df,
                "df_residual": df_residual,
                "rss": rss,
                "gcv": gcv,
                "mse": mse,
                "variance": mse - bias2,
                "bias2": bias2,
                "error": mse if self._on_likelihood else self._expected_error,
                "max_vif": max_vif,
            }
        if self.estimator.selects:
            columns["kept"] = self._kept.sum(axis=1)
        return self._frame(np.column_stack(list(columns.values())), list(columns))

    @cached_property
    def entries(self) -> pd.DataFrame:
        """For a shrinker that selects: the slopes in their order of entry, with the largest k of
        the grid at which each is not zero, and whether the marked fit keeps it."""
        if not self.estimator.selects or self.parameters != ("k",):
            raise SpecificationError(
                "Slopes enter one by one only along k of 'lasso' or 'elastic_net'."
            )
        first = pd.DataFrame(self._kept * self._points, columns=self._names).where(self._kept).max()
        table = pd.DataFrame({"k": first, "kept": self.marked.solution.shrunk.scaled != 0})
        return table.rename_axis("term").sort_values("k", ascending=False, kind="stable")

    @cached_property
    def cv(self) -> pd.DataFrame:
        """The held-out loss per row, and the standard error of its gap to the least."""
        base, free = self._prepared.base, self._prepared.coordinates.free
        folds = folds_of(self.design, self._folds, base.ordered, free)
        refits: list[Rival] = [Refit(m, self._prepared.coordinates) for m in self._methods]
        if self._together:
            refits = [_Point(method, self._together, i) for i, method in enumerate(self._methods)]
        scores = held_out_scores(self.marked, refits, folds)
        cv = Measure(scores.mean, scores.cov, LOSS_TIE)
        return self._frame(np.column_stack([cv.mean, cv.gap_se(cv.best())]), ["cv", "cv_se"])

    @cached_property
    def press(self) -> pd.Series:
        """The sum of the leave-one-out losses, which the rule `loo` minimises."""
        loss = self._task.leave_one_out(self._task)
        with np.errstate(all="ignore"):
            press = np.fmin(self._along(loss.function, loss.size), np.inf)
        return self._frame(press[:, None], ["press"])["press"]

    @cached_property
    def optima(self) -> pd.DataFrame:
        """The point of the grid at which each criterion is least."""
        criteria = self.table[["error", "gcv", "mse"]]
        rows, glm = self.design.rows, not (self._prepared.base.additive or self._together)
        if isinstance(rows, Rows) and not (glm and len(rows) * len(criteria) > MOST_GLM_REFITS):
            criteria = criteria.assign(cv=self.cv.cv)
        criteria = criteria.dropna(axis=1, how="all")
        points = criteria.index.to_frame().iloc[np.nanargmin(criteria.to_numpy(), axis=0)]
        return points.set_axis(criteria.columns.rename("criterion")).assign(value=criteria.min())

    @cached_property
    def headline(self) -> str:
        """Where the expected error and the cross-validation error are least."""
        words = {
            "error": "the coefficient error expected under the spectral prior",
            "cv": "the cross-validation error",
        }
        if self.estimator.has_path:  # these are chosen to predict
            words = {"cv": words["cv"]} if "cv" in self.optima.index else {"gcv": "GCV"}
        least = [
            f"{words[name]} is least at {self._point(row)}"
            for name, row in self.optima.iterrows()
            if name in words
        ]
        return f"Along the path of '{self.estimator.name}', {joined(least)}."

    @cached_property
    def notices(self) -> list[Notice]:
        """What was done to the data, and why any points have no estimate."""
        notices = list(self.design.notices)
        if missing := int((~self._exists).sum()):
            text = f"At {missing:,} of the points there is no estimate. {self._why_missing}"
            notices.append(note("points_missing", text))
        return notices

    @property
    def _prepared(self) -> Prepared:
        return self.marked.solution.prepared

    @cached_property
    def _task(self) -> Task:
        return task_for(self._prepared, self.estimator, self.marked.method.target_fraction)

    @cached_property
    def _points(self) -> Array:
        """(points, parameters)."""
        return self._grid.to_frame().to_numpy()

    def _values_at(self, points: Array) -> dict[str, Array]:
        fixed = {name: np.asarray(value) for name, value in self.fixed.items()}
        return fixed | {name: points[..., j] for j, name in enumerate(self.parameters)}

    def _along(self, function: Callable[[Values], Array], size: int) -> Array:
        """At every point, so many at once as suits the `size` of the work at one."""
        step = max(BLOCK_VALUES // size, 1)
        slabs = np.split(self._points, range(step, len(self._points), step))
        return np.concatenate([function(self._values_at(points)) for points in slabs])

    @cached_property
    def _methods(self) -> list[Method]:
        return [replace(self.marked.method, settings=self._values_at(p)) for p in self._points]

    @cached_property
    def _on_likelihood(self) -> bool:
        return sparse.applies(self._prepared, self.estimator, self.marked.method.target_fraction)

    @cached_property
    def _together(self) -> _Together | None:
        """Unless the base has to settle the free coefficients at each point."""
        if self._prepared.coordinates.bounds:
            return None
        if not (
            self._on_likelihood or (self.estimator.has_path and self._prepared.base.closed_form)
        ):
            return None
        method = replace(self.marked.method, settings=self._values_at(self._points))
        return _Together(method, self._prepared.coordinates)

    @property
    def _kept(self) -> Array:
        """(points, shrunk) the slopes that are not at their target."""
        problem = self._prepared.problem
        return (self._quadratic_coef != problem.anchor)[:, problem.shrunk] & self._exists[:, None]

    @property
    def _expected_error(self) -> Array:
        return expected_error(self._prepared, self._quadratic_coef).mean

    @cached_property
    @np.errstate(all="ignore")  # GCV is 0/0 where wide data are fitted exactly
    def _solved(self) -> Array:
        """For each point: the `STATISTICS`, the coefficients on the quadratic, and the status."""
        problem = self._prepared.problem
        if self._prepared.coordinates.bounds:  # which act on a whole solution
            return np.vstack([self._row(shrink(self._prepared, m)) for m in self._methods])
        if self._together and self._on_likelihood:
            return self._row(self._together(self._prepared))

        def solve(values: Values) -> Array:
            tuned = tune(self._task, values)
            return np.column_stack([*_statistics(tuned.shrunk), tuned.shrunk.coef, tuned.status])

        jacobian_columns = 1 if self.is_filter else problem.lam.size
        return self._along(solve, len(problem.shrunk) * jacobian_columns)

    def _row(self, solution: Solution) -> Array:
        """The same of whole solutions. On a likelihood the quadratic gives only the df."""
        if self._on_likelihood:
            statistics = [df := solution.shrunk.df, *[df * np.nan] * (len(STATISTICS) - 1)]
        else:
            statistics = _statistics(solution.shrunk)
        return np.column_stack([*statistics, np.atleast_2d(solution.coef), solution.status])

    @property
    def _quadratic_coef(self) -> Array:
        """Right for the shrunk coefficients. A GLM's free ones take a pass over the rows each."""
        return np.where(self._exists[:, None], self._solved[:, len(STATISTICS) : -1], 0)

    @cached_property
    def _exists(self) -> Array:
        has_problem = (self._prepared.status == 0) | self.marked.solution.fallback
        return (self._solved[:, -1] == 0) & (has_problem | self._on_likelihood)

    @property
    def _why_missing(self) -> str:
        method = self._methods[int(self._exists.argmin())]
        return refusal(self.design, method, shrink(self._prepared, method)) or ""

    @property
    def _names(self) -> list[str]:
        return shrunk_names(self._prepared.problem, self.design.names)

    def _point(self, row: pd.Series) -> str:
        return ", ".join(f"{name} = {number(row[name], 2)}" for name in self.parameters)

    def _frame(self, values: Array, columns: Iterable[object]) -> pd.DataFrame:
        return pd.DataFrame(np.where(self._exists[:, None], values, np.nan), self._grid, columns)
