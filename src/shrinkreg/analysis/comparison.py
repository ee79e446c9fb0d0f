"""`sr.compare`: which estimator suits these data, and whether the choice matters."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from shrinkreg.analysis.baseline import Baseline
from shrinkreg.analysis.inputs import cache_of, on_design, options_of
from shrinkreg.analysis.outsiders import Outsider
from shrinkreg.analysis.ranking import (
    LOSS_TIE,
    TRIVIAL_GAP,
    Measure,
    Refit,
    Rival,
    expected_error,
    folds_of,
    held_out_scores,
    share_link,
)
from shrinkreg.checks import whole
from shrinkreg.core.arrays import Array
from shrinkreg.core.factor import NotFiniteError
from shrinkreg.core.rows import Rows
from shrinkreg.data import Design
from shrinkreg.data.formula import around_bar
from shrinkreg.data.types import Data, FormulaOrX, take_source
from shrinkreg.engine import BaseCache, Prepared, Solution, shrink
from shrinkreg.engine.cross_validation import FOLDS, Folds, HeldOutScores
from shrinkreg.errors import (
    DataError,
    EstimationError,
    LimitError,
    ShrinkregError,
    SpecificationError,
    listing,
)
from shrinkreg.explain.findings import refusal
from shrinkreg.explain.wording import number, percent
from shrinkreg.model.display import Displayed
from shrinkreg.model.fitting import suited
from shrinkreg.model.method import OPTIONS, Method
from shrinkreg.model.method.learner import Learner, is_learner
from shrinkreg.model.method.lineup import (
    Entry,
    Listed,
    labelled_methods,
    read_entries,
    require_distinct_labels,
    same_method,
)
from shrinkreg.model.result import Fit, estimates_of
from shrinkreg.notice import Notice, note
from shrinkreg.shrinkage.catalogue import ADAPTIVE
from shrinkreg.shrinkage.rules import Criterion

NOTABLE_RATIO = 1.1  # of a loss to the least: worth telling, even if the two are tied
FEWEST_ROWS = 4  # for cross-validation
MOST_ESTIMATORS = 1_000
LOO, GCV = "ridge(k=loo)", "ridge(k=gcv)"
PLAIN_NAMES = {
    "none": "no shrinkage",
    LOO: "ridge, by leave-one-out",
    GCV: "ridge, by GCV",
    "liu": "Liu",
    "kl": "Kibria-Lukman",
    "pcr": "principal components",
    "pls": "partial least squares",
}
# Beyond these, leave-one-out within every fold would take several times as long as all the rest.
MOST_LEVERAGE_VALUES = 100_000  # rows × directions, for least squares
MOST_REFIT_VALUES = 500_000  # rows² × columns, for a base that is refitted without each row
MOST_TRACED_VALUES = 200_000  # rows × columns, for the lasso and PLS to be in the usual list
MOST_TRACED_GLM_VALUES = 5_000

Compared = Listed | Fit


def compare(
    model: FormulaOrX | Fit,
    data: Data | Compared | Iterable[Compared] | Mapping[str, Compared] | None = None,
    estimators: Compared | Iterable[Compared] | Mapping[str, Compared] | None = None,
    *,
    folds: int = FOLDS,
    **options: object,
) -> Comparison:
    """Rank estimators by their loss on held-out rows, with ties where the data cannot tell.

    The loss is squared error, a robust base's own, or the deviance; between different links, the
    squared error of the mean. A gap within 2 standard errors, or under 0.1%, is a tie, unless the
    loss is over twice the best. An estimator that fails in some folds ranks last. A row is not
    scored if the training rows lack its level of a control. There may be 1,000 estimators, and
    30 million folds × rows.

    Args:
        model: a formula or X, as for `sr.fit`; or a fit, which joins the estimators and lends them
            its base and coordinates.
        data: the table, path or y. After a fit, the estimators may stand here.
        estimators: strings, `sr.Estimator`s, fits, (estimator, options) pairs, scikit-learn
            estimators or functions of (X, y), in a list or by label. By default "adaptive", "none",
            "ridge", "ridge(k=loo)", "liu", "kl", "pcr", "lasso", "pls" and "no predictors". Where
            they would be slow, the lasso and PLS are left out and "ridge(k=gcv)" replaces "loo".
        folds: their number; as many as the rows gives leave-one-out.
        **options: those of `sr.fit`, for each estimator that takes them and lacks its own.

    Returns:
        The fits and their ranking.

    Examples:
        >>> longley = sr.datasets.load("longley")
        >>> c = sr.compare("employed ~ .", longley, ["none", "ridge", "kl"], k=0.9)
        >>> c.best
        'none'
    """
    fit = model if isinstance(model, Fit) else None
    source = take_source(options)
    listed: Any = estimators
    if fit and estimators is None and not hasattr(data, "columns"):  # a table is refused below
        data, listed = None, data
    count = whole("folds", folds, 2)
    options = options_of(fit) | {word: v for word, v in options.items() if v is not None}
    shared = {word: value for word, value in options.items() if word in OPTIONS}
    default = Method.of(ADAPTIVE, None, shared | {"target_fraction": None})
    entries = [] if listed is None else read_entries(_without_fits(listed))
    learners = {entry.label: entry.learner for entry in entries if entry.learner}
    given = _methods(entries, options, fit) if entries else {}
    if not fit:
        source["series"] = any(method.base.ordered for method in (default, *given.values()))

    def analyse(design: Design) -> Comparison:
        methods = given or _methods(read_entries(_usual(default, design, options)), options, fit)
        bases = [default.base] if "base" in shared else [each.base for each in methods.values()]
        bases = sorted(dict.fromkeys(bases), key=lambda base: base.robustness, reverse=True)
        judges = [replace(default, base=base) for base in bases]
        found = _fit_all(design, methods, learners, judges, count, fit)
        return found if given else _with_baseline(replace(found, _plain_names=PLAIN_NAMES))

    return on_design(analyse, model, data, **source)


def _usual(default: Method, design: Design, options: Mapping[str, Any]) -> list[str]:
    """The best-known estimators. The papers' other filters seldom differ from these."""
    tuned = LOO if _loo_is_quick(default, design) else GCV
    # A k or an r that was meant for the filters would mean something else to the others.
    others = [] if options.keys() & {"k", "r"} else _quick_paths(default, design)
    return ["adaptive", "none", "ridge", tuned, "liu", "kl", "pcr", *others]


def _quick_paths(method: Method, design: Design) -> list[str]:
    """The lasso and PLS, where a cross-validation within every fold takes under a second."""
    if not isinstance(rows := design.rows, Rows) or method.restrictions is not None:
        return []
    if "leverage" in method.base.allows_for:  # it searches many starts for each fit
        return []
    most = MOST_TRACED_VALUES if method.base.additive else MOST_TRACED_GLM_VALUES
    if not 2 * rows.width < rows.count <= most / max(rows.width, 1):
        return []
    return ["lasso", "pls"] if method.base.additive else ["lasso"]


def _loo_is_quick(method: Method, design: Design) -> bool:
    if not isinstance(design.rows, Rows) or "leverage" in method.base.allows_for:
        return False  # a base that resists leverage searches many starts for each fit
    n, width = float(design.rows.count), 1 + design.rows.width
    if method.base.closed_form and method.restrictions is None:
        return n * min(n, width) <= MOST_LEVERAGE_VALUES
    return n**2 * width <= MOST_REFIT_VALUES


def _methods(
    entries: list[Entry], options: Mapping[str, Any], fit: Fit | None
) -> dict[str, Method]:
    """By label, with the fit's own among them. A learner's has only its base."""
    if len(entries) > MOST_ESTIMATORS:
        raise LimitError(
            f"{len(entries):,} estimators are more than the {MOST_ESTIMATORS:,} that can be "
            "compared at once. For many values of k or d, use sr.path."
        )
    outside = [entry for entry in entries if entry.learner]
    methods = labelled_methods([entry for entry in entries if not entry.learner], options)
    if fit and not any(same_method(fit.method, method) for method in methods.values()):
        label = fit.method.label
        methods[f"{label}, as fitted" if label in methods else label] = fit.method
    require_distinct_labels([*outside, *(Entry(label, m, {}) for label, m in methods.items())])
    return methods | {entry.label: entry.method(options) for entry in outside}


def _without_fits(estimators: Any) -> Any:
    """With each fit's method in its place."""

    def method_of(listed: object) -> object:
        return listed.method if isinstance(listed, Fit) else listed

    if isinstance(estimators, Mapping):
        return {label: method_of(listed) for label, listed in estimators.items()}
    if isinstance(estimators, Iterable) and not (
        isinstance(estimators, str) or is_learner(estimators)
    ):
        return [method_of(listed) for listed in estimators]
    return method_of(estimators)


def _fit_all(
    design: Design,
    methods: dict[str, Method],
    learners: Mapping[str, Learner],
    judges: list[Method],
    count: int,
    fit: Fit | None,
) -> Comparison:
    """`judges` is the default estimator on each base, the most robust first. The first of them
    that exists on the data gives the loss by which all are scored."""
    if not design.names:
        raise SpecificationError("The model has no predictors, so all estimators agree.")
    folds = None
    if isinstance(design.rows, Rows) and design.rows.count >= FEWEST_ROWS:
        ordered = any(method.base.ordered for method in (*judges, *methods.values()))
        folds = folds_of(design, count, ordered, judges[0].coordinates(design).free)
    cache = cache_of(design, fit)
    judge = _first_that_exists(design, judges, cache)
    fits, refits, outsiders, unavailable = {}, [], {}, {}
    for label, method in methods.items():
        if label in learners:
            try:
                outsiders[label] = Outsider.of(learners[label], suited(method, design), design)
            except (EstimationError, LimitError) as error:
                unavailable[label] = str(error)
            continue
        found = _attempt(_as_needed(design, method), method, cache, folds)
        if isinstance(found, ShrinkregError):
            unavailable[label] = str(found)
        else:
            fits[label], refit = found
            refits.append(refit)
    if not (fits or outsiders):
        raise EstimationError(f"None of the estimators exists. {next(iter(unavailable.values()))}")
    return Comparison(design, fits, unavailable, judge, refits, folds, outsiders)


def _as_needed(design: Design, method: Method) -> Design:
    """The terms after '|' are for the bases that have extra zeros, which the others can rival."""
    if not design.has_zero_terms or "extra zeros" in method.base.allows_for:
        return design
    recipe = design.recipe.with_terms(design.recipe.terms, ())
    return replace(design, recipe=recipe, formula=around_bar(design.formula)[0])


def _with_baseline(found: Comparison) -> Comparison:
    if found._folds is None:  # it could not be scored
        return found
    label = "controls only" if found._judge.method.controls else "no predictors"
    try:
        baseline = Baseline.of(found._judge, found._refits)
    except (DataError, EstimationError, LimitError) as error:
        return replace(found, unavailable=found.unavailable | {label: str(error)})
    return replace(found, fits=found.fits | {label: baseline.fit}, _baseline=baseline)


def _first_that_exists(design: Design, judges: list[Method], cache: BaseCache) -> Fit:
    refusals = []
    for method in judges:
        if isinstance(found := _attempt(design, method, cache, None), ShrinkregError):
            refusals.append(found)
            continue
        judge, _ = found
        if not judge.sigma > 0 and not judge.solution.problem.z2.any():
            raise DataError(
                f"The response '{design.response}' is constant: there is nothing to predict."
            )
        return judge
    raise refusals[0]


def _attempt(
    design: Design, method: Method, cache: BaseCache, folds: Folds | None
) -> tuple[Fit, Refit] | ShrinkregError:
    """The fit and the way to repeat it, or the reason that it does not exist on these data."""
    try:
        method = suited(method, design)
        prepared = method.prepare(design, cache)
        refit = Refit(method, prepared.coordinates)
        solution = _tuned_with_folds(refit, prepared, folds) or shrink(prepared, method)
    except NotFiniteError:
        raise
    except (DataError, EstimationError, LimitError) as error:
        return error
    if cause := refusal(design, method, solution):
        return EstimationError(cause)
    return Fit(design, method, solution), refit


def _tuned_with_folds(refit: Refit, prepared: Prepared, folds: Folds | None) -> Solution | None:
    """On small data, one search tunes a method on all the rows and on every fold. That saves a
    third of the comparison's time."""
    method = refit.method
    searched = any(isinstance(rule, Criterion) for rule in method.settings.values())
    if not (searched and method.base.closed_form and folds and folds.with_all_rows):
        return None
    batch = refit(folds.with_all_rows)
    if batch.status[0] or batch.tuned.by_direction or not prepared.problem.complete:
        return None
    values, unclipped = (
        {name: np.asarray(np.ravel(value)[0]) for name, value in parameters.items()}
        for parameters in (batch.tuned.values, batch.tuned.unclipped)
    )
    solution = shrink(prepared, replace(method, settings=values))
    return replace(solution, tuned=replace(solution.tuned, unclipped=unclipped))


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Displayed):
    """What `sr.compare` found. The fits are made at once, and the ranking when first asked for.

    Attributes:
        design: the data, as they were read.
        fits: each estimator's fit to all the rows, by label, and then that of any `baseline`.
            A scikit-learn estimator or a function has none.
        unavailable: the estimators that do not exist on these data, and why.

    Examples:
        >>> c = sr.compare("y ~ .", sr.datasets.load("portland_cement"))
        >>> c.table["rank"][["none", c.baseline]].to_dict()
        {'none': 1, 'no predictors': 10}
        >>> c.loss, c.scheme
        ('squared error', '10-fold cross-validation')
    """

    design: Design
    fits: dict[str, Fit]
    unavailable: dict[str, str]
    _judge: Fit  # whose loss judges them all
    _refits: list[Refit]
    _folds: Folds | None
    _outsiders: dict[str, Outsider] = field(default_factory=dict)
    _baseline: Baseline | None = None
    _plain_names: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def table(self) -> pd.DataFrame:
        """In order of the held-out loss `cv`, which alone decides `rank`. Each `_se` is that of the
        gap to the best. `mse` is the papers' plug-in MSE, and `error` is the coefficients' expected
        squared error under the spectral prior."""
        cv = Measure(self._scores.mean, self._scores.cov, LOSS_TIE)
        error = expected_error(self._judge.solution.prepared, self._coef)
        rank = cv.ranks(len(self._refits) if self._baseline else None)
        columns: dict[str, object] = {"rank": rank, **_columns("cv", cv, rank), "mse": self._mse}
        columns |= {"df": self._padded(fit.df for fit in self.fits.values())} | self._tuning
        index = pd.Index(self._labels, dtype=object, name="estimator")
        table = pd.DataFrame(columns | _columns("error", error, error.ranks()), index)
        return table.sort_values("cv", kind="stable")

    @property
    def baseline(self) -> str | None:
        """The label of the model with no predictors, which the default list has."""
        return list(self.fits)[-1] if self._baseline else None

    @property
    def names(self) -> dict[str, str]:
        """What each label is printed as. Those of the default list are spelt out."""
        return {label: self._plain_names.get(label, label) for label in self._labels}

    @property
    def best(self) -> str:
        """The label with the least held-out loss; without any such loss, the first listed."""
        return self.table.index[0]

    @cached_property
    def coef(self) -> pd.DataFrame:
        """A column for each estimator, in the order given."""
        each = {label: fit.coef for label, fit in self.fits.items()}
        named = estimates_of(self._judge).named
        each |= {label: named(rival.coef, label) for label, rival in self._outsiders.items()}
        coef = pd.concat(each, axis=1, sort=False)
        return coef.fillna({self.baseline: 0.0})

    @cached_property
    def side_by_side(self) -> pd.DataFrame:
        """The table that papers print: coefficients, then parameters, then the plug-in MSE."""
        below = pd.DataFrame({**self._tuning, "MSE": self._mse}, self._labels).T
        return pd.concat([self.coef, below.dropna(how="all")])

    @property
    def loss(self) -> str:
        """The name of the held-out loss."""
        own = share_link(self._judge, [*self._refits, *self._outsiders.values()])
        return self._judge.method.base.loss_name if own else "squared error"

    @property
    def forecasts(self) -> bool:
        """Whether the rows held out are forecast from earlier ones, as for a time series."""
        return self._folds is not None and self._folds.kind == "ordered"

    @property
    def scheme(self) -> str:
        """How rows were held out, as it reads in a sentence."""
        return "no cross-validation" if self._folds is None else self._folds.scheme

    @cached_property
    def headline(self) -> str:
        """Which predict best, and what they gain over no shrinkage and over no predictors."""
        return " ".join(self._verdict())

    def _clearly_better_than_baseline(self) -> list[str]:
        """A steady estimator may be, while a more erratic one with the least loss is not."""
        cv, last = Measure(self._scores.mean, self._scores.cov, LOSS_TIE), len(self._refits)
        margin = np.maximum(cv.tie * cv.gap_se(last), TRIVIAL_GAP * cv.mean)
        better = np.flatnonzero(cv.mean + margin < cv.mean[last])
        return [self.names[self._labels[j]] for j in better]

    def _verdict(self) -> Iterator[str]:
        table = self.table
        if len(table) == 1:
            yield f"Only '{self.best}' was fitted, so there is nothing to rank."
            return
        if table.cv.isna().all():
            yield "No estimator could be cross-validated, so they are not ranked."
            return
        null = "only the controls" if self._judge.method.controls else "no predictors"
        first = list(table.index[table.cv_tied])
        estimators = [label for label in table.index if label != self.baseline]
        ratios = table.cv / table.cv.iloc[0]
        if self.baseline in first and (better := self._clearly_better_than_baseline()):
            beat = "beat" if better[1:] else "beats"
            yield f"Only {listing(better, 4)} clearly {beat} a model with {null}."
            return
        if self.baseline in first:
            clearly = "" if self.best == self.baseline else "clearly "
            yield f"No estimator {clearly}predicts better than a model with {null}."
            if (ratio := ratios[self.baseline]) > 1.01:
                yield f"That model's loss is {_higher(ratio)} than the least, which may be chance."
            return
        if len(estimators) == 1:
            yield f"Only '{self.best}' exists on these data."
        elif len(first) == len(estimators):
            yield f"All {len(first)} estimators are tied: these data cannot tell them apart."
        elif len(first) == 1:
            yield f"'{self.names[self.best]}' predicts best."
        else:
            share = f"{len(first)} of the {len(estimators)} estimators"
            named = listing(self.names[label] for label in first)
            yield f"{named if len(first) <= 3 else share} tie for first."
        unshrunk = [
            e for e in estimators if e in self.fits and not self.fits[e].method.estimator.shrinks
        ]
        if unshrunk and unshrunk[0] in first and ratios[unshrunk[0]] >= NOTABLE_RATIO:
            higher = _higher(ratios[unshrunk[0]])
            yield f"Without shrinkage, the loss is {higher}, though that may be chance."
        elif unshrunk and unshrunk[0] in first:
            yield "Shrinkage gains nothing clear in prediction."
        elif unshrunk and np.isfinite(ratios[unshrunk[0]]):
            yield f"Without shrinkage, the loss is {_higher(ratios[unshrunk[0]])}."
        if self.baseline and np.isfinite(ratios[self.baseline]):
            yield f"With {null}, the loss is {_higher(ratios[self.baseline])}."

    @cached_property
    def notices(self) -> list[Notice]:
        """What the reader of the ranking should know about the data and about the ranking."""
        of_judge = [notice for notice in self._judge.notices if notice.level == "warning"]
        of_data = [notice for notice in self.design.notices if notice.level == "note"]
        return [*of_judge, *of_data, *self._fold_notices(), *self._method_notices()]

    @property
    def notes(self) -> list[str]:
        """The text of the notices."""
        return [notice.text for notice in self.notices]

    def _fold_notices(self) -> Iterator[Notice]:
        if self._folds is None:
            why = "too few rows" if isinstance(self.design.rows, Rows) else "data read in blocks"
            text = f"Cross-validation cannot be run on {why}."
            yield note("no_cross_validation", text)
        if dropped := self._scores.dropped:
            text = f"In {dropped} of the folds no estimator exists; the rest are scored."
            yield note("folds_dropped", text)
        failed = dict(zip(self._labels, self._scores.failed, strict=True))
        for count in sorted(set(failed.values()) - {0}):
            labels = [label for label in failed if failed[label] == count]
            yield note(
                "fails_in_folds",
                f"In {count} of the folds there is no estimate for {listing(labels)}, which "
                f"cannot be cross-validated, and so rank{'s' * (len(labels) == 1)} below the rest.",
            )

    def _method_notices(self) -> Iterator[Notice]:
        methods = [refit.method for refit in self._refits]
        if not self._baseline:  # so the user chose the estimators, and will look for each
            for label, why in self.unavailable.items():
                yield note("unavailable", f"'{label}' is left out. {why.rstrip('.')}.")
        if len({method.base for method in methods}) > 1:
            yield note("bases_differ", f"The bases differ. All are judged by {self.loss}.")
        if len({(m.scale, m.intercept, m.free) for m in methods}) > 1:
            text = "The coordinates differ, so the plug-in MSEs are on different scales."
            yield note("coordinates_differ", text)

    @property
    def _labels(self) -> list[str]:
        return [*self.fits, *self._outsiders]

    def _padded(self, of_fits: Iterable[float]) -> list[float]:
        return [*of_fits, *[np.nan] * len(self._outsiders)]

    @property
    def _coef(self) -> Array:
        """(fits, coefficients) of the whole model."""
        coef = [fit.solution.coef for fit in self.fits.values()]
        if self._baseline:
            coef[-1] = self._baseline.widened(coef[-1])
        coef += [rival.coef for rival in self._outsiders.values()]
        size = len(self._judge.solution.coef)  # bases differ in their auxiliary coefficients
        return np.array([np.r_[each, np.zeros(size)][:size] for each in coef])

    @property
    def _mse(self) -> list[float]:
        """The baseline's would be another model's."""
        return self._padded(
            np.nan if e == self.baseline else fit.mse for e, fit in self.fits.items()
        )

    @cached_property
    def _scores(self) -> HeldOutScores:
        if self._folds is not None:
            rivals: list[Rival] = [*self._refits, *filter(None, [self._baseline])]
            return held_out_scores(self._judge, rivals, self._folds, [*self._outsiders.values()])
        count = len(self._labels)
        unknown = np.full(count, np.nan)
        return HeldOutScores(unknown, np.zeros((count, count)), np.zeros(count, int), 0)

    @cached_property
    def _tuning(self) -> dict[str, list[float]]:
        each = [fit.tuning for fit in self.fits.values()]
        names = dict.fromkeys(["k", "d", *(name for tuning in each for name in tuning)])
        return {name: self._padded(tuning.get(name, np.nan) for tuning in each) for name in names}


def _columns(name: str, measure: Measure, rank: Array) -> dict[str, Array]:
    gap_se, tied = measure.gap_se(measure.best()), (rank == 1) & ~np.isnan(measure.mean)
    return {name: measure.mean, f"{name}_se": gap_se, f"{name}_tied": tied}


def _higher(ratio: float) -> str:
    if ratio > 2:
        return f"{number(ratio, 2)} times as high"
    return f"{percent(ratio - 1, int(ratio < 1.1))} higher"
