"""What stands behind a `Fit`: its solution with names, and the inference that its parts share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from shrinkreg.bases.distribution import Outcome
from shrinkreg.bases.result import CovarianceChoice, Listing, OwnIntervals
from shrinkreg.checks import is_number
from shrinkreg.core.arrays import Array
from shrinkreg.data import Design, limits
from shrinkreg.engine import Prepared, Solution
from shrinkreg.errors import LimitError, SpecificationError, unknown
from shrinkreg.explain.findings import Findings
from shrinkreg.explain.terms import columns_by_term
from shrinkreg.inference import intervals
from shrinkreg.inference.normal import Interval, Normal, check_level
from shrinkreg.inference.sandwich import Covariance, Robust, has_sandwich, robust
from shrinkreg.model import time_order
from shrinkreg.model.method import Method
from shrinkreg.notice import Notice, note, warning

if TYPE_CHECKING:
    import pandas as pd

INTERVAL_METHODS = ("default", "posterior", "bootstrap", "wald")
FALLBACK = "widened posterior intervals"
NO_GUARANTEE = "they rest on the spectral prior, and their level is not guaranteed"
# The rise in a predictor that its ratio refers to: for every predictor, or by name.
Per: TypeAlias = float | Literal["sd"] | Mapping[str, float | str]


@dataclass(frozen=True, eq=False)
class Estimates:
    """Arrays here have an entry for every coefficient of the layout, reported or not."""

    design: Design
    method: Method
    solution: Solution
    covariance: Covariance | None = None  # in place of the base's own
    textbook: bool = False  # the intervals trust the model
    _own_intervals: dict[float, OwnIntervals | None] = field(default_factory=dict, init=False)

    @property
    def prepared(self) -> Prepared:
        return self.solution.prepared

    @property
    def reported(self) -> slice:
        return self.prepared.layout.reported

    @property
    def findings(self) -> Findings:
        return Findings(self.design, self.method, self.solution, self.choice)

    @cached_property
    def choice(self) -> CovarianceChoice:
        """What the intervals are to rest on, as far as is known without reading the rows."""
        if self.covariance is not None:
            return "named"
        return "default" if not self.textbook and has_sandwich(self.prepared) else "model"

    @cached_property
    def terms(self) -> pd.Index:
        return _index(tuple(self.prepared.layout.names(self.design.names)[self.reported])).copy()

    def named(self, values: Array, name: str) -> pd.Series:
        import pandas as pd

        return pd.Series(values[self.reported], self.terms, name=name, copy=True)

    def unless_aliased(self, values: Array) -> Array:
        """Unshrunk, an aliased column has no coefficient of its own."""
        problem = self.solution.problem
        if self.method.estimator.shrinks or problem.complete:
            return values
        return np.where(problem.estimable(), values, np.nan)

    def frame_of(self, table: Listing) -> pd.DataFrame:
        import pandas as pd

        index = self.row_labels[table.labels] if table.of_rows else pd.Index(table.labels)
        frame = pd.DataFrame(table.columns, index)
        frame.attrs["label"] = table.label
        return frame

    @property
    def row_labels(self) -> pd.Index:
        import pandas as pd

        index = pd.Index(self.design.index)
        return index if any(index.names) else index.set_names(["row"] * index.nlevels)

    @cached_property
    def sigma(self) -> float:
        """Of a row of average weight, since the weights have been divided by their mean."""
        return float(intervals.sigma(self.prepared))

    @property
    def to_unit_weight(self) -> float:
        """What makes that the σ of a row whose weight was given as 1, which users are told."""
        return 1.0 if self.method.base.known_dispersion else self.design.plan.mean_weight**0.5

    @property
    def sd_divisor(self) -> Array:
        """What makes a centred column's length its standard deviation. Each trial is a case."""
        total = self.prepared.base_fit.case_spread.total
        n = total if self.design.has_trials else self.solution.problem.n
        return np.sqrt(total * (1 - 1 / max(float(n), 2)))

    @property
    def outcome(self) -> Outcome:
        return self.prepared.base_fit.outcome(self.sigma)

    @cached_property
    def _asked_for(self) -> tuple[Normal, str] | None:
        """The base's estimate with the covariance that `cov=` names, and a note on it."""
        if self.covariance is None:
            return None
        return self.covariance.described(self.prepared, self.design.groups)

    @cached_property
    def base_normal(self) -> Normal:
        """The base's estimate, with the covariance that `cov=` names or else the model's."""
        normal = self._asked_for[0] if self._asked_for else intervals.base_normal(self.prepared)
        if self._unsupported is None:
            return normal
        blind = (
            self._unsupported if normal.blind is None else np.c_[normal.blind, self._unsupported]
        )
        return replace(normal, blind=blind)

    @cached_property
    def _unsupported(self) -> Array | None:
        if not intervals.usable(self.prepared):
            return None
        return self.prepared.base_fit.unsupported(self.findings.context)

    @cached_property
    def _robust(self) -> Robust:
        if self.choice != "default":
            return Robust(self.base_normal, np.asarray(False))
        normal, exists = robust(self.prepared)
        return Robust(replace(normal, blind=self.base_normal.blind), exists)

    @property
    def normal(self) -> Normal:
        """The base's estimate, with the covariance of the intervals and tests. By default its
        first use reads the rows."""
        return self._robust.normal

    @property
    def covariance_name(self) -> str | None:
        """That of `normal`, unless it is the model's."""
        if self.covariance is not None:
            return self.covariance.label
        return "robust" if self._robust.exists else None

    @property
    def caveat(self) -> str:
        """For the end of a label, where the default covariance was wanted and there is none."""
        missing = not (self.textbook or self.covariance_name)
        return "; the model's own covariance is used, as there is no robust one" if missing else ""

    @property
    def excess(self) -> float:
        """The overdispersion to allow for where there is no estimate to make a sandwich about."""
        if self.textbook or not self.solution.fallback:
            return 1.0
        return float(intervals.excess(self.prepared))

    @cached_property
    def shrunk_normal(self) -> Normal:
        """The shrunk estimate and its covariance."""
        base = self.base_normal
        if self.covariance is None:
            return replace(intervals.shrunk_normal(self.solution), blind=base.blind)
        return replace(
            base, estimate=self.solution.coef, root=self.solution.shrunk.carry(base.root)
        )

    def if_given(self, values: Array) -> Array:
        """Measures of the estimate's error, without those that the data do not show."""
        return np.where(self.base_normal.withheld, np.nan, self.unless_aliased(values))

    def covariance_matrix(self) -> Array:
        """Of the shrunk estimate's reported coefficients."""
        if len(self.terms) > limits.SQUARE:
            raise LimitError(
                f"With {len(self.terms):,} coefficients, their covariance is too large to form: "
                f"the limit is {limits.SQUARE:,}. Use `se` for its diagonal."
            )
        root = self.if_given(self.shrunk_normal.root.T).T[self.reported]
        return root @ root.T

    @property
    def mse(self) -> float:
        """With the covariance of `shrunk_normal`, in the fit's coordinates."""
        shrunk = self.solution.shrunk
        if self.solution.fallback:
            return np.nan
        if self.covariance is None:
            squared_bias = shrunk.distance(1.0)
            variance = (shrunk.mse - squared_bias) * self.prepared.base_fit.inflation
            return float(variance + squared_bias)
        errors = np.c_[self.shrunk_normal.root, shrunk.bias]
        return float((self.solution.problem.components(errors) ** 2).sum())

    @cached_property
    def determined(self) -> Array:
        """Whether the base gives the coefficient an interval."""
        return intervals.determined(self.prepared) & ~self.base_normal.withheld

    @property
    def withheld(self) -> list[str]:
        """The terms whose error the data do not show."""
        return list(self.terms[self.base_normal.withheld[self.reported]])

    @property
    def why_withheld(self) -> str:
        """Completes "... has no interval, since it"; empty if nothing is withheld."""
        causes = []
        if self._asked_for and self._asked_for[0].blind is not None:
            causes.append("singles out a cluster, as a fixed effect does")
        if self._unsupported is not None:
            causes.append(self.prepared.base_fit.why_unsupported)
        return ", or ".join(causes)

    def interval_table(self, level: float, method: str) -> pd.DataFrame:
        """By any method but the bootstrap."""
        import pandas as pd

        attrs: dict[str, object] = {"method": method, "level": level, "withheld": self.withheld}
        if method == "default":
            found, label, attrs["posterior"] = self.default_interval(level)
        elif method == "wald":
            found = intervals.wald_interval(self.solution, level, self.shrunk_normal)
            label = "estimate ± t × conditional se, which ignores bias and tuning"
        elif self.covariance is not None:
            raise SpecificationError(
                f"Posterior intervals take the rows as independent and alike, so they cannot use "
                f"the {self.covariance.label} covariance. Use the default intervals, or leave out "
                "cov= and groups=."
            )
        else:
            found = intervals.posterior_interval(self.solution, level)
            label = "posterior intervals under the spectral prior, whose coverage depends on β"
        if withheld := self.withheld:
            label += f"; none for {columns_by_term(self.design, withheld, 4)}"
        columns = self.if_given(np.array(found)).T[self.reported]
        frame = pd.DataFrame(columns, self.terms.copy(), ["lower", "upper"])
        frame.attrs = attrs | {"label": label}
        return frame

    def own_intervals(self, level: float) -> OwnIntervals | None:
        """The base's, such as profile ones, which are too dear to find twice."""
        possible = self.covariance is None and self.method.base.has_own_intervals
        if possible and level not in self._own_intervals:
            stretch = intervals.stretches(self.prepared, self.normal)
            self._own_intervals[level] = intervals.own_intervals(self.prepared, level, stretch)
        return self._own_intervals.get(level)

    @property
    def p_values(self) -> Array:
        p = self.normal.p_values()
        if (own := self.own_intervals(0.95)) is not None:
            p = np.where(np.isnan(own.p), p, own.p)
        return np.where(self.determined, p, np.nan)

    def default_interval(self, level: float) -> tuple[Interval, str, list[str]]:
        """The limits, a label for them, and the terms for which they rest on a prior."""
        own = self.own_intervals(level)
        base = intervals.preferring(own, self.normal.interval(level))
        found = intervals.default_interval(self.solution, level, base, np.sqrt(self.excess))
        lacking = ~self.determined & np.isfinite(self.if_given(found.lower))
        guessed = list(self.terms[lacking[self.reported]])
        return found, self._label(own, guessed), guessed

    def _label(self, own: OwnIntervals | None, guessed: Sequence[str]) -> str:
        title = self.method.base.title
        if not intervals.determined(self.prepared)[self.reported].any():
            return f"{FALLBACK}, since {title} has none: {NO_GUARANTEE}"
        kind = own.method if own else "t" if np.isfinite(self.normal.dof) else "Wald"
        if name := self.covariance_name:
            kind = name if self.covariance else f"{name} {kind}"
        label = f"the {kind} intervals of {title}"
        if self.method.estimator.shrinks:
            label += ", widened to take in the shrunk estimate"
        if guessed:
            named = columns_by_term(self.design, guessed, 4)
            label += f"; {FALLBACK} for {named}, where it has none: {NO_GUARANTEE}"
        return label + self.caveat

    @cached_property
    def warnings(self) -> list[Notice]:
        others = [notice for notice in self._of_rows_and_covariance if notice.level == "warning"]
        return [*self.findings.warnings(), *others]

    @cached_property
    def notices(self) -> list[Notice]:
        others = [notice for notice in self._of_rows_and_covariance if notice.level == "note"]
        return [*self.warnings, *self.findings.notes(), *others]

    @cached_property
    def _of_rows_and_covariance(self) -> list[Notice]:
        serial = self.method.base.ordered or (self.covariance and self.covariance.kind == "hac")
        found = list(time_order.doubts(self.design)) if serial else []
        if self._asked_for:
            found.append(note("covariance", self._asked_for[1]))
        if self.why_withheld and (withheld := self.withheld):
            # Nobody looks for the intervals of the intercept or of controls.
            own = self.prepared.layout.auxiliary_positions  # of which the base itself tells
            incidental = [0, *self.method.controlled(self.design), *own]
            wanted = np.delete(self.base_normal.withheld, incidental).any()
            text = (
                f"There is no interval or p-value for {columns_by_term(self.design, withheld, 4)}: "
                f"{'each' if withheld[1:] else 'it'} {self.why_withheld}, so the data show nothing "
                "of its error."
            )
            found.append((warning if wanted else note)("no_interval", text))
        return found


def check_interval(level: float, method: str, resampling: Mapping[str, object]) -> None:
    """`resampling` are the bootstrap's options that were given."""
    check_level(level)
    if method not in INTERVAL_METHODS:
        raise SpecificationError(unknown("interval method", method, INTERVAL_METHODS))
    given = [f"{name}=" for name in resampling]
    if given and method != "bootstrap":
        raise SpecificationError(
            f"Only the bootstrap uses {' and '.join(given)}, and these are {method} intervals. "
            f'Add method="bootstrap", or leave {"them" if given[1:] else "it"} out.'
        )


def ratio_table(fit: Estimates, table: pd.DataFrame, per: Per | None) -> pd.DataFrame:
    """From the fit's `table` of coefficients."""
    import pandas as pd

    base, names = fit.method.base, list(fit.design.names)
    if base.ratio is None:
        raise SpecificationError(
            f"The coefficients of {base.title} are not logs of ratios. Ratios need a base such as "
            "logistic or poisson; for this one, see the marginal effects."
        )
    slopes, units = table.iloc[int(fit.prepared.layout.intercept) :][: len(names)], _units(fit, per)
    with np.errstate(over="ignore"):
        ratio, *ends = np.exp(slopes[["coef", "lower", "upper"]].to_numpy().T * units)
    lower, upper = np.sort(ends, axis=0)
    columns = {"ratio": ratio, "lower": lower, "upper": upper, "p_value": slopes.p_value.to_numpy()}
    frame = pd.DataFrame(
        columns if per is None else {"per": units, **columns}, pd.Index(names, name="term")
    )
    frame.attrs = {
        "level": table.attrs["level"],
        "label": f"{base.ratio}s, with {table.attrs['label']}",
    }
    return frame


def _units(fit: Estimates, per: Per | None) -> Array:
    names, spread = fit.design.names, fit.prepared.base_fit.case_spread
    if not isinstance(per, Mapping):
        per = dict.fromkeys(names, 1 if per is None else per)
    units, position = np.ones(len(names)), {name: j for j, name in enumerate(names)}
    for name, unit in per.items():
        if (j := position.get(name)) is None:
            raise SpecificationError("In per: " + unknown("predictor", name, names))
        if isinstance(unit, str) and unit == "sd":
            units[j] = spread.centred[j] / fit.sd_divisor
        elif is_number(unit) and 0 < abs(float(unit)) < np.inf:
            units[j] = float(unit)
        else:
            raise SpecificationError(f'per must be "sd" or a number other than 0, not {unit!r}.')
    return units


@lru_cache(16)
def _index(names: tuple[str, ...]) -> pd.Index:
    """Fits in a loop have the same names, and making this is an eighth of a small one's time."""
    import pandas as pd

    return pd.Index(list(names))
