"""`sr.shrink`: shrinkage of a model that another program has fitted."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from shrinkreg import engine
from shrinkreg.bases import DEFAULT_BASE, Base, BaseFit
from shrinkreg.bases.reported import Reported, has_converged
from shrinkreg.core.arrays import Array, column_norms
from shrinkreg.core.coordinates import Intercept
from shrinkreg.core.factor import Spread, factorise
from shrinkreg.core.rows import Rows, RowSource
from shrinkreg.core.terms import Term, Terms
from shrinkreg.data import array_design
from shrinkreg.data.frames import default_names
from shrinkreg.data.types import Source
from shrinkreg.errors import EstimationError, SpecificationError
from shrinkreg.explain.findings import refusal
from shrinkreg.inference.normal import Normal, check_level
from shrinkreg.model.display import Displayed
from shrinkreg.model.method import Method
from shrinkreg.notice import Notice, Noticed, warning
from shrinkreg.shrinkage.shrinker import Shrinker

if TYPE_CHECKING:
    import pandas as pd

COUNTLESS = 1e9  # rows: a covariance that comes without their number is taken as known
USUAL_ROWS = 30  # for each slope, in a prior that has to know how much signal to expect
NO_REFIT = (
    'Cross-validation has to refit the model. Use another rule, such as k="gcv" or "evidence"; or '
    "give sr.fit a function that fits it, as base=."
)


def shrink(
    fitted: Any, estimator: str | Shrinker = "adaptive", *, n: int | None = None, **options: Any
) -> ShrunkModel:
    """Shrink the slopes of any fitted model that has coefficients and a covariance.

    The intercept and any other parameters, such as thresholds, move with the slopes as the
    covariance implies. The variances of a statsmodels mixed model stay as its summary has them.

    A statsmodels result keeps its columns, which are scaled as `sr.fit` would scale them. Filters
    with closed-form rules then give the slopes that our own base does. The exceptions, such as
    `NegativeBinomial` and `Probit`, report the observed information where we and `sm.GLM` use the
    expected: a heavily shrunk slope can then differ by a quarter. Without columns, as from
    lifelines, the information is put in correlation form and the covariance is taken as known.

    A robust covariance sets the intervals, p-values and `se`, and the default estimator allows for
    its size. A filter works on the model's own information, as in `sr.fit`.

    Args:
        fitted: a statsmodels or lifelines result, or a pair (coefficients, covariance). In a pair,
            every coefficient is a slope but one that is labelled "Intercept" or "const".
        estimator: as for `sr.fit`. The rules `cv` and `loo` need rows, and are refused.
        n: the number of rows behind a pair. Without it, the default estimator assumes 30 for each
            slope, and a rule takes them to be endless.
        **options: the estimator's parameters, and `scale`, `intercept`, `free`, `controls`,
            `target`, `target_fraction` and `restrictions`, as for `sr.fit`.

    Returns:
        The shrunk model, which prints as a summary.

    Examples:
        >>> found = sr.shrink(([2.0, -1.0], [[1, -0.9], [-0.9, 1]]), "ridge", k=0.1)
        >>> found.coef.round(2).to_dict()
        {'x1': 1.22, 'x2': -0.27}
    """
    if settled := [word for word in options if word in ("cov", *Source.__annotations__)]:
        raise SpecificationError(f"The fitted model has settled that, so leave out {settled[0]}=.")
    method, reported = Method.of(estimator, options), Reported.of(fitted)
    found = reported.textbook or reported  # as in sr.fit, a filter ignores a robust covariance
    if method.base != DEFAULT_BASE:
        raise SpecificationError("The fitted model is the base, so leave out base=.")
    if not found.slopes:
        raise SpecificationError("The model has no slopes, so there is nothing to shrink.")
    if found.x is None and method.scale == "sd":
        raise SpecificationError('scale="sd" needs the columns, which this model has not kept.')
    names = found.names or default_names(len(found.coef))
    slopes = tuple(names[j] for j in found.slopes)
    kind = type(fitted if found.x is None else fitted.model).__name__
    base = _Elsewhere(kind, found.variance is None)
    method = replace(method, base=base, intercept=_intercept(found, method, options))
    wider = np.mean(reported.cov.diagonal()[found.slopes] / found.cov.diagonal()[found.slopes])
    factor = found.factor(found.variance or 1.0, _rows(found, fitted, method, n))
    fit = BaseFit(factor, _spread(found, fitted), understatement=max(1.0, float(wider)))
    coordinates = replace(method.coordinates(slopes), terms=_factors(slopes))
    solution = engine.shrink(engine.Prepared(_NoRows(len(slopes)), base, coordinates, fit), method)
    if solution.status:
        design = array_design(np.empty((0, len(slopes))), np.empty(0), slopes)
        raise EstimationError(refusal(design, method, solution))
    dof = fitted.df_resid if getattr(fitted, "use_t", False) else np.inf
    dof = getattr(fitted, "df_resid_inference", dof) if np.isfinite(dof) else dof
    return ShrunkModel(method, solution, reported, names, float(dof), has_converged(fitted))


@dataclass(frozen=True, repr=False, eq=False)
class ShrunkModel(Displayed, Noticed):
    """The result of `sr.shrink`. Its coefficients have the fitted model's names and order.

    Attributes:
        method: the estimator, its rules and its options.
        solution: the numbers behind everything here, without names.

    Examples:
        >>> found = sr.shrink(([2.0, -1.0], [[1, -0.9], [-0.9, 1]]), "ridge", k="hkb")
        >>> list(found.table()), list(found.tuning)
        (['coef', 'lower', 'upper', 'se', 'base_coef', 'base_se', 'p_value'], ['k'])
    """

    method: Method
    solution: engine.Solution
    _reported: Reported
    _names: tuple[str, ...]
    _dof: float
    _converged: bool

    @property
    def notices(self) -> list[Notice]:
        """A warning, if the model says that it did not converge."""
        text = "The model did not converge, so none of these numbers can be trusted. Refit it."
        return [] if self._converged else [warning("not_converged", text)]

    @property
    def slopes(self) -> list[str]:
        """The names of the slopes."""
        return [self._names[j] for j in self._reported.slopes]

    @cached_property
    def coef(self) -> pd.Series:
        """The estimate. Other parameters, such as thresholds, move as their covariance implies."""
        import pandas as pd

        change = self.solution.coef[self._places] - self._reported.coef[self._reported.regression]
        coef = self._reported.coef + self._following @ change
        return pd.Series(coef, pd.Index(self._names), name="coef")

    @property
    def tuning(self) -> dict[str, float]:
        """The estimator's parameters, by name."""
        values = self.solution.tuned.values.items()
        return {name: float(value) for name, value in values if np.ndim(value) == 0}

    @property
    def df(self) -> float:
        """The effective number of shrunk coefficients."""
        return float(self.solution.shrunk.df)

    @property
    def mse(self) -> float:
        """The plug-in mean squared error of the shrunk coefficients, in their coordinates."""
        return float(self.solution.shrunk.mse)

    def table(self, level: float = 0.95) -> pd.DataFrame:
        """The shrunk coefficients beside the model's own, as `Fit.table` has them.

        Args:
            level: of the intervals, which are the model's own, widened to take in the estimate.

        Returns:
            Columns `coef`, `lower`, `upper`, `se`, `base_coef`, `base_se` and `p_value`.
        """
        import pandas as pd

        check_level(level)
        found, coef = self._reported, self.coef.to_numpy()
        with np.errstate(invalid="ignore"):  # a variance on its boundary may have none
            own = Normal(found.coef, np.sqrt(found.cov.diagonal())[:, None], np.asarray(self._dof))
            se = np.sqrt(self._variances())
        limits = own.interval(level).including(coef)
        columns = {"coef": coef, **limits._asdict(), "se": se, "base_coef": found.coef}
        columns |= {"base_se": own.se, "p_value": own.p_values()}
        return pd.DataFrame(columns, pd.Index(self._names))

    def conf_int(self, level: float = 0.95) -> pd.DataFrame:
        """The columns `lower` and `upper` of the table at this `level`."""
        return self.table(level)[["lower", "upper"]]

    def _variances(self) -> Array:
        """Of the estimate, with the shrinkage held fixed."""
        found = self._reported.textbook or self._reported
        shrunk, used, places = self.solution.shrunk, found.regression, self._places
        left = found.cov.diagonal() - np.sum(self._following * found.cov[:, used], 1)
        root = self._following @ shrunk.covariance_root[places]
        textbook = left.clip(0) * ~self._shrunk + (found.variance or 1) * column_norms(root.T) ** 2
        if found is self._reported:
            return np.asarray(textbook)
        # What a robust covariance adds goes through the derivative by the model's coefficients.
        information = self.solution.prepared.base_fit.information.root
        restricted = shrunk.problem.covariance_root(np.ones_like(shrunk.problem.lam))
        slope = shrunk.carry(restricted) @ (information @ restricted).T @ information
        moves = np.eye(len(found.coef))
        moves[:, used] += self._following @ (slope[places, places] - np.eye(len(used)))
        added = np.sum(moves @ (self._reported.cov - found.cov) * moves, 1)
        return np.asarray((textbook + added).clip(0))

    @property
    def _places(self) -> slice:
        """Of the regression's coefficients in the solution."""
        return slice(int(self._reported.intercept is None), None)

    @property
    def _shrunk(self) -> Array:
        return np.isin(np.arange(len(self._names)), self._reported.regression)

    @cached_property
    def _following(self) -> Array:
        """How every parameter moves with the regression's coefficients."""
        cov, used = (self._reported.textbook or self._reported).cov, self._reported.regression
        moves = np.linalg.solve(cov[np.ix_(used, used)], np.nan_to_num(cov[used])).T
        moves[used] = np.eye(len(used))
        return moves


@dataclass(frozen=True)
class _Elsewhere(Base):
    """Stands for the program that fitted the model."""

    name = "given"
    source = ""

    kind: str
    known: bool

    @property
    def title(self) -> str:  # type: ignore[override]
        return "the given estimate" if self.kind in ("tuple", "list") else f"a fitted {self.kind}"

    @property
    def known_dispersion(self) -> bool:
        return self.known

    def fit(self, rows: RowSource, intercept: bool) -> NoReturn:
        raise SpecificationError(NO_REFIT)


@dataclass(frozen=True)
class _NoRows(RowSource):
    columns: int

    @property
    def width(self) -> int:
        return self.columns

    def reduce_parts(self, function: Callable[..., Any], merge: Callable[..., Any]) -> NoReturn:
        raise SpecificationError(NO_REFIT)

    def in_memory(self, job: str) -> NoReturn:
        raise SpecificationError(NO_REFIT)


def _intercept(found: Reported, method: Method, options: dict[str, Any]) -> Intercept:
    has = found.intercept is not None
    if options.get("intercept") and has == (method.intercept == "none"):
        raise SpecificationError(
            f'The model has {"an" if has else "no"} intercept, so intercept="{method.intercept}" '
            "does not apply."
        )
    return method.intercept if has else "none"


def _rows(found: Reported, fitted: Any, method: Method, n: int | None) -> float:
    own = len(getattr(fitted, "durations", ()))  # as lifelines has them
    own = own if found.x is None else _row_values(fitted, "freq_weights").sum()
    if n is None:
        return own or (
            USUAL_ROWS * len(found.slopes) if method.estimator.tunes_itself else COUNTLESS
        )
    if own:
        raise SpecificationError("The model knows its number of rows, so leave out n=.")
    if not (isinstance(n, Integral) and n > len(found.coef)):
        raise SpecificationError("n is the number of rows, and must exceed that of coefficients.")
    return n


def _spread(found: Reported, fitted: Any) -> Spread | None:
    """The columns' sizes. Without the columns, those of the information serve."""
    if found.x is None:
        return None
    kinds = ["var_weights", "freq_weights", "n_trials"]
    # Those that a GLM or a robust fit calls `weights` are the working ones of its last step.
    working = hasattr(fitted.model, "var_weights") or hasattr(fitted.model, "M")
    weights = np.prod(
        [_row_values(fitted, name) for name in (kinds if working else ["weights"])], 0
    )
    spread = factorise(Rows(found.x, np.zeros(len(found.x)), weights)).spread
    # A baseline hazard or thresholds stand in for an intercept, so the columns' means do not count.
    absorbed = hasattr(fitted.model, "status") or hasattr(fitted.model, "k_levels")
    return spread._replace(raw=spread.centred) if absorbed else spread


def _row_values(fitted: Any, name: str) -> Array:
    """The model's weights of this name, or ones."""
    ones, given = np.ones(len(fitted.model.exog)), np.asarray(getattr(fitted.model, name, ()))
    return given.astype(float) if given.shape == ones.shape else ones


def _factors(slopes: tuple[str, ...]) -> Terms | None:
    """A formula names a factor's columns g[T.b], g[T.c]."""
    columns = defaultdict(list)
    for j, name in enumerate(slopes, 1):
        if level := re.fullmatch(r"([^:]+)\[T\.[^:]*\]", name):
            columns[level[1]].append(j)
    terms = tuple(Term(tuple(own), (), True) for own in columns.values())
    regions = tuple(term.columns for term in terms if len(term.columns) > 1)
    return Terms(terms, regions) if terms else None
