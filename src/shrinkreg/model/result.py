"""A fit: a solution with names. Everything on it is computed when first asked for."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkreg.core.arrays import Array, column_norms
from shrinkreg.core.layout import INTERCEPT
from shrinkreg.core.rowwise import linear_predictor
from shrinkreg.inference import intervals
from shrinkreg.inference.normal import Normal
from shrinkreg.model import messages, saving
from shrinkreg.model.display import Displayed
from shrinkreg.model.families import family_of
from shrinkreg.model.inference import tables
from shrinkreg.model.inference.bootstrap import DRAWS, Bootstrap, bootstrap
from shrinkreg.model.inference.error_models import error_model
from shrinkreg.model.inference.hypotheses import Hypothesis, wald_test
from shrinkreg.model.prediction.predicting import Predicts
from shrinkreg.model.prediction.predictor import Predictor
from shrinkreg.shrinkage.catalogue import NONE

if TYPE_CHECKING:
    from collections.abc import Sequence
    from os import PathLike

    import pandas as pd

    from shrinkreg.bases import BaseFit
    from shrinkreg.data import Design
    from shrinkreg.engine import Solution
    from shrinkreg.model.families.family import BaseInference, Family
    from shrinkreg.model.inference.sandwich import Covariance
    from shrinkreg.model.method import Method


@lru_cache(maxsize=8)
def _index(names: tuple[str, ...]) -> pd.Index:
    """Building one takes a tenth of a small fit's time, and fits in a loop share their names."""
    import pandas as pd

    return pd.Index(names)


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Displayed, Predicts):
    design: Design
    method: Method
    solution: Solution
    covariance: Covariance | None = None  # in place of the base's own

    @property
    def family(self) -> Family:
        return family_of(self.method.base)

    @property
    def base_fit(self) -> BaseFit:
        return self.solution.prepared.base_fit

    @cached_property
    def terms(self) -> pd.Index:
        """The coefficients' names."""
        return _index((INTERCEPT, *self.design.names)[self.shown]).view()

    @property
    def shown(self) -> slice:
        """The coefficients that the model has, among the 1 + p of the lower layers."""
        return slice(int(self.method.intercept == "none"), None)

    def named(self, values: Array, name: str) -> pd.Series:
        import pandas as pd

        return pd.Series(values[self.shown], self.terms, name=name, copy=True)

    @cached_property
    def coef(self) -> pd.Series:
        """In data units."""
        return self.named(self.unless_aliased(self.solution.coef), "coef")

    @cached_property
    def se(self) -> pd.Series:
        """The sampling spread with the filter held fixed: it ignores both bias and tuning."""
        return self.named(self.unless_aliased(column_norms(self.root.T)), "se")

    @cached_property
    def cov(self) -> pd.DataFrame:
        import pandas as pd

        root = self.unless_aliased(self.root.T).T[self.shown]
        return pd.DataFrame(root @ root.T, self.terms, self.terms)

    @cached_property
    def bias(self) -> pd.Series:
        """The plug-in bias, which takes the base estimate as the truth."""
        return self.named(self.solution.problem.bias(self.solution.tuned.factors), "bias")

    @property
    def mse(self) -> float:
        """The plug-in MSE, in the fit's coordinates; NaN if no degrees of freedom are left."""
        problem, factors = self.solution.problem, self.solution.tuned.factors
        if self.covariance is None:
            return float(problem.mse(factors))
        return float((problem.components(np.c_[self.root, problem.bias(factors)]) ** 2).sum())

    @cached_property
    def mse_matrix(self) -> pd.DataFrame:
        """The plug-in cov + bias biasᵀ, in data units."""
        return self.cov + np.outer(self.bias, self.bias)

    @cached_property
    def sigma(self) -> float:
        """The base's error scale; the posterior's, where no degrees of freedom are left."""
        return float(intervals.sigma(self.solution.prepared))

    @cached_property
    def base_coef(self) -> pd.Series:
        """The unshrunk estimate; NaN where there is none."""
        exists = intervals.has_base(self.solution.prepared) & self.solution.problem.estimable()
        return self.named(np.where(exists, self.base_normal.estimate, np.nan), "base_coef")

    @cached_property
    def base_se(self) -> pd.Series:
        return self.named(np.where(self.determined, self.base_normal.se, np.nan), "base_se")

    @cached_property
    def p_values(self) -> pd.Series:
        """The base's, against zero: a test on a shrunk estimate would not hold its level."""
        return self.named(tables.p_values(self), "p_value")

    def conf_int(
        self, level: float = 0.95, method: str = "default", *, draws: int = DRAWS, seed: Any = 0
    ) -> pd.DataFrame:
        """Columns `lower` and `upper`. The frame's `attrs["label"]` says what they mean.

        Only "default" holds its level whatever the true coefficients are. The other methods are
        "posterior", "bootstrap" (which takes `draws` and `seed`) and "wald".
        """
        return tables.conf_int(self, level, method, draws, seed)

    def table(
        self, level: float = 0.95, method: str = "default", *, draws: int = DRAWS, seed: Any = 0
    ) -> pd.DataFrame:
        """The shrunk coefficients with their intervals, beside the base's."""
        return tables.table(self, self.conf_int(level, method, draws=draws, seed=seed))

    def bootstrap(self, draws: int = DRAWS, seed: Any = 0) -> Bootstrap:
        """The coefficients and tuning of the whole method, repeated on resampled data."""
        return bootstrap(self, draws, seed)

    def test(self, equations: str | Sequence[str], level: float = 0.95) -> Hypothesis:
        """Test "x1 + x2 = 0", or several equations together: "x1 = x2, x3 = 0"."""
        return wald_test(self, equations, level)

    def save(self, path: str | PathLike[str], *, last_row: bool = False) -> None:
        """Write what prediction needs as JSON, for `sr.load`.

        The file holds no row of the data, unless `last_row` adds the one that `sr.forecast` needs.
        """
        saving.save(self, path, last_row)

    @cached_property
    def predictor(self) -> Predictor:
        return Predictor.of(self)

    @cached_property
    def fitted(self) -> pd.Series:
        """On the response's scale."""
        import pandas as pd

        eta = linear_predictor(self.design.rows.in_memory("Fitted values"), self.solution.coef)
        return pd.Series(self.method.base.mean(eta), self.design.index, name="fitted")

    @cached_property
    def residuals(self) -> pd.Series:
        """The response less `fitted`."""
        return (self.design.rows.in_memory("Residuals")[:].y - self.fitted).rename("residual")

    @cached_property
    def standardised_residuals(self) -> pd.Series:
        """Pearson's: each over the standard deviation that the model gives its row."""
        rows = self.design.rows.in_memory("Residuals")
        spread = error_model(self).outcome().spread(rows, self.fitted.to_numpy())
        return self.residuals / np.where(spread > 0, spread, np.nan)

    @cached_property
    def aic(self) -> float:
        """With effective degrees of freedom; NaN for a base that has no likelihood."""
        return tables.aic(self)

    @cached_property
    def statistics(self) -> dict[str, float]:
        """The figures of the summary, by label."""
        return tables.statistics(self)

    @property
    def df(self) -> float:
        """The effective number of shrunk coefficients, Σf."""
        return float(self.solution.tuned.factors.sum())

    @property
    def n(self) -> int:
        return int(self.solution.problem.n)

    @property
    def tuning(self) -> dict[str, float]:
        return {name: float(value) for name, value in self.solution.tuned.values.items()}

    @property
    def unclipped(self) -> dict[str, float]:
        """The parameters as their rules gave them."""
        return {name: float(value) for name, value in self.solution.tuned.unclipped.items()}

    @cached_property
    def warnings(self) -> list[str]:
        robust = [] if self.covariance is None else self.covariance.warnings(self)
        return [*messages.warnings(self), *robust]

    @cached_property
    def notes(self) -> list[str]:
        """Everything that the user should be told, the warnings first."""
        robust = [] if self.covariance is None else [self.covariance.note(self)]
        return [*self.warnings, *messages.notes(self), *robust]

    @cached_property
    def root(self) -> Array:
        """L (1 + p, k) with cov = L Lᵀ."""
        return self.shrunk_normal.root

    @cached_property
    def shrunk_normal(self) -> Normal:
        """The shrunk estimate and its covariance, over all 1 + p coefficients."""
        if self.covariance is None:
            return intervals.shrunk_normal(self.solution)
        root = self.solution.problem.carry(self.solution.tuned.factors, self.base_normal.root)
        return Normal(self.solution.coef, root, self.base_normal.dof)

    @cached_property
    def base_normal(self) -> Normal:
        """The base's estimate and covariance, over all 1 + p coefficients."""
        if self.covariance is not None:
            return self.covariance.normal(self)
        return intervals.base_normal(self.solution.prepared)

    @cached_property
    def determined(self) -> Array:
        """(1 + p,) whether the base gives the coefficient an interval."""
        return intervals.determined(self.solution.prepared)

    def own_inference(self, level: float) -> BaseInference | None:
        """The family's intervals, such as profile ones, which are too dear to find twice."""
        if level not in self._inferences and self.covariance is None and self.determined.any():
            self._inferences[level] = self.family.inference(self, level)
        return self._inferences.get(level)

    @cached_property
    def _inferences(self) -> dict[float, BaseInference | None]:
        return {}

    def unless_aliased(self, values: Array) -> Array:
        """Unshrunk, an aliased column has no coefficient of its own."""
        problem = self.solution.problem
        if self.method.estimator is not NONE or problem.complete:
            return values
        return np.where(problem.estimable(), values, np.nan)
