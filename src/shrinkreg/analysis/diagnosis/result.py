"""`sr.diagnose` and its result, on which everything is computed when first asked for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Unpack

import numpy as np
import pandas as pd

from shrinkreg.analysis.diagnosis.advice import Check, Remedy, advice, with_advice
from shrinkreg.analysis.diagnosis.checks import RowChecks
from shrinkreg.analysis.diagnosis.curvature import curvature
from shrinkreg.analysis.diagnosis.dependencies import Collinearity, Dependency
from shrinkreg.analysis.diagnosis.lags import LagSum, brief, lag_sums, sentences
from shrinkreg.analysis.diagnosis.likeness import with_likeness
from shrinkreg.analysis.diagnosis.measures import Severity, VaryingColumns, without_auxiliary
from shrinkreg.analysis.diagnosis.response import overdispersion, two_valued
from shrinkreg.analysis.diagnosis.sentences import Finding, findings, verdict
from shrinkreg.analysis.inputs import on_design
from shrinkreg.bases import DEFAULT_BASE, Base
from shrinkreg.core.arrays import Array
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.factor import factorise
from shrinkreg.core.layout import INTERCEPT
from shrinkreg.core.rows import Rows
from shrinkreg.core.status import Status
from shrinkreg.data import Design
from shrinkreg.data.types import Data, FormulaOrX, Source
from shrinkreg.engine import Prepared, prepare, shrink
from shrinkreg.errors import ShrinkregError, SpecificationError, unknown
from shrinkreg.explain.collinearity import HIGH_VIF
from shrinkreg.explain.findings import refusal
from shrinkreg.explain.style import names_among
from shrinkreg.explain.wording import linear
from shrinkreg.inference.sandwich import Covariance
from shrinkreg.model import fitting
from shrinkreg.model.display import Displayed
from shrinkreg.model.fitting import fit_design, suited
from shrinkreg.model.method import Method, base_of
from shrinkreg.model.method.columns import Columns
from shrinkreg.model.result import Fit
from shrinkreg.notice import Notice, note

MOST_REPEATED_VALUES = 5_000_000  # in the long table that a table of counts stands for
MOST_SEARCH_WORK = 20_000_000  # rows × columns², for a trial of a base that resists leverage


def diagnose(
    model: FormulaOrX | Fit,
    data: Data | None = None,
    *,
    base: str | Base | None = None,
    controls: str | Sequence[str] | None = None,
    cov: str | None = None,
    **source: Unpack[Source],
) -> Diagnosis:
    """Say which columns are collinear, what that harms, and whether the base suits the data.

    The checks of the residuals need a measured response and five residual degrees of freedom.

    Args:
        model: a formula or X, as for `sr.fit`; or a fit, whose work is reused.
        data: the table, path or y. Leave it out to examine X alone.
        base: whose information matrix is examined: least squares, or the fit's own base.
        controls: terms that are never findings: the other columns are adjusted for them. By
            default, the fit's own.
        cov: what the intervals allow for, as for `sr.fit`. It decides which signs are settled.
        **source: `weights`, `counts`, `offset`, `trials`, `event`, `time`, `groups` and `read`,
            as for `sr.fit`.

    Returns:
        The diagnosis, in sentences and in tables.

    Examples:
        >>> cement = sr.datasets.load("portland_cement")
        >>> sr.diagnose("y ~ .", cement).harmed
        ['x1', 'x2', 'x3', 'x4']
        >>> sr.diagnose(cement[["x1", "x2"]]).severity
        'none'
    """
    known = ["base", "controls", "cov", *Source.__annotations__]
    if strays := [word for word in source if word not in known]:
        raise SpecificationError(unknown("option", strays[0], known))
    if cov is not None:
        if isinstance(model, Fit) or data is None:
            raise SpecificationError("cov= needs a model and its data. A fit brings its own.")
        return diagnose(fitting.fit(model, data, base=base, controls=controls, cov=cov, **source))
    fit = model if isinstance(model, Fit) else None
    chosen = base_of(base or (fit.method.base if fit else DEFAULT_BASE))
    method = Method.of(
        "none", {"base": chosen, "controls": controls}, {"controls": fit and fit.method.controls}
    )

    def analyse(design: Design) -> Diagnosis:
        if not design.names:
            raise SpecificationError(
                "The model has no predictors, so there is nothing to diagnose."
            )
        controlled = method.controlled(design)
        # A restriction ties columns together that the data may not.
        if fit and chosen == fit.method.base and fit.method.restrictions is None:
            return Diagnosis(design, fit.solution.prepared, controlled, fit)
        chosen.check_formula(design)
        examined = chosen
        if not chosen.closed_form:  # whose information is that of the columns alone
            examined = suited(method, design).base
        intercept = fit.method.intercept != "none" if fit else design.intercept
        coordinates = Coordinates(intercept="free" if intercept else "none")
        return Diagnosis(design, prepare(design.rows, examined, coordinates), controlled, fit)

    return on_design(analyse, model, data, series=None if fit else chosen.ordered, **source)


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis(Displayed):
    """What `sr.diagnose` found. Start from `headline` and `sentences`, or print it.

    Attributes:
        design: the data, as they were read.

    Examples:
        >>> d = sr.diagnose("y ~ .", sr.datasets.load("hawkins_bradu_kass"))
        >>> d.severity, d.suggested_base
        ('strong', 'mm')
        >>> d.vif.round(1).tolist()
        [13.4, 23.9, 33.4]
    """

    design: Design
    _prepared: Prepared
    _controls: tuple[int, ...] = ()  # their coefficients
    _fit: Fit | None = None  # that it was asked for

    @property
    def base(self) -> Base:
        """The base whose information matrix is examined."""
        return self._prepared.base

    @property
    def n(self) -> int:
        """The number of rows."""
        return self._varying.n

    # In words

    @cached_property
    def verdict(self) -> Notice:
        """The headline, with the rows that it names and the base that it advises."""
        return verdict(self._collinearity, self.faults, brief(self._lag_sums, self._serial))

    @property
    def faults(self) -> list[Check]:
        """The checks that the verdict tells of, the most pressing first."""
        return [each for each in self._checks if each.brief and (each.remedy or not each.minor)]

    @property
    def headline(self) -> str:
        """The verdict, and the base to consider if another is called for."""
        return self.verdict.text

    @cached_property
    def findings(self) -> list[Finding]:
        """Each passage of the diagnosis, with its topic."""
        lags = dict(sentences(self._lag_sums, self._unshrunk, self._serial))
        return list(findings(self._collinearity, self._checks, lags))

    @property
    def sentences(self) -> list[str]:
        """The text of the findings."""
        return [finding.text for finding in self.findings]

    @cached_property
    def caveats(self) -> list[Notice]:
        """What was done to the data, and what the diagnosis does not cover."""
        return [*self.design.notices, *self._scope()]

    @property
    def notes(self) -> list[str]:
        """The text of the caveats."""
        return [caveat.text for caveat in self.caveats]

    @property
    def notices(self) -> list[Notice]:
        """The findings, and then the caveats."""
        return [*self.findings, *self.caveats]

    @property
    def severity(self) -> Severity:
        """One of "none", "moderate" (a column's VIF is 5), "strong" (10), "exact" or "wide"."""
        return self._varying.severity

    # The columns

    @cached_property
    def vif(self) -> pd.Series:
        """Variance inflation: infinite for an aliased column; NaN if constant, or for wide data."""
        return pd.Series(self._varying.vif, list(self._varying.names), name="vif").reindex(
            self._names
        )

    @property
    def tolerance(self) -> pd.Series:
        """1 / VIF: the share of each column's variation that the others leave."""
        return (1 / self.vif).rename("tolerance")

    @cached_property
    def columns(self) -> pd.DataFrame:
        """The measures for each column, with R²ⱼ from regressing column j on the others.

        They are `vif`, `tolerance` and `r2`; `leamer`, 1/√VIF; `farrar_f`,
        (VIF − 1)(n − p)/(p − 1); `ind1`, (1 − R²ⱼ)(p − 1)/(n − p); and `ind2`, R²ⱼ over their mean.
        A least-squares response adds `cvif`, VIF (1 − R²)/(1 − Σ corr(y, x)²), which can be
        negative, and `klein`, which is 1 if R²ⱼ > R².
        """
        measures = self._varying.per_column(self._linear)
        return pd.DataFrame(measures, list(self._varying.names)).reindex(self._names)

    @property
    def gvif(self) -> pd.DataFrame:
        """The VIF of each term, however it is coded. `adjusted` is on the scale of √VIF."""
        return self._collinearity.gvif

    @property
    def term_vif(self) -> pd.Series:
        """By term that varies: its VIF or, if it has several columns, the square of `adjusted`."""
        return self._collinearity.term_vif

    def term_correlations(self, terms: Sequence[str]) -> pd.DataFrame:
        """Correlations between terms. For one of several columns, the largest canonical one.

        Args:
            terms: from the index of `term_vif`.
        """
        names = names_among("terms", list(terms), "term", self.term_vif.index)
        return pd.DataFrame(self._collinearity.term_correlations(names), names, names)

    @cached_property
    def correlations(self) -> pd.DataFrame:
        """Of the columns that vary, in the base's metric."""
        names = list(self._varying.names)
        return pd.DataFrame(self._varying.correlations, names, names)

    @cached_property
    def eigenvalues(self) -> pd.Series:
        """Of the correlation matrix, largest first."""
        return _numbered(self._varying.eigenvalues, "eigenvalue")

    @cached_property
    def condition(self) -> pd.Series:
        """The four condition numbers.

        `eigenvalue_ratio` is λ₁/λₚ of the correlations, and `centred` its root, as in most ridge
        papers. `belsley` is of [1, X] with uncentred columns of length 1; harm starts at about 30.
        `raw` is of [1, X] as it is, as statsmodels prints it, and depends on the units.
        """
        return pd.Series(self._varying.condition, name="condition number")

    @cached_property
    def condition_indices(self) -> pd.Series:
        """Belsley's: of uncentred columns of length 1, the intercept's among them."""
        return _numbered(self._varying.belsley[0], "condition index")

    @cached_property
    def proportions(self) -> pd.DataFrame:
        """The share of each coefficient's variance that is due to each of Belsley's components."""
        names = list(self._varying.names)
        names = [INTERCEPT, *names] if self._varying.intercept else names
        return pd.DataFrame(self._varying.belsley[1], self.condition_indices.index, names)

    @cached_property
    def overall(self) -> pd.Series:
        """The measures of the whole correlation matrix.

        They are its `determinant`; Farrar and Glauber's test of no correlation, `farrar_chi2` and
        `farrar_p`; `red`, the root mean square correlation; and `sum_inverse_eigenvalues`, which is
        ΣVIF. A least-squares response adds `theil`, R² less the sum of what each column adds when
        it enters last.
        """
        return pd.Series(self._varying.overall(self._linear), name="overall")

    # What depends on what

    @property
    def dependencies(self) -> list[Dependency]:
        """The 100 tightest exact and near dependencies, each with an equation in data units."""
        return [found for group in self._collinearity.groups for found in group.dependencies]

    @property
    def groups(self) -> list[list[str]]:
        """The columns of each collinear group, the tightest first."""
        return [self._varying.names_at(group.members) for group in self._collinearity.groups]

    @property
    def harmed(self) -> list[str]:
        """The columns whose VIF is 10 or more."""
        return self._varying.names_at(self._varying.vif >= HIGH_VIF)

    @property
    def unharmed(self) -> list[str]:
        """The columns whose VIF is under 10."""
        return self._varying.names_at(self._varying.vif < HIGH_VIF)

    @property
    def constant(self) -> list[str]:
        """The columns that do not vary."""
        return self._collinearity.constant

    @cached_property
    def combinations(self) -> pd.DataFrame:
        """Combinations of harmed slopes that are well determined, with the base's estimates.

        `se` is the model's unless the fit has `cov=` or `groups=`. `gain` is how many times smaller
        it is than if the slopes' errors did not cancel.
        """
        known, se = 1.0 if self._estimated else np.nan, self._collinearity.se
        table = {
            linear(each.weights): (each.estimate * known, se(each), each.gain)
            for each in self._collinearity.combinations
        }
        return pd.DataFrame(table.values(), list(table), ["estimate", "se", "gain"], dtype=float)

    @cached_property
    def lags(self) -> pd.DataFrame:
        """For each variable that enters at several lags, the sum of their unshrunk slopes.

        A row is named after the latest of its `columns`. It has the `estimate`, the 95% limits
        `lower` and `upper`, `se`, `p_value`, and whether the lags are `of_response`.
        """
        found = [each for each in self._lag_sums if len(each.columns) > 1]
        return pd.DataFrame(found, [each.columns[0] for each in found], list(LagSum._fields))

    # The rows and the errors

    @cached_property
    def checks(self) -> pd.DataFrame:
        """The checks that could be made, and the base that is advised for one of them."""
        rows = [
            (each.name, each.statistic, each.p, each.flagged, each.base or np.nan)
            for each in self._checks
        ]
        table = pd.DataFrame(rows, columns=["check", "statistic", "p", "flagged", "base"])
        return table.set_index("check")

    @property
    def suggested_base(self) -> str | None:
        """The base that answers the most pressing fault, if the base in use does not."""
        return next((check.base for check in self._checks if check.base), None)

    @property
    def suggested_formula(self) -> str | None:
        """The formula with a log, a square or a spline for the effect that is most curved.

        There is none for X and y, or under restrictions or a target.
        """
        return next((check.formula for check in self._checks if check.formula), None)

    @cached_property
    def unusual(self) -> pd.DataFrame:
        """Outliers and far-out rows. `residual` is in standard errors of the fit to the others."""
        if (rows := self._rows) is None:
            return pd.DataFrame(columns=["residual", "leverage", "kind"])
        rest = rows.outliers.rest
        which = rows.once(rows.far | ~rest.kept)
        kinds = "", "outlier", "leverage", "outlier with leverage"
        table = {
            "residual": rest.t[which] if rows.testable else np.nan,
            "leverage": rows.whole.leverage[which],
            "kind": np.take(kinds, (~rest.kept + 2 * rows.far)[which]),
        }
        return pd.DataFrame(table, list(rows.labels(which)))

    # What the tables and sentences are made from

    @cached_property
    def _names(self) -> list[str]:
        return [name for j, name in enumerate(self.design.names, 1) if j not in self._controls]

    @cached_property
    def _unadjusted(self) -> VaryingColumns:
        """Under the base's information or, where it has no estimate, the case weights alone."""
        fit, intercept = self._prepared.base_fit, self._prepared.coordinates.intercept != "none"
        factor = factorise(self.design.rows) if self._failed else fit.information
        factor = without_auxiliary(factor, self.design.rows.width)
        if not (self._failed or self.base.has_intercept):  # its information is on centred columns
            factor = replace(factor, origin=fit.means)
        return VaryingColumns.of(factor, intercept, self.design.names, self.base.known_dispersion)

    @cached_property
    def _varying(self) -> VaryingColumns:
        return self._unadjusted.given([self.design.names[j - 1] for j in self._controls])

    @cached_property
    def _collinearity(self) -> Collinearity:
        variance = self._varying.problem.sigma2 * self._prepared.base_fit.inflation
        sigma = float(np.sqrt(variance)) if self._estimated else np.nan
        columns = self._varying, sigma, self._unadjusted, self._names
        return Collinearity(self.design, *columns, self._unshrunk)

    @cached_property
    def _unshrunk(self) -> Fit:
        """With the fit's own kind of intervals. Those of a new fit would read blocks again."""
        method = Method.of("none", {"base": self.base})
        solution = shrink(self._prepared, method)
        if self._fit:
            return replace(self._fit, method=method, solution=solution)
        clusters = None if self.design.groups is None else Covariance("cluster")
        return Fit(self.design, method, solution, clusters, not isinstance(self.design.rows, Rows))

    @cached_property
    def _checks(self) -> list[Check]:
        """The most pressing first."""
        found = [self._failure() if self._failed else self._mismatch]
        found += [self._curvature(), overdispersion(self._prepared)]
        found += self._rows.all() if self._rows else ()
        checks = [check for check in found if check]
        if self._rows and not self._mismatch:
            checks = with_likeness(checks, self.design, self._prepared, self._rows.sources)
        return with_advice(checks, self.base, self._works)

    @property
    def _serial(self) -> bool:
        """Whether the errors are correlated in a way that the intervals do not allow for."""
        return any(check.name == "serial correlation" and check.brief for check in self._checks)

    def _curvature(self) -> Check | None:
        rows = self._rows
        if not (rows and self._estimated) or (rows.measured and not rows.testable):
            return None
        method = (self._fit or self._unshrunk).method
        free = Columns(self.design).find("free", method.free)
        held = {*rows.controls, *(self.design.names[j - 1] for j in free if j)}
        check = curvature(rows, self._unshrunk.covariance, held)
        names_columns = method.restrictions is not None or method.target is not None
        return replace(check, formula=None) if check and names_columns else check

    @cached_property
    def _lag_sums(self) -> list[LagSum]:
        if not (self._rows and self._estimated):
            return []
        return list(lag_sums(self._unshrunk, self._rows.neighbours, self._rows.controls))

    def _works(self, remedy: Remedy) -> bool:
        """Whether the advised base can be fitted, and does not send the user back. It is not tried
        on data in blocks, or on data that it would read anew."""
        base = base_of(remedy.get("base", self.base))
        reads_anew = {"event", "model"} & {*remedy} or (base.ordered and "time" in remedy)
        if base == self.base or reads_anew or not isinstance(self.design.rows, Rows):
            return True
        rows = self.design.rows
        if "leverage" in base.allows_for and len(rows) * rows.width**2 > MOST_SEARCH_WORK:
            # Too slow to try. Its search tends to fail where a row has a coefficient to itself.
            return bool(self._rows and self._rows.whole.leverage.max() < 1 - 1e-6)
        controls = [self.design.names[j - 1] for j in self._controls]
        method = self._fit.method if self._fit else Method.of(options={"controls": controls})
        try:
            other = fit_design(self.design, replace(method, base=base))
            notices = replace(self._unshrunk, method=other.method, solution=other.solution).notices
        except ShrinkregError:
            return False
        return self.base not in [base_of(n.remedy["base"]) for n in notices if "base" in n.remedy]

    @cached_property
    def _rows(self) -> RowChecks | None:
        if self._unadjusted.wide or not self._unadjusted.p:
            return None
        if self._too_long or not isinstance(self.design.rows, Rows):
            return None
        measured = self.base.additive and self.design.response is not None and not self._mismatch
        covariance = self._unshrunk.covariance.kind if self._unshrunk.covariance else None
        controls = [self.design.names[j - 1] for j in self._controls]
        intercept = self._varying.intercept
        return RowChecks(self.design, self.base, covariance, controls, intercept, measured)

    @property
    def _too_long(self) -> bool:
        """Whether counts stand for more rows than can be written out and checked."""
        rows = self.design.rows
        return rows.has_counts and self.n * (rows.width + 1) > MOST_REPEATED_VALUES

    @cached_property
    def _mismatch(self) -> Check | None:
        return two_valued(self.design) if self.base.additive else None

    def _failure(self) -> Check:
        cause = refusal(self.design, self._unshrunk.method, self._unshrunk.solution) or ""
        if self._prepared.base_fit.status & Status.SEPARATED:
            brief = "The response is separated, so maximum likelihood has no estimate"
            finite = self.base.remedies.get("separation")
            sentence = ""  # the refusal names that base, and advises the default estimator too
            for told in self._fit.notices if self._fit else ():
                if told.code == "separation":
                    cause, sentence = told.text, "The estimate of {} is always finite."
            answers = advice(sentence, {"base": finite}) if finite else ()
            return Check("separation", flagged=True, text=cause, brief=brief, answers=answers)
        brief = f"The base, {self.base.title}, fails on these data"
        return Check("base", flagged=True, text=cause, brief=brief)

    def _scope(self) -> Iterator[Notice]:
        if self._failed:
            text = "The base has no estimate, so the figures are for the predictors alone."
            yield note("no_base_estimate", text)
        elif self._prepared.base_fit.spread is not None:
            yield note("base_weights", f"The figures weigh the rows as {self.base.title} does.")
        if self._controls:
            text = "The VIFs, correlations and equations are of columns adjusted for the controls."
            yield note("controls", text)
        if not self._varying.intercept:
            yield note("uncentred", "The model has no intercept, so the columns are not centred.")
        if not isinstance(self.design.rows, Rows):
            yield note(
                "rows_unchecked",
                "These data are read in blocks, so only collinearity was examined. To check for "
                "outliers, serial correlation and unequal variance, load a stretch of the rows.",
            )
        elif self._too_long:
            text = "The counts stand for too many rows to check for outliers or patterns."
            yield note("rows_unchecked", text)
        elif self._rows and self._rows.measured and not self._rows.testable:
            text = "The fit leaves too little error to check it for outliers or patterns."
            yield note("rows_unchecked", text)
        elif self._rows and self._rows.whole is not self._rows.weighted:
            text = "The weights do not act as inverse variances, so the errors are checked without."
            yield note("sampling_weights", text)

    @property
    def _failed(self) -> bool:
        return bool(self._prepared.base_fit.status)

    @property
    def _estimated(self) -> bool:
        return self.design.response is not None and not (self._failed or self._mismatch)

    @property
    def _linear(self) -> bool:
        return self.base.closed_form and self.design.response is not None


def _numbered(values: Array, name: str) -> pd.Series:
    return pd.Series(values, pd.RangeIndex(1, len(values) + 1, name="component"), name=name)
