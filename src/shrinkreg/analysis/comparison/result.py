"""A comparison of estimators. The fits are made at once, and the ranking when first asked for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from shrinkreg.analysis.comparison.field import Field
from shrinkreg.analysis.cross_validation import Folds, Scores, Scoring
from shrinkreg.analysis.measure import Measure, ranks
from shrinkreg.analysis.posterior import expected_error
from shrinkreg.analysis.solver import Solver
from shrinkreg.core.factor import NotFiniteError
from shrinkreg.core.rows import Rows
from shrinkreg.data import Design
from shrinkreg.errors import (
    DataError,
    EstimationError,
    LimitError,
    ShrinkregError,
    SpecificationError,
    listing,
)
from shrinkreg.explain.wording import number
from shrinkreg.model import messages
from shrinkreg.model.display import Displayed
from shrinkreg.model.fitting import suited
from shrinkreg.model.method import Method
from shrinkreg.model.result import Fit
from shrinkreg.shrinkage.catalogue import ADAPTIVE, NONE

FEWEST_ROWS = 4  # for cross-validation


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Displayed):
    design: Design
    fits: dict[str, Fit]
    unavailable: dict[str, str]  # the estimators that do not exist on these data, and why
    judge: Fit  # the default estimator, on the base that gives the loss and the posterior
    folds: Folds | None

    @staticmethod
    def of(design: Design, field: Field, count: int, earlier: Fit | None) -> Comparison:
        if not design.names:
            raise SpecificationError("The model has no predictors, so all estimators agree.")
        folds = None
        if isinstance(design.rows, Rows) and len(design.rows) >= FEWEST_ROWS:
            ordered = any(m.base.ordered for m in (*field.judges, *field.methods.values()))
            folds = Folds.of(design, ordered, count)
        solver = Solver.of(design, earlier, folds.together if folds else None)
        found = [_attempt(solver, judge) for judge in field.judges]
        judge = next((fit for fit in found if isinstance(fit, Fit)), found[0])
        if not isinstance(judge, Fit):
            raise judge
        if not judge.sigma > 0 and not judge.solution.problem.z2.any():
            raise DataError(
                f"The response '{design.response}' is constant: there is nothing to predict."
            )
        tried = {label: _attempt(solver, method) for label, method in field.methods.items()}
        fits = {label: fit for label, fit in tried.items() if isinstance(fit, Fit)}
        unavailable = {label: str(why) for label, why in tried.items() if label not in fits}
        if not fits:
            raise EstimationError(
                f"None of the estimators exists. {next(iter(unavailable.values()))}"
            )
        return Comparison(design, fits, unavailable, judge, folds)

    @cached_property
    def table(self) -> pd.DataFrame:
        """Best first. Each `_se` is that of the gap to the best on that measure, which is what
        decides a tie. `mse` is the papers' plug-in MSE, and takes no part in the ranking."""
        coef = np.array([fit.solution.coef for fit in self.fits.values()])
        cv, error = self._scores.loss, expected_error(self.judge.solution.prepared, coef)
        # Collinear data often leave prediction tied, and then the coefficients' error decides.
        every, rank = np.arange(len(self.fits)), ranks(cv, error)
        columns: dict[str, object] = {"rank": rank}
        for name, measure in (("cv", cv), ("error", error)):
            columns[name] = measure.mean
            columns[f"{name}_se"] = measure.gap_se(measure.best())
            columns[f"{name}_tied"] = ~np.isnan(measure.mean) & np.isin(every, measure.tied(every))
        columns |= {"mse": self._mse, "df": [fit.df for fit in self.fits.values()], **self._tuning}
        order = np.lexsort([error.mean, rank])
        index = pd.Index(np.array(list(self.fits), dtype=object)[order], name="estimator")
        return pd.DataFrame({name: np.asarray(v)[order] for name, v in columns.items()}, index)

    @property
    def best(self) -> str:
        return self.table.index[0]

    @cached_property
    def coef(self) -> pd.DataFrame:
        """A column for each estimator, in the order given."""
        return pd.concat({label: fit.coef for label, fit in self.fits.items()}, axis=1, sort=False)

    @cached_property
    def side_by_side(self) -> pd.DataFrame:
        """The table that papers print: coefficients, then parameters, then the plug-in MSE."""
        below = pd.DataFrame({**self._tuning, "MSE": self._mse}, list(self.fits)).T
        return pd.concat([self.coef, below.dropna(how="all")])

    @property
    def loss(self) -> str:
        return self._scoring.name

    @property
    def scheme(self) -> str:
        return self.folds.scheme if self.folds else "no cross-validation"

    @cached_property
    def headline(self) -> str:
        table = self.table
        if len(table) == 1:
            return f"Only '{self.best}' was fitted, so there is nothing to rank."
        first = list(table.index[table["rank"] == 1])
        if len(first) == len(table):
            return f"The choice does not matter here: all {len(table)} estimators are tied."
        lead = f"{listing(first)} tie for first" if len(first) > 1 else f"'{self.best}' ranks first"
        unshrunk = [label for label in table.index if self.fits[label].method.estimator is NONE]
        if not unshrunk or unshrunk[0] in first:
            return f"{lead}." + " Shrinkage gains nothing clear here." * bool(unshrunk)
        other = unshrunk[0]
        best, row = table.iloc[0], table.loc[other]
        error = f"{number(row.error / best.error, 2)} times the expected coefficient error"
        if np.isnan(row.cv):
            return f"{lead}. Without shrinkage, '{other}' has {error}."
        predicts = (
            "about as well" if row.cv_tied else f"worse ({row.cv / best.cv - 1:+.1%} in loss)"
        )
        return f"{lead}. Without shrinkage, '{other}' predicts {predicts}, with {error}."

    @cached_property
    def notes(self) -> list[str]:
        return [*self.judge.warnings, *self.design.notes, *self._cautions()]

    def _cautions(self) -> Iterator[str]:
        methods = [fit.method for fit in self.fits.values()]
        if self.folds is None:
            why = "too few rows" if isinstance(self.design.rows, Rows) else "data read in blocks"
            yield f"Cross-validation cannot be run on {why}, so the expected error alone ranks."
        scores = self._scores
        if scores.dropped:
            yield f"In {scores.dropped} of the folds no estimator exists; the rest are scored."
        failed = dict(zip(self.fits, scores.failed, strict=True))
        for count in sorted(set(failed.values()) - {0}):
            labels = [label for label in failed if failed[label] == count]
            yield (
                f"In {count} of the folds there is no estimate for {listing(labels)}, which "
                "cannot be cross-validated, and so ranks below the rest."
            )
        if len({method.base for method in methods}) > 1:
            yield (
                f"The bases differ. All are judged by {self.loss}, and by the posterior under "
                f"'{self.judge.method.base.name}'."
            )
        if len({(m.scale, m.intercept, m.free) for m in methods}) > 1:
            yield "The coordinates differ, so the plug-in MSEs are on different scales."
        if any(method.estimator is ADAPTIVE for method in methods):
            yield (
                "The expected error is taken over the posterior behind 'adaptive', so it favours "
                "that estimator and the rule 'auto'. Cross-validation has no such favourite."
            )

    @cached_property
    def _scoring(self) -> Scoring:
        return Scoring.of(self.judge, [fit.method for fit in self.fits.values()])

    @cached_property
    def _scores(self) -> Scores:
        if self.folds is None:
            count = len(self.fits)
            unknown = Measure(np.full(count, np.nan), np.zeros((count, count)), 0)
            return Scores(unknown, np.zeros(count, int), 0)
        return self.folds.score([fit.method for fit in self.fits.values()], self._scoring)

    @cached_property
    def _mse(self) -> list[float]:
        return [fit.mse for fit in self.fits.values()]

    @cached_property
    def _tuning(self) -> dict[str, list[float]]:
        each = [fit.tuning for fit in self.fits.values()]
        names = dict.fromkeys(["k", "d", *(name for tuning in each for name in tuning)])
        return {name: [tuning.get(name, np.nan) for tuning in each] for name in names}


def _attempt(solver: Solver, method: Method) -> Fit | ShrinkregError:
    """The fit, or the reason that it does not exist on these data."""
    try:
        method = suited(method, solver.design)
        fit = Fit(solver.design, method, solver(method))
    except NotFiniteError:
        raise
    except (DataError, EstimationError, LimitError) as refusal:
        return refusal
    return EstimationError(cause) if (cause := messages.refusal(fit)) else fit
