"""A fit: a solution with names. Everything on it is computed when first asked for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Unpack

import numpy as np

from shrinkreg.bases import Base
from shrinkreg.bases.overdispersion import Surplus
from shrinkreg.checks import Seed
from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows, linear_predictor
from shrinkreg.data import Design
from shrinkreg.data.types import FilePath
from shrinkreg.engine import Solution
from shrinkreg.errors import DataError, SpecificationError
from shrinkreg.inference import intervals
from shrinkreg.inference.sandwich import Covariance
from shrinkreg.model.bootstrap import DRAWS, Bootstrap, Resampling, bootstrap
from shrinkreg.model.display import Displayed
from shrinkreg.model.estimates import Estimates, Per, check_interval, ratio_table
from shrinkreg.model.hypotheses import Hypothesis, wald_test
from shrinkreg.model.method import Method
from shrinkreg.model.prediction.predict import Predicts
from shrinkreg.model.prediction.predictor import Predictor
from shrinkreg.model.saving.saved import save
from shrinkreg.model.standardised import standardised
from shrinkreg.notice import Notice

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Displayed, Predicts):
    """The result of `sr.fit`: coefficients, intervals, tests and predictions. It prints a summary.

    Everything is computed when first read, and handed out as a copy. Data of over 300,000 values
    are not copied, so whatever reads them again, such as `residuals`, is refused if they changed.

    Attributes:
        design: the data, as they were read.
        method: the estimator, its rules, its base and its options.
        solution: the numbers behind everything here, without names.
        covariance: the robust covariance that `cov=` named, if any.
        textbook: whether `cov="model"` asked for intervals that trust the model.

    Examples:
        >>> fit = sr.fit("y ~ x1 + x2", sr.datasets.load("portland_cement"), "ridge", k=0.1)
        >>> fit.coef.round(2).to_dict()
        {'Intercept': 55.86, 'x1': 1.36, 'x2': 0.61}
        >>> list(fit.conf_int())
        ['lower', 'upper']
    """

    design: Design
    method: Method
    solution: Solution
    covariance: Covariance | None = None
    textbook: bool = False

    def __getstate__(self) -> dict[str, object]:
        """Data in blocks are left behind, so the default covariance cannot wait any longer."""
        if not isinstance(self.design.rows, Rows):
            with suppress(DataError):  # the copy gives its own refusal, if it is asked
                _ = self._estimates.normal
        return vars(self)

    @property
    def base(self) -> Base:
        """The unshrunk estimator."""
        return self.method.base

    @property
    def terms(self) -> pd.Index:
        """The coefficients' names."""
        return self._estimates.terms

    @cached_property
    def coef(self) -> pd.Series:
        """The estimate, in data units."""
        return self._estimates.named(self._estimates.unless_aliased(self.solution.coef), "coef")

    @cached_property
    def std_coef(self) -> pd.Series:
        """The estimate for one standard deviation of each column, or for a factor's level.

        It is in standard deviations of a measured response, and otherwise on the link's scale. A
        power or product is first made uncorrelated with its lower terms, so no origin matters.
        """
        return self._estimates.named(standardised(self._estimates), "std_coef")

    @cached_property
    def se(self) -> pd.Series:
        """The sampling spread with the tuning held fixed: it ignores both bias and tuning.

        It is the model's, unless `cov=` named another covariance.
        """
        estimates = self._estimates
        return estimates.named(estimates.if_given(estimates.shrunk_normal.se), "se")

    @cached_property
    def cov(self) -> pd.DataFrame:
        """The covariance matrix whose diagonal gives `se`, for up to 10,000 coefficients."""
        import pandas as pd

        return pd.DataFrame(self._estimates.covariance_matrix(), self.terms, self.terms)

    @cached_property
    def bias(self) -> pd.Series:
        """The plug-in bias, which takes the base estimate as the truth; NaN without one."""
        bias = np.where(self.solution.fallback, np.nan, self.solution.shrunk.bias)
        return self._estimates.named(bias, "bias")

    @property
    def mse(self) -> float:
        """The plug-in MSE, in the fit's coordinates; NaN without a base estimate or its σ."""
        return self._estimates.mse

    @cached_property
    def mse_matrix(self) -> pd.DataFrame:
        """The plug-in cov + bias biasᵀ, in data units."""
        return self.cov + np.outer(self.bias, self.bias)

    @property
    def sigma(self) -> float:
        """The base's error scale; the posterior's, where no degrees of freedom are left.

        As in R, it is that of a row of weight 1. The summary's σ is that of an average weight.
        """
        return self._estimates.sigma * self._estimates.to_unit_weight

    @cached_property
    def base_coef(self) -> pd.Series:
        """The unshrunk estimate; NaN where there is none."""
        problem = self.solution.problem
        exists = intervals.has_base(self.solution.prepared) & problem.estimable()
        return self._estimates.named(np.where(exists, problem.coef(1.0), np.nan), "base_coef")

    @cached_property
    def base_se(self) -> pd.Series:
        """The unshrunk estimate's, which the default intervals and p-values use; NaN if none."""
        estimates = self._estimates
        se = np.where(estimates.determined, estimates.normal.se, np.nan)
        return estimates.named(se, "base_se")

    @cached_property
    def p_values(self) -> pd.Series:
        """The base's, against zero: a test on a shrunk estimate would not hold its level."""
        return self._estimates.named(self._estimates.p_values, "p_value")

    def conf_int(
        self, level: float = 0.95, method: str = "default", **resampling: Unpack[Resampling]
    ) -> pd.DataFrame:
        """Intervals for the coefficients.

        Args:
            level: the share of samples in which an interval should hold the truth.
            method: "default", which alone holds its level whatever the true coefficients are;
                "posterior", "bootstrap" or "wald".
            **resampling: `draws` and `seed`, for the bootstrap only.

        Returns:
            Columns `lower` and `upper`. The frame's `attrs["label"]` says what they mean. Except
            for the bootstrap, `attrs["withheld"]` lists the terms that can have none. For the
            default, `attrs["posterior"]` lists those whose interval is a widened posterior one.
        """
        check_interval(level, method, resampling)
        if method == "bootstrap":
            return self.bootstrap(**resampling).interval(level)
        return self._estimates.interval_table(level, method)

    def table(
        self, level: float = 0.95, method: str = "default", **resampling: Unpack[Resampling]
    ) -> pd.DataFrame:
        """The shrunk coefficients with their intervals, beside the base's.

        Args:
            level, method, **resampling: as for `conf_int`.

        Returns:
            Columns `coef`, `lower`, `upper`, `se`, `base_coef`, `base_se`, `p_value` and
            `std_coef`.
        """
        import pandas as pd

        limits = self.conf_int(level, method, **resampling)
        shrunk = self.coef, limits.lower, limits.upper, self.se
        columns = *shrunk, self.base_coef, self.base_se, self.p_values, self.std_coef
        frame = pd.DataFrame({column.name: column.to_numpy() for column in columns}, self.terms)
        frame.attrs = limits.attrs
        return frame

    def tables(self, level: float = 0.95, per: Per | None = None) -> dict[str, pd.DataFrame]:
        """The further tables of the summary, such as odds ratios or down-weighted rows.

        Args:
            level, per: as for `sr.ratios`.

        Returns:
            The tables, by title.
        """
        estimates, found = self._estimates, {}
        if per or (self.base.ratio and self.design.names):
            ratios = ratio_table(estimates, self.table(level), per or None)
            found[f"{str(self.base.ratio).capitalize()}s"] = ratios.drop(columns="p_value")
        for title, names in self.base.auxiliary_ratios.items():
            logs = self.table(level).loc[list(names), ["coef", "lower", "upper"]]
            with np.errstate(over="ignore"):
                found[title] = np.exp(logs).rename(columns={"coef": "ratio"}).rename_axis("term")
            found[title].attrs = {"level": level}
        for table in self.solution.prepared.base_fit.listings(estimates.findings.context):
            found[table.title] = estimates.frame_of(table)
        return found

    def bootstrap(self, draws: int = DRAWS, seed: Seed = 0) -> Bootstrap:
        """Repeat the whole method, tuning included, on resampled data.

        Least squares, Huber's, the bisquare and the GLS bases resample residuals, and a GLM draws
        responses from its fit. Rows are resampled for `mm`, `cox`, `zip` and `zinb`, and with
        weights, counts or `cov="hc3"`; blocks of rows with `cov="hac"`; and clusters with `groups`.

        A draw with no estimate is left out: over 1% of them bring a warning, and half a refusal.
        It needs the rows in memory, and a base estimate with residual degrees of freedom.

        Args:
            draws: how many samples.
            seed: a whole number, a NumPy generator or None.

        Returns:
            Each draw's coefficients and tuning.
        """
        return bootstrap(self._estimates, draws, seed)

    def test(self, equations: str | Sequence[str], level: float = 0.95) -> Hypothesis:
        """Test linear equations in the coefficients.

        Args:
            equations: such as "x1 + x2 = 0", or several together: "x1 = x2, x3 = 0".
            level: of the interval for each left-hand side.

        Returns:
            Wald's test on the base's estimate.
        """
        return wald_test(self._estimates, equations, level)

    def save(self, path: FilePath, *, last_row: bool = False) -> None:
        """Write what prediction needs as JSON, for `sr.load`.

        Args:
            path: the file to write.
            last_row: add each series' last row, for `sr.forecast`, and those that lags reach.
                Otherwise the file holds none.
        """
        save(self._estimates, self._predictor, path, last_row)

    @cached_property
    def fitted(self) -> pd.Series:
        """The fitted values, on the response's scale. For censored times, the events expected."""
        return self._by_row(self._mean, "fitted")

    @cached_property
    def residuals(self) -> pd.Series:
        """The response less `fitted`. For censored times, the events less those expected."""
        observed = self.base.observed(self.design.rows.in_memory("Residuals")[:])
        return self._by_row(observed - self._mean, "residual")

    @cached_property
    def standardised_residuals(self) -> pd.Series:
        """Pearson's: each over the standard deviation that the model gives its row.

        A Cox fit has deviance residuals instead.
        """
        rows = self.design.rows.in_memory("Residuals")
        spread = self._estimates.outcome.spread(rows, self._mean, self._per_row(self.base.variance))
        return self._by_row(
            (self.base.observed(rows) - self._mean) / np.where(spread > 0, spread, np.nan), None
        )

    @cached_property
    def _mean(self) -> Array:
        return self._per_row(self.base.expected)

    def _per_row(self, function: Callable[[Rows, Array, Array], Array]) -> Array:
        rows, coef = self.design.rows.in_memory("Fitted values"), self.solution.coef
        return function(rows, linear_predictor(rows, coef), coef[None, 1 + rows.width :])

    def _by_row(self, values: Array, name: str | None) -> pd.Series:
        import pandas as pd

        return self.design.as_given(pd.Series(values, self.design.index, name=name, copy=True))

    @cached_property
    def aic(self) -> float:
        """Akaike's criterion, with `df` for the shrunk coefficients; NaN without a likelihood.

        Robust and quasi-likelihood fits have none. With `trials` it leaves out the binomial
        coefficients, and so differs from R's by a constant.
        """
        found = self.solution.prepared.base_fit.log_likelihood(self._estimates.findings.context)
        if found is None:
            return np.nan
        log_likelihood, others = found
        return 2 * (self.df + self.solution.problem.n_free + others - log_likelihood)

    @cached_property
    def statistics(self) -> dict[str, float]:
        """The figures of the summary, by label."""
        figures: dict[str, float] = {"rows": self.n, "effective df": self.df}
        if not self.base.known_dispersion and self.base.distribution.dispersed:
            figures["σ"] = self._estimates.sigma  # whatever the scale of any weights
        figures |= self.solution.prepared.base_fit.statistics(self._estimates.findings.context)
        return figures if np.isnan(self.aic) else figures | {"AIC": self.aic}

    @property
    def df(self) -> float:
        """The effective number of shrunk coefficients. For a filter it is the factors' sum."""
        return float(self.solution.shrunk.df)

    @property
    def n(self) -> int:
        """The number of rows used."""
        return int(self.solution.problem.n)

    @property
    def tuning(self) -> dict[str, float]:
        """The estimator's parameters, by name."""
        return {name: float(value) for name, value in self.solution.tuned.values.items()}

    @property
    def tuning_by_direction(self) -> pd.DataFrame:
        """Each eigenvalue `lam`, with the parameters whose rules give a value for each."""
        import pandas as pd

        return pd.DataFrame({"lam": self.solution.problem.lam, **self.solution.tuned.by_direction})

    @property
    def unclipped(self) -> dict[str, float]:
        """The parameters as their rules gave them."""
        return {name: float(value) for name, value in self.solution.tuned.unclipped.items()}

    @property
    def notices(self) -> list[Notice]:
        """Everything that the user should be told, the warnings first."""
        return list(self._estimates.notices)

    @property
    def warnings(self) -> list[str]:
        """The text of the notices that the fit should not be used without."""
        return [notice.text for notice in self._estimates.warnings]

    @property
    def notes(self) -> list[str]:
        """The text of all the notices."""
        return [notice.text for notice in self._estimates.notices]

    @cached_property
    def _estimates(self) -> Estimates:
        return Estimates(self.design, self.method, self.solution, self.covariance, self.textbook)

    @cached_property
    def _predictor(self) -> Predictor:
        prepared = self.solution.prepared
        surplus = Surplus.of(prepared.base, prepared.rows, prepared.base_fit, prepared.problem)
        return replace(Predictor.of(self._estimates, self._estimates.normal), surplus=surplus)

    @cached_property
    def _point_predictor(self) -> Predictor:
        return Predictor.of(self._estimates, self._estimates.base_normal)

    @property
    def _fitted_design(self) -> Design:
        return self.design


def estimates_of(fit: Fit) -> Estimates:
    """What stands behind a fit, for the parts of the package that build on one."""
    if not isinstance(fit, Fit):
        raise SpecificationError(f"This needs the result of sr.fit, not a {type(fit).__name__}.")
    return fit._estimates
