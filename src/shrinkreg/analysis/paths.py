"""`sr.path`: what a filter does to the fit as its parameters vary."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from shrinkreg.analysis.cross_validation import Folds, Scoring, check_folds
from shrinkreg.analysis.grids import Grid, index_of, is_grid, make_grid, methods_on
from shrinkreg.analysis.inputs import on_design, options_of
from shrinkreg.analysis.posterior import expected_error
from shrinkreg.analysis.solver import Solver
from shrinkreg.core.arrays import Array, dot, ratio
from shrinkreg.core.canonical import Canonical
from shrinkreg.core.rows import Rows
from shrinkreg.data import Design
from shrinkreg.engine import shrink
from shrinkreg.engine.folds import FOLDS
from shrinkreg.errors import EstimationError, SpecificationError
from shrinkreg.explain.collinearity import inflation_factors, shrunk_names
from shrinkreg.explain.wording import joined, number
from shrinkreg.model import messages
from shrinkreg.model.display import Displayed
from shrinkreg.model.fitting import suited
from shrinkreg.model.method import Method
from shrinkreg.model.result import Fit
from shrinkreg.numerics.search import evaluate
from shrinkreg.shrinkage.estimator import Estimator
from shrinkreg.shrinkage.rules import Rule, Task
from shrinkreg.shrinkage.rules.criteria import gcv
from shrinkreg.shrinkage.tuning import Tuned, tune

UNASKED = 2_000_000  # rows × points, up to which a GLM's optima include cross-validation's


def path(
    model: Any,
    data: Any = None,
    estimator: str | Estimator | None = None,
    *,
    folds: int = FOLDS,
    weights: Any = None,
    offset: Any = None,
    trials: Any = None,
    read: Any = None,
    **options: Any,
) -> Path:
    """Trace coefficients, VIFs, MSE and prediction error over a filter's parameters.

        sr.path("employed ~ .", frame)                       # the ridge trace
        sr.path(X, y, "tp", k=[0.01, 0.1, 1], d=0.5)
        sr.path(fit)

    Args:
        model, data: as for `sr.fit`; or a fit, which lends its filter, base and coordinates.
        estimator: a filter with parameters; ridge by default.
        folds, weights, offset, trials, read: as for `sr.compare`.
        **options: those of `sr.fit`. A parameter may be a list of values, or a number to hold it
            at. Otherwise it runs over its whole range, and its rule gives the point to mark.
    """
    fit = model if isinstance(model, Fit) else None
    if fit and estimator is None:
        data, estimator = None, data
    asked, axes = _method_and_axes(estimator, options, fit)
    count = check_folds(folds)

    def analyse(design: Design) -> Path:
        solver, method = Solver.of(design, fit), suited(asked, design)
        marked = Fit(design, method, solver(method))
        if not marked.solution.problem.lam.size:
            raise SpecificationError("No coefficient is shrunk, so there is no path.")
        result = Path(marked, make_grid(method.estimator, marked.solution.problem.lam, axes), count)
        if not result.exists.any():
            raise EstimationError(result.why_missing)
        return result

    source = {"weights": weights, "offset": offset, "trials": trials, "read": read}
    return on_design(analyse, model, data, **source)


def _method_and_axes(
    estimator: str | Estimator | None, options: dict[str, Any], fit: Fit | None
) -> tuple[Method, dict[str, Any]]:
    """The method to mark, and the values of each parameter that varies: None for its range."""
    defaults, fitted = options_of(fit), {}
    if fit and estimator is None and fit.method.estimator.parameters:
        estimator, fitted = fit.method.estimator, dict(fit.method.settings)
        defaults["target_fraction"] = fit.method.target_fraction or None
    estimator = estimator or "ridge"
    parameters = Method.of(estimator, None, defaults).estimator.parameters
    lists = {word: v for word, v in options.items() if word in parameters and is_grid(v)}
    options = options | dict.fromkeys(lists, "auto")
    method = Method.of(estimator, options, defaults)
    axes = {name: lists.get(name) for name, s in method.settings.items() if isinstance(s, Rule)}
    if not axes:
        raise SpecificationError(
            f"'{method.label}' leaves no parameter to vary. Name a filter such as 'ridge', and "
            "give k or d as a list of values, or leave it out."
        )
    # A fit's own choice is marked, unless another rule is named.
    own = {name: fitted[name] for name in axes if fitted and options.get(name) in (None, "auto")}
    return replace(method, settings={**method.settings, **own}), axes


@dataclass(frozen=True, repr=False, eq=False)
class Path(Displayed):
    """Each table has a row for each point of the grid: NaN where the estimate does not exist."""

    marked: Fit  # at the parameters that the rules choose
    grid: Grid
    folds: int

    @property
    def design(self) -> Design:
        return self.marked.design

    @property
    def estimator(self) -> Estimator:
        return self.marked.method.estimator

    @property
    def parameters(self) -> tuple[str, ...]:
        """Those that vary."""
        return tuple(self.grid)

    @property
    def fixed(self) -> dict[str, float]:
        return {name: v for name, v in self.marked.tuning.items() if name not in self.grid}

    @property
    def chosen(self) -> dict[str, float]:
        """The point that the fit, or the rules, chose; empty if they have no answer."""
        return {} if self.marked.solution.status else {n: self.marked.tuning[n] for n in self.grid}

    @cached_property
    def coef(self) -> pd.DataFrame:
        """In data units."""
        prepared = self.marked.solution.prepared
        coef = np.array([shrink(prepared, method).coef for method in self._methods])
        return self._frame(coef[:, self.marked.shown], self.marked.terms)

    @cached_property
    def scaled(self) -> pd.DataFrame:
        """The shrunk coefficients in the fit's coordinates, where their sizes can be compared."""
        problem = self._problem
        return self._frame(
            ratio(self._coef[:, problem.shrunk], problem.inverse_lengths), self._names
        )

    @cached_property
    def vif(self) -> pd.DataFrame:
        """Marquardt's: each variance over that of an unshrunk, uncorrelated column."""
        problem = self._problem
        vif = inflation_factors(problem, self._factors)
        return self._frame(np.where(problem.inverse_lengths > 0, vif, np.nan), self._names)

    @cached_property
    def factors(self) -> pd.DataFrame:
        return self._frame(self._factors, range(1, self._factors.shape[1] + 1))

    @cached_property
    @np.errstate(all="ignore")  # GCV is 0/0 where wide data are fitted exactly
    def table(self) -> pd.DataFrame:
        """`mse` is the plug-in `variance` + `bias2`; `error` is the posterior's expected one."""
        problem, f = self._problem, self._factors
        lost = (1 - f) * (problem.lam > 0)
        mse, bias2 = problem.mse(f), dot(lost**2, problem.alpha**2)
        columns = {
            "df": f.sum(axis=-1),
            "df_residual": problem.nu + dot(lost, lost),
            "rss": problem.rss + dot(lost**2, problem.z2),
            "gcv": gcv(problem, f),
            "mse": mse,
            "variance": mse - bias2,
            "bias2": bias2,
            "error": expected_error(self.marked.solution.prepared, self._coef).mean,
            "max_vif": np.fmax.reduce(self.vif.to_numpy(), axis=1),
        }
        return self._frame(np.column_stack(list(columns.values())), list(columns))

    @cached_property
    def cv(self) -> pd.DataFrame:
        """The held-out loss per row, and the standard error of its gap to the least."""
        folds = Folds.of(self.design, self.marked.method.base.ordered, self.folds)
        cv = folds.score(self._methods, Scoring.of(self.marked, self._methods)).loss
        return self._frame(np.column_stack([cv.mean, cv.gap_se(cv.best())]), ["cv", "cv_se"])

    @cached_property
    def press(self) -> pd.Series:
        """The sum of the leave-one-out losses, which the rule `loo` minimises."""
        loss = self.marked.solution.prepared.leave_one_out(self._task)
        points = index_of(self.grid).to_frame().to_numpy()
        fixed = {name: np.asarray(value) for name, value in self.fixed.items()}

        def at(points: Array) -> Array:
            return loss.function(fixed | dict(zip(self.grid, points.T, strict=True)))

        with np.errstate(all="ignore"):
            return self._frame(evaluate(at, points, loss.size)[:, None], ["press"])["press"]

    @cached_property
    def optima(self) -> pd.DataFrame:
        """The point of the grid at which each criterion is least."""
        criteria = self.table[["error", "gcv", "mse"]]
        rows, glm = self.design.rows, self.marked.method.base.family == "glm"
        if isinstance(rows, Rows) and not (glm and len(rows) * len(criteria) > UNASKED):
            criteria = criteria.assign(cv=self.cv.cv)
        criteria = criteria.dropna(axis=1, how="all")
        points = criteria.index.to_frame().iloc[np.nanargmin(criteria.to_numpy(), axis=0)]
        return points.set_axis(criteria.columns.rename("criterion")).assign(value=criteria.min())

    @cached_property
    def headline(self) -> str:
        words = {"error": "the expected coefficient error", "cv": "the cross-validation error"}
        least = [
            f"{words[name]} is least at {self._point(row)}"
            for name, row in self.optima.iterrows()
            if name in words
        ]
        return f"Along the path of '{self.estimator.name}', {joined(least)}."

    @cached_property
    def notes(self) -> list[str]:
        notes = [*self.design.warnings, *self.design.notes]
        if missing := int((~self.exists).sum()):
            notes.append(f"At {missing:,} of the points there is no estimate. {self.why_missing}")
        return notes

    @cached_property
    def exists(self) -> Array:
        status = self.marked.solution.prepared.status
        return np.array([not (status | tuned.status) for tuned in self._tuned])

    @property
    def why_missing(self) -> str:
        method = self._methods[int(self.exists.argmin())]
        solution = shrink(self.marked.solution.prepared, method)
        return messages.refusal(Fit(self.design, method, solution)) or ""

    def _point(self, row: pd.Series) -> str:
        return ", ".join(f"{name} = {number(row[name], 2)}" for name in self.grid)

    @cached_property
    def _methods(self) -> list[Method]:
        return list(methods_on(self.grid, self.marked.method))

    @cached_property
    def _task(self) -> Task:
        return Task(
            self.marked.solution.prepared, self.estimator, self.marked.method.target_fraction
        )

    @cached_property
    def _tuned(self) -> list[Tuned]:
        return [tune(self._task, method.settings) for method in self._methods]

    @cached_property
    def _factors(self) -> Array:
        return np.where(self.exists[:, None], [tuned.factors for tuned in self._tuned], 0)

    @cached_property
    def _coef(self) -> Array:
        """Right for the shrunk coefficients. A GLM's free ones take a pass over the rows each."""
        return self._problem.coef(self._factors)

    @property
    def _problem(self) -> Canonical:
        return self.marked.solution.problem

    @property
    def _names(self) -> list[str]:
        return shrunk_names(self._problem, self.design.names)

    def _frame(self, values: Array, columns: Any) -> pd.DataFrame:
        values = np.where(self.exists[:, None], values, np.nan)
        return pd.DataFrame(values, index_of(self.grid), columns)
