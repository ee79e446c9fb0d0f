"""What a reader must know first: what undermines the model, and how well it predicts."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

import numpy as np

from shrinkreg.analysis.diagnosis.advice import Check
from shrinkreg.analysis.validation import Validation
from shrinkreg.errors import listing
from shrinkreg.explain.wording import digits_to_show, number, percent
from shrinkreg.model.result import Fit
from shrinkreg.notice import Notice
from shrinkreg.render.report.analyses import Analyses
from shrinkreg.render.report.language import DOUBLE, logged, response

Skill = Literal["unknown", "none", "unsure", "weak", "moderate", "good"]

CONSEQUENCES = {  # of a check's fault, by the check's name
    "outliers": "That can distort every figure below.",
    "serial correlation": "The intervals below are then too narrow, and the predictions may look "
    "better than forecasts would be.",
    "curvature": "The one slope that it has here can mislead.",
    "response": "This kind of model is not made for that.",
    "overdispersion": "They vary more than this kind of model expects.",
}
# Warnings that the findings answer in their own words. They stay in the detail.
ANSWERED = ("aliased", "collinearity", "no_error_df", "no_interval")
MANY_MISSING = 0.05  # a smaller share of rows that were left out is told under the title alone
# Where moderate and good prediction begin: for R², and for the chance of ranking a pair rightly.
R2_MARKS, RANKING_MARKS = (0.25, 0.7), (0.7, 0.8)
GRAVE_CURVATURE = 0.1  # the share of the model's error that a curve would take away
VERDICTS = {  # without controls, and with them
    "none": ("The model hardly predicts {}.", "adds nothing clear"),
    "unsure": ("It is not clear that the model predicts {}.", "adds nothing clear"),
    "weak": ("The model predicts {} only weakly.", "adds a little"),
    "moderate": ("The model predicts {} moderately well.", "adds a fair amount"),
    "good": ("The model predicts {} well.", "adds much"),
}


def faults(analyses: Analyses) -> Iterator[str]:
    told = warnings(analyses)
    yield from (notice.text for notice in told)
    for check in analyses.faults:
        if is_grave(check) and check.name not in (notice.code for notice in told):
            yield f"{check.brief}. {CONSEQUENCES.get(check.name, '')}".strip()


def is_grave(check: Check) -> bool:
    slight = check.name == "curvature" and check.statistic < GRAVE_CURVATURE
    return check.flagged and not (check.minor or slight)


def warnings(analyses: Analyses) -> list[Notice]:
    """Those of the fit that cannot wait for the detail."""
    fit = analyses.fit
    few_missing = fit.design.origin.tally.incomplete < MANY_MISSING * fit.n
    later = (*ANSWERED, "missing_values") if few_missing else ANSWERED
    return [each for each in fit.notices if each.level == "warning" and each.code not in later]


def skill(analyses: Analyses) -> Skill:
    """With controls or an offset, it is judged by what the predictors add to those."""
    if isinstance(validation := analyses.validation, str):
        return "unknown"
    fit, value, gain = validation.fit, validation.table.value, validation.gain.gain
    if analyses.controls or ("r2" in value and _has_offset(fit)):
        figure, marks = gain, R2_MARKS
    elif "r2" not in value:
        figure, marks = value.iloc[0], RANKING_MARKS
    elif fit.method.intercept == "none":  # and so has the baseline, which anything would beat
        figure, marks = value.r2, R2_MARKS
    else:
        figure, marks = max(value.r2, gain), R2_MARKS
    if figure < marks[0]:
        return "weak" if validation.skill and figure > 0 else "none"
    return "unsure" if not validation.skill else "moderate" if figure < marks[1] else "good"


def prediction(analyses: Analyses) -> list[str]:
    """The verdict, and then the figures behind it."""
    if isinstance(validation := analyses.validation, str):
        return ["How well the model predicts new rows could not be measured.", validation]
    alone, beside = VERDICTS[skill(analyses)]
    verdict = alone.format(response(analyses.fit))
    if analyses.controls:
        beyond = listing(analyses.controls, most=4)
        verdict = f"Beyond {beyond}, the model {beside} in predicting {response(analyses.fit)}."
    figures = f"On rows that it was not fitted to, {_figures(validation)}."
    gain, errors = validation.gain.gain, validation.table.T.get("mae")
    if not validation.skill and gain > 0:
        figures += " The gain in accuracy could be chance."
    elif validation.skill and errors is not None and errors.value >= errors.baseline:
        loss = analyses.fit.base.loss_name.removeprefix("the ")
        figures += f" It does better by another measure, the {loss}, which is {percent(gain)} less."
    return [verdict, figures]


def _figures(validation: Validation) -> str:
    fit, (value, baseline) = validation.fit, validation.table.T.itertuples(index=False)
    rival = _informed_rival(fit)
    if "r2" not in validation.table.index:
        if fit.base.censored:
            task = "tells which of two rows has the event first"
        elif fit.base.distribution.support.ranked:
            task = "tells which of two rows has the higher level"
        else:
            task = "ranks a row with the event above one without"
        own, other = percent(value[0]), percent(baseline[0])
        return f"it {task} {own} of the time, against {other} for {rival or 'tossing a coin'}"
    own, other = _errors(fit, value.mae, baseline.mae)
    misses = f"misses by {own} on average"
    if fit.method.intercept != "none" or rival:
        misses += f", against {other} for {rival or 'guessing the average'}"
    if value.r2 < 0.005 or fit.method.controls or _has_offset(fit):  # which R² would credit
        return f"it {misses}"
    variation = "variation in logs" if logged(fit) else "variation"
    return f"it accounts for {percent(value.r2)} of the {variation} and {misses}"


def _errors(fit: Fit, *errors: float) -> list[str]:
    """In the response's units; for its log, as percentages or factors."""
    if not (log := logged(fit)):
        return [number(error) for error in errors]
    with np.errstate(over="ignore"):
        ratios = np.exp(log[1] * np.array(errors))
    if ratios.max() < DOUBLE:
        return [f"{number(100 * (ratio - 1), 2)}%" for ratio in ratios]
    digits = digits_to_show(ratios[:1], 10 * (ratios[0] - 1), least=3)
    return [f"a factor of {number(ratio, digits)}" for ratio in ratios]


def _informed_rival(fit: Fit) -> str | None:
    """What the baseline knows, if that is more than the average."""
    if fit.method.controls:
        return "the controls alone"
    return "the offset alone" if _has_offset(fit) else None


def _has_offset(fit: Fit) -> bool:
    return bool(fit.design.recipe.offsets or fit.design.recipe.needs_offset)
