"""Checks of whether the response is of the kind that the base takes it for."""

from dataclasses import replace

import numpy as np

from shrinkreg.analysis.diagnosis.advice import Check, advice
from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows
from shrinkreg.data import Design
from shrinkreg.engine import Prepared
from shrinkreg.explain.wording import number, p_value

SMALL_COUNT = 10  # a mean below which counts are far from normal


def two_valued(design: Design) -> Check | None:
    """A yes-or-no response under a base that takes it for a quantity."""
    if design.response is None:
        return None
    event = {}
    if not (design.levels or design.has_trials):
        if not isinstance(rows := design.rows, Rows):
            return None
        low, high = rows.y.min(), rows.y.max()
        if low == high or not ((rows.y == low) | (rows.y == high)).all():
            return None
        event = {} if (low, high) == (0, 1) else {"event": f"{high:.15g}"}
    kind = "a share of trials" if design.has_trials else "yes or no"
    kind = "two-valued" if event else kind
    text = f"The response '{design.response}' is {kind}, so its errors were not checked."
    answers = advice(
        "It calls for {}, under which these figures will change somewhat.",
        {"base": "logistic", **event},
        {"base": "firth", **event},
    )
    return Check(
        "response", flagged=True, text=text, brief=f"The response is {kind}", answers=answers
    )


def mostly_one_value(design: Design, rows: Rows, kept: Array) -> Check | None:
    """As at a floor or a ceiling. A flat line then fits most of the rows, or most of those `kept`
    by a search for outliers, and makes outliers of the rest."""
    same = rows.y == (value := float(np.median(rows.y[kept])))
    if not (same[kept].mean() > 0.5 and not same.all()):
        return None
    count = np.count_nonzero(same)
    brief = f"is {'mostly' if 2 * count > len(rows) else 'often'} one value"
    text = (
        f"The response '{design.response}' {brief}: {number(value, 6)}, in {count:,} "
        f"of the {len(rows):,} rows. The other rows are not outliers, and a robust base would only "
        "discard them. Consider modelling separately whether it has that value."
    )
    return Check("response", flagged=True, text=text, brief=f"The response {brief}")


def small_counts(design: Design, rows: Rows, floor: Check | None, skewed: bool) -> Check | None:
    """Small counts under a base that takes them for a quantity; or else the `floor`, if any."""
    y = rows.y
    if not (y.min() == 0 < y.max() and y.mean() < SMALL_COUNT and (y == np.round(y)).all()):
        return floor
    answers = advice("If its values count events, {} suits them better.", {"base": "poisson"})
    if floor:
        return replace(floor, answers=answers)
    text = f"The response '{design.response}' takes small whole values, from zero up."
    brief = f"The response {'looks like' if skewed else 'may be'} counts"
    return Check(
        "response", flagged=skewed, text=text, brief=brief, answers=answers, minor=not skewed
    )


def overdispersion(prepared: Prepared) -> Check | None:
    """By the same test as the fit's own warning."""
    if (tested := prepared.overdispersion) is None or not tested.df or prepared.base_fit.status:
        return None
    check, base = Check("overdispersion", float(tested.ratio), float(tested.p)), prepared.base
    if not tested.found:
        return check
    text = (
        f"The response varies {number(check.statistic, 2)} times as much as {base.title} allows "
        f"({p_value(check.p)}), so the textbook intervals are too narrow."
    )
    other = base.remedies.get("overdispersion")
    answers = advice("Use {}.", {"base": other}) if other else ()
    brief = "The counts are overdispersed" if other else ""
    return replace(check, flagged=True, text=text, brief=brief, answers=answers)
