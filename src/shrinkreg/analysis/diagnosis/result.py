"""A diagnosis. Everything on it is computed when first asked for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from shrinkreg.analysis.diagnosis import checks, sentences
from shrinkreg.analysis.diagnosis.checks import Check
from shrinkreg.analysis.diagnosis.combinations import Combination, well_determined
from shrinkreg.analysis.diagnosis.dependencies import Dependency, Group, find_groups
from shrinkreg.analysis.diagnosis.measures import Columns
from shrinkreg.analysis.diagnosis.row_checks import RowChecks
from shrinkreg.bases import Base, LeastSquares
from shrinkreg.core.arrays import Array
from shrinkreg.core.factor import factorise
from shrinkreg.core.rows import Rows
from shrinkreg.core.status import Status
from shrinkreg.data import Design
from shrinkreg.engine import Prepared, shrink
from shrinkreg.explain.collinearity import HIGH_VIF, MODERATE_VIF
from shrinkreg.explain.wording import linear
from shrinkreg.model import messages
from shrinkreg.model.display import Displayed
from shrinkreg.model.families import family_of
from shrinkreg.model.families.linear import Continuous
from shrinkreg.model.method import INTERCEPT, Method
from shrinkreg.model.result import Fit


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis(Displayed):
    design: Design
    prepared: Prepared

    @property
    def base(self) -> Base:
        return self.prepared.base

    @property
    def n(self) -> int:
        return int(self.varying.factor.count)

    # In words

    @cached_property
    def headline(self) -> str:
        """The verdict, and the base to consider if another is called for."""
        return sentences.headline(self)

    @cached_property
    def findings(self) -> list[sentences.Finding]:
        return list(sentences.findings(self))

    @property
    def sentences(self) -> list[str]:
        return [finding.text for finding in self.findings]

    @cached_property
    def notes(self) -> list[str]:
        return [*self.design.warnings, *self.design.notes, *self._scope()]

    @property
    def severity(self) -> str:
        """One of "none", "moderate", "strong", "exact" or "wide"."""
        if self.varying.wide:
            return "wide"
        levels = {"exact": np.inf, "strong": HIGH_VIF, "moderate": MODERATE_VIF, "none": 1}
        largest = self.varying.vif.max(initial=1)
        return next(word for word, least in levels.items() if largest >= least)

    # The columns

    @cached_property
    def vif(self) -> pd.Series:
        """Infinite for an aliased column; NaN for a constant one, and for wide data."""
        return pd.Series(self._spread_out(self.varying.vif), self._index, name="vif")

    @property
    def tolerance(self) -> pd.Series:
        return (1 / self.vif).rename("tolerance")

    @cached_property
    def columns(self) -> pd.DataFrame:
        """The measures that there are for each column."""
        measures = self.varying.per_column(self._linear)
        return pd.DataFrame({k: self._spread_out(v) for k, v in measures.items()}, self._index)

    @cached_property
    def gvif(self) -> pd.DataFrame:
        """For each term, however it is coded. `adjusted` is on the scale of √VIF."""
        position = {int(j): i for i, j in enumerate(self.varying.kept)}
        owned = [[position[j] for j in js if j in position] for js in self.design.terms.values()]
        gvif, df = np.array([self.varying.gvif(js) for js in owned]), np.array([*map(len, owned)])
        table = {"gvif": gvif, "df": df, "adjusted": gvif ** (0.5 / np.maximum(df, 1))}
        return pd.DataFrame(table, list(self.design.terms))

    @cached_property
    def correlations(self) -> pd.DataFrame:
        """Of the columns that vary, in the base's metric."""
        return pd.DataFrame(self.varying.correlations, self.varying_names, self.varying_names)

    @cached_property
    def eigenvalues(self) -> pd.Series:
        return _numbered(self.varying.eigenvalues, "eigenvalue")

    @cached_property
    def condition(self) -> pd.Series:
        """The four condition numbers: eigenvalue_ratio, centred, belsley and raw."""
        return pd.Series(self.varying.condition, name="condition number")

    @cached_property
    def condition_indices(self) -> pd.Series:
        """Belsley's: of uncentred columns of length 1, the intercept's among them."""
        return _numbered(self._belsley[0], "condition index")

    @cached_property
    def proportions(self) -> pd.DataFrame:
        """The share of each coefficient's variance that is due to each of Belsley's components."""
        names = [INTERCEPT] * self.varying.intercept + self.varying_names
        return pd.DataFrame(self._belsley[1], self.condition_indices.index, names)

    @cached_property
    def overall(self) -> pd.Series:
        return pd.Series(self.varying.overall(self._linear), name="overall")

    # What depends on what

    @property
    def dependencies(self) -> list[Dependency]:
        """The exact and near dependencies, each with a short equation in data units."""
        return [found for group in self.groups for found in group.dependencies]

    @property
    def harmed(self) -> list[str]:
        """The columns whose VIF is 10 or more."""
        return [self.varying_names[j] for j in np.flatnonzero(self.varying.vif >= HIGH_VIF)]

    @property
    def unharmed(self) -> list[str]:
        return [self.varying_names[j] for j in np.flatnonzero(self.varying.vif < HIGH_VIF)]

    @property
    def constant(self) -> list[str]:
        varying = set(self.varying_names)
        return [name for name in self.design.names if name not in varying]

    @cached_property
    def combinations(self) -> pd.DataFrame:
        """Combinations of harmed slopes that are well determined, with the base's estimates."""
        known = 1.0 if self._estimated else np.nan
        table = {
            linear(each.weights): (each.estimate * known, each.spread * self.sigma, each.gain)
            for found in self.determined
            for each in found
        }
        return pd.DataFrame(table.values(), list(table), ["estimate", "se", "gain"], dtype=float)

    # The rows and the errors

    @cached_property
    def checks(self) -> pd.DataFrame:
        """The checks that could be made, and the base that answers each flagged one."""
        table = pd.DataFrame(self.examined, columns=Check._fields).set_index("name")
        return table[["statistic", "p", "flagged", "base"]].rename_axis("check")

    @property
    def suggested_base(self) -> str | None:
        return next((check.base for check in self.examined if check.base), None)

    @cached_property
    def unusual(self) -> pd.DataFrame:
        """Outliers and far-out rows. `residual` is in standard errors of the fit to the others."""
        if (rows := self._rows) is None:
            return pd.DataFrame(columns=["residual", "leverage", "kind"])
        rest = rows.outliers.rest
        which, kinds = rows.far | ~rest.kept, ("", "outlier", "leverage", "outlier with leverage")
        table = {
            "residual": rest.t[which] if rows.testable else np.nan,
            "leverage": rows.whole.leverage[which],
            "kind": np.take(kinds, (~rest.kept + 2 * rows.far)[which]),
        }
        return pd.DataFrame(table, rows.labels(which))

    # What the tables and sentences are made from

    @cached_property
    def varying(self) -> Columns:
        """Under the base's information or, where it has no estimate, the case weights alone."""
        fit, intercept = self.prepared.base_fit, self.prepared.coordinates.intercept != "none"
        factor = factorise(self.design.rows) if self._failed else fit.information
        return Columns.of(factor, intercept, self.base.known_dispersion)

    @cached_property
    def varying_names(self) -> list[str]:
        names = self.design.names
        return [names[j] for j in self.varying.kept]

    def names_at(self, positions: Iterable[int]) -> list[str]:
        return [self.varying_names[j] for j in positions]

    @cached_property
    def groups(self) -> list[Group]:
        return find_groups(self.varying, self.varying_names)

    @cached_property
    def determined(self) -> list[list[Combination]]:
        return [well_determined(self.varying, group, self.varying_names) for group in self.groups]

    @cached_property
    def sigma(self) -> float:
        """The scale of the base's standard errors; NaN where it has none."""
        variance = self.varying.problem.sigma2 * self.prepared.base_fit.inflation
        return float(np.sqrt(variance)) if self._estimated else np.nan

    @cached_property
    def examined(self) -> list[Check]:
        """The most pressing first."""
        found = [self._failure() if self._failed else self._mismatch]
        nu, rows = float(self.varying.problem.nu), self._rows
        counts = self.base.name == "poisson" or (self.design.has_trials and not self._continuous)
        if counts and nu > 0 and not self._failed:
            found.append(checks.overdispersion(self.base, self.prepared.base_fit.information, nu))
        if rows is not None:
            found += rows.all()
        return [check for check in found if check]

    @cached_property
    def _rows(self) -> RowChecks | None:
        rows = self.design.rows
        if self.varying.wide or not self.varying.p or not isinstance(rows, Rows):
            return None
        measured = self._continuous and self.design.response is not None and not self._mismatch
        return RowChecks(self.design, rows, self.base, self.varying.intercept, measured)

    @cached_property
    def _mismatch(self) -> Check | None:
        rows = self.design.rows if isinstance(self.design.rows, Rows) else None
        return checks.two_valued(self.design, rows) if self._continuous else None

    def _failure(self) -> Check:
        method = Method.of("none", {"base": self.base})
        cause = messages.refusal(Fit(self.design, method, shrink(self.prepared, method))) or ""
        if self.prepared.base_fit.status & Status.SEPARATED:
            brief = "The response is separated, so maximum likelihood has no estimate"
            remedy = "firth" if self.base.name == "logistic" else None
            return Check("separation", np.nan, np.nan, True, remedy, cause, brief)
        brief = f"The base, {self.base.title}, fails on these data"
        return Check("base", np.nan, np.nan, True, None, cause, brief)

    def _scope(self) -> Iterator[str]:
        if self._failed:
            yield "The base has no estimate, so the figures are for the predictors alone."
        elif self.prepared.base_fit.spread is not None:
            yield f"The figures weigh the rows as {self.base.title} does."
        if not self.varying.intercept:
            yield "The model has no intercept, so the columns are not centred."
        if not isinstance(self.design.rows, Rows):
            yield (
                "These data are read in blocks, so only collinearity was examined. To check for "
                "outliers, serial correlation and unequal variance, load a stretch of the rows."
            )
        elif self._rows and self._rows.measured and not self._rows.testable:
            yield "The fit leaves too little error to check it for outliers or patterns."

    @property
    def _failed(self) -> bool:
        return bool(self.prepared.base_fit.status)

    @property
    def _continuous(self) -> bool:
        return isinstance(family_of(self.base), Continuous)

    @property
    def _estimated(self) -> bool:
        return self.design.response is not None and not (self._failed or self._mismatch)

    @property
    def _linear(self) -> bool:
        return isinstance(self.base, LeastSquares) and self.design.response is not None

    @property
    def _belsley(self) -> tuple[Array, Array]:
        width = self.varying.p + self.varying.intercept
        return (np.empty(0), np.empty((0, width))) if self.varying.wide else self.varying.belsley

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.design.names)

    def _spread_out(self, values: Array) -> Array:
        every = np.full(len(self.design.names), np.nan)
        every[self.varying.kept] = values
        return every


def _numbered(values: Array, name: str) -> pd.Series:
    return pd.Series(values, pd.RangeIndex(1, len(values) + 1, name="component"), name=name)
