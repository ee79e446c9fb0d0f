"""`sr.validate` and its result."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from shrinkreg.analysis.baseline import Baseline
from shrinkreg.analysis.inputs import as_fit
from shrinkreg.analysis.ranking import Measure, Refit, folds_of
from shrinkreg.analysis.submodels import require_variation
from shrinkreg.analysis.validation import measures
from shrinkreg.checks import whole
from shrinkreg.core.arrays import Array, ratio
from shrinkreg.core.periods import periods_of
from shrinkreg.data.types import Data, FormulaOrX
from shrinkreg.engine.cross_validation import (
    FOLDS,
    Folds,
    held_out_predictors,
    refit,
    score_as,
)
from shrinkreg.errors import EstimationError, SpecificationError, counted
from shrinkreg.explain.wording import fixed, number, percent
from shrinkreg.inference.normal import critical
from shrinkreg.model.display import Displayed
from shrinkreg.model.result import Fit, estimates_of
from shrinkreg.notation import Prose
from shrinkreg.notice import Notice, Noticed, note, warning

SLIGHT = 0.05  # a smaller cut in the loss is of little use, however sure
CALIBRATED = (0.75, 1.33)  # slopes outside these are worth a sentence
MOST_BINS = 10


def validate(
    model: FormulaOrX | Fit, data: Data | None = None, *, folds: int = FOLDS, **options: Any
) -> Validation:
    """Score a fit on held-out rows, beside a model with no predictors.

    The whole method, with its tuning, is repeated in each fold. Rows in time are forecast from
    those before them, and a cluster is held out whole.

    Args:
        model: a fit; or a formula or X, as for `sr.fit`.
        data: the table, path or y.
        folds: their number; as many as the rows gives leave-one-out.
        **options: those of `sr.fit`, such as `estimator`, `base`, `time` and `groups`.

    Returns:
        The measures, which print as a summary.

    Examples:
        >>> checked = sr.validate("y ~ x1 + x2", sr.datasets.load("portland_cement"))
        >>> checked.skill, bool(checked.table.value["r2"] > 0.9)
        (True, True)
    """
    count = whole("folds", folds, 2)
    fit = as_fit(model, data, options)
    if not (fit.design.names or fit.design.has_zero_terms):
        raise SpecificationError("The model has no predictors, so there is nothing to validate.")
    require_variation(fit)
    method = Refit(fit.method, fit.solution.prepared.coordinates)
    split = folds_of(fit.design, count, fit.base.ordered, method.coordinates.free)
    baseline = Baseline.of(fit, [method])
    coef, fails = refit(split, [method, baseline], [fit.base])
    failed = np.asarray(fails.any(axis=1))
    failed[-1] |= split.spare
    if 2 * failed.sum() > len(split) + split.spare or len(split) < 2:
        raise EstimationError(
            f"The model has an estimate in only {counted(int(np.sum(~failed)), 'fold')}. It needs "
            "more rows or fewer terms, rows of each control's levels to train on, or the default "
            "estimator."
        )
    score = partial(
        score_as, fit.base, estimates_of(fit).sigma, split, coef, fails | failed[:, None]
    )
    losses = score().mean
    relative = score(ratio(1, losses)[:, None])  # whose gap has the error of the ratio's log
    if fit.base.coupled:  # nothing fixes the level of a fold's predictions, so they are centred
        coef[..., 0] = -coef[..., 1:] @ split.rows.matrix.mean(axis=0)
    fold = np.where(split.test[~failed].any(axis=0), split.test.argmax(axis=0), -1)
    scored = np.flatnonzero(fold >= 0)
    eta = held_out_predictors(split.rows, fold, coef)[:, scored]
    rows = replace(split.rows, x=np.empty((len(fold), 0))).select(scored)
    auxiliary = coef[fold[scored], :, 1 + split.rows.width :].swapaxes(0, 1)
    held = measures.HeldOut(fit.base, rows, scored, fold[scored], eta, auxiliary)
    units = held.rows.count if split.groups is None else len(np.unique(split.groups[scored]))
    gaps = Measure(relative.mean, relative.cov, float(critical(0.95, max(units - 1, 1))))
    reach = gaps.tie * gaps.gap_se(1)[0]
    return Validation(fit, split.scheme, held, losses, reach, tuple(_unscored(split, failed)))


def _unscored(folds: Folds, failed: Array) -> Iterator[Notice]:
    if count := int(failed.sum()) - folds.spare:
        text = f"The model has no estimate in {counted(count, 'fold')}, whose rows are not scored."
        yield warning("failed_folds", text)
    if folds.spare:
        rows = counted(round(float(folds.rows.select(folds.test[-1]).count)), "row")
        text = f"{rows} could not be scored, for want of others at the same level of a control."
        yield note("unscored_rows", text)
    if folds.kind != "ordered" and periods_of(folds.rows) is not None:
        text = (
            "The controls have levels that earlier periods lack, so nothing can be forecast. These "
            "are predictions for the periods at hand."
        )
        yield note("no_forecasts", text)
    if folds.kind == "plain" and folds.groups is not None:
        text = (
            "The controls have levels that only one cluster shows, so a new cluster cannot be "
            "predicted. These are predictions for the clusters at hand."
        )
        yield note("within_clusters", text)


@dataclass(frozen=True, repr=False, eq=False)
class Validation(Displayed, Noticed):
    """The result of `sr.validate`.

    Attributes:
        fit: the model, fitted to all the rows.
        scheme: how rows were held out.

    Examples:
        >>> checked = sr.validate("y ~ x1 + x2", sr.datasets.load("portland_cement"))
        >>> list(checked.table), list(checked.table.index[:3])
        (['value', 'baseline'], ['r2', 'rmse', 'mae'])
    """

    fit: Fit
    scheme: str
    _held: measures.HeldOut
    _losses: Array  # the model's and the baseline's
    _reach: float  # of the limits of their ratio's log
    _about_folds: tuple[Notice, ...]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each held-out measure, with the model's `value` and the `baseline`'s.

        The baseline has only the intercept, the offset and the controls.

        Amounts and counts have `r2`, `rmse` and `mae`, and a GLM has the `deviance` per row. Yes or
        no has `auc`, which compares rows within a fold, `brier` and `log_loss`. Ordered levels have
        the concordance, the shares predicted exactly and within one level, and the ranked
        probability score `rps`. The loss of a Cox model is its unexplained variation: exp(−partial
        deviance saved / events), which is 1 with no predictors.
        """
        found = dict(self._held.measures())
        if self.fit.base.loss_name not in ("squared error", "deviance"):
            found[self.fit.base.loss_name] = self._losses
        if not self.fit.method.controls and self._held.rows.offset is None:
            # Pairs from different folds, as in leave-one-out, would put a constant below chance.
            for name in found.keys() & {"auc", "concordance"}:
                found[name] = np.array([found[name][0], 0.5])
        return pd.DataFrame(found, ["value", "baseline"]).T.rename_axis("measure")

    @cached_property
    def gain(self) -> pd.Series:
        """The share of the baseline's loss that the model saves, with 95% limits."""
        model, baseline = self._losses
        with np.errstate(over="ignore"):  # a wild prediction leaves no lower limit
            left = (model / baseline if baseline else 1) * np.exp([0, self._reach, -self._reach])
        return pd.Series(1 - left, ["gain", "lower", "upper"])

    @property
    def skill(self) -> bool:
        """Whether the model clearly predicts better than the baseline."""
        return bool(self.gain.lower > 0)

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Each held-out row's `observed` response, and the `predicted` and `baseline` means."""
        held, design = self._held, self.fit.design
        model, baseline = held.means
        frame = pd.DataFrame({"observed": held.observed, "predicted": model, "baseline": baseline})
        if held.rows.copies is not None:  # a row's copies are split among the folds
            return frame.assign(count=held.rows.copies)
        return frame.set_axis(pd.Index(design.index)[held.positions])

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """The mean `predicted` and `observed` response in groups of rows, from the least predicted
        to the most, with the observed mean's `se`."""
        bins = int(np.clip(self._held.rows.count // 15, 3, MOST_BINS))
        return pd.DataFrame(self._held.binned(bins))

    @cached_property
    def headline(self) -> str:
        """Whether the model predicts, and how well."""
        value, baseline = self.table.value, self.table.baseline
        rival = "the controls alone" if self.fit.method.controls else "a model with no predictors"
        if "auc" in value:
            figures = f"Its held-out AUC is {fixed(value.auc)} and its Brier score"
            figures += f" {number(value.brier)}, against {fixed(baseline.auc)} and"
            figures += f" {number(baseline.brier)}"
        elif "r2" not in value:  # the base's own measures, of which the first is the main one
            figures = f"Its held-out {value.index[0]} is {fixed(value.iloc[0])}, against"
            figures += f" {fixed(baseline.iloc[0])}"
        else:
            figures = f"Its held-out R² is {fixed(value.r2)} and its root mean squared error"
            figures += f" {number(value.rmse)}, against {number(baseline.rmse)}"
        name = f"'{self.fit.design.response}'"
        if not self.skill:
            verdict = f"does not clearly predict {name} better than {rival}"
        else:
            much = "only a little better" if self.gain.gain < SLIGHT else "better"
            verdict = f"predicts {name} {much} than {rival}"
        return Prose(f"The model {verdict}. {figures}.")

    @cached_property
    def sentences(self) -> list[str]:
        """The headline, the gain with its limits, and any want of calibration."""
        return [self.headline, *map(Prose, self._remarks())]

    def _remarks(self) -> Iterator[str]:
        (gain, lower, upper), loss = self.gain, self.fit.base.loss_name.removeprefix("the ")
        yield (
            f"In {self.scheme}, it {'cuts' if gain >= 0 else 'raises'} the "
            f"{loss} by {percent(abs(gain), 1)} (95% limits of the cut: "
            f"{percent(lower, 1)} to {percent(upper, 1)})."
        )
        slope = self.table.value.get("calibration_slope", 1)
        if self.skill and (slope < CALIBRATED[0] or slope > CALIBRATED[1]):
            kind = "extreme" if slope < 1 else "cautious"
            yield f"Its predictions are too {kind}: the calibration slope is {fixed(slope)}, not 1."

    @cached_property
    def notices(self) -> list[Notice]:
        """Everything that the user should be told."""
        return [*self.fit.design.notices, *self._about_folds]
