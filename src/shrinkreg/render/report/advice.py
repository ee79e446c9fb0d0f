"""What could be dropped, and the one thing to do next."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from shrinkreg.analysis.diagnosis.advice import worded
from shrinkreg.core.arrays import ratio
from shrinkreg.errors import counted, listing
from shrinkreg.explain.wording import percent
from shrinkreg.render.report import opening
from shrinkreg.render.report.analyses import Analyses

MOST_NAMED = 12
MOST_TWINS = 3
NOTICEABLE = 0.02  # a rise in the held-out loss
MANY_LEVELS = 10  # a factor with as many, and half of all that is explained, may be a fixed effect
ASSUMPTIONS = ("not_proportional", "not_parallel")  # notes of a fit that say what to do
CURES = {  # what the advised options do, by the check's name
    "outliers": "is not swayed by such rows",
    "serial correlation": "allows for the serial correlation",
    "response": "suits this kind of response",
    "overdispersion": "allows for the extra variation",
    "unequal variance": "uses the unequal sizes of the errors, and may be more precise",
    "separation": "is made for separated data",
}


def what_to_drop(analyses: Analyses) -> Iterator[str]:
    if isinstance(selection := analyses.selection, str):
        yield f"That could not be worked out. {selection}"
        return
    table = selection.table
    kept, dropped = table.index[table.keep], table.index[~table.keep]
    if dropped.empty:
        yield "Nothing: no smaller model predicts about as well."
    elif kept.empty:
        yield "No choice among the terms clearly predicts better than having none of them."
    else:
        shorter = f"keeping only {listing(kept, MOST_NAMED)}"
        if len(dropped) <= len(kept):
            shorter = f"dropping {listing(dropped, MOST_NAMED)}"
        share = f"{len(kept):,} of the {counted(len(table), 'term')}"
        loss = selection.sizes.loss  # type: ignore[union-attr]
        excess = float(ratio(loss.get(len(kept), 0), loss.iloc[-1])) - 1
        name = analyses.fit.base.loss_name.removeprefix("the ")
        cost = f" The {name} is then {percent(excess)} larger, which could be chance."
        yield (
            f"For prediction, {share} will do about as well as all. That means {shorter}."
            + cost * bool(excess >= NOTICEABLE)
        )
        gone = (each for each in analyses.ranked if {*each.driver.terms} <= {*dropped})
        if linked := [each.driver.name for each in gone if each.clear]:
            yield (
                f"If the aim is to explain, keep {listing(linked, MOST_NAMED)} all the same: a "
                "clear link can add little to predictions."
            )
        if swaps := "; ".join(_swaps(analyses, table)):
            yield f"Near twins are interchangeable, so keep whichever is easier to get: {swaps}."
        yield (
            "Another sample might give another list. The smaller model's intervals would be too "
            "narrow, so keep to those in this report."
        )


def _swaps(analyses: Analyses, table: pd.DataFrame) -> list[str]:
    """Not of one variable's lags or powers, which are all as easy to get."""
    variables = (member for each in analyses.drivers for member in each.members or [each])
    owner = {title: each.name for each in variables for title in each.terms}
    twins = table[~table.keep & table.twin].stand_in
    twins = twins[twins.index.map(owner) != twins.map(owner)].drop_duplicates()
    return [f"'{twin}' could replace '{term}'" for twin, term in twins[:MOST_TWINS].items()]


def next_step(analyses: Analyses) -> str:
    """The most pressing advice. Any more would send the reader in several directions."""
    return next(_advice(analyses))


def _advice(analyses: Analyses) -> Iterator[str]:
    skill = opening.skill(analyses)
    yield from _of_lost_rows(analyses)
    for notice in opening.warnings(analyses):
        if notice.remedy:
            yield f"Answer the warning above: fit the model again with {worded(notice.remedy)}."
    yield from _of_faults(analyses, pressing=True)
    if [notice for notice in opening.warnings(analyses) if notice.code != "missing_values"]:
        yield "Look into the warning above before you rely on these figures."
    yield from _of_fixed_effects(analyses)
    if skill in ("none", "unsure") and not analyses.controls:
        yield "Do not use this model to predict. That needs more rows, or better predictors."
    if opening.warnings(analyses):
        yield (
            "Check whether the rows with gaps differ from the others. If they do, these findings "
            "may not hold for them: fill the gaps, or do without the column that has most."
        )
    yield from (notice.text for notice in analyses.fit.notices if notice.code in ASSUMPTIONS)
    yield from _of_faults(analyses, pressing=False)
    if analyses.ranked and skill not in ("moderate", "good"):
        if not any(each.clear for each in analyses.ranked):
            yield (
                "Do not conclude that the predictors have no effect. The intervals under "
                "Coefficients show how large one could still be, and more rows would narrow them."
            )
        if skill != "unknown":
            yield "Use the model to describe the links above, and not to predict single rows."
    for each in analyses.ranked[:1]:
        if each.clear and (members := each.driver.members) and len(members) < MANY_LEVELS:
            yield (
                f"Use the model as it stands, but treat the group of '{members[0].name}' as one. "
                "To tell its members' effects apart, you need rows where they do not move together."
            )
    if skill == "unknown":
        yield "Try the model on rows that it has not seen before you rely on its predictions."
    if analyses.is_wide or all(each.clear is False for each in analyses.ranked):
        yield (
            "Use the model to predict rows like these, but not to say what each predictor does. "
            "That needs more rows, or fewer predictors."
        )
    yield "Use the model as it stands, for rows like those that it was fitted to."


def _of_lost_rows(analyses: Analyses) -> Iterator[str]:
    """Where gaps in predictors cost most of the rows, any other fault may come of that."""
    design = analyses.fit.design
    tally = design.origin.tally
    most = [name for name, gaps in tally.gaps.most_common() if 4 * gaps > tally.incomplete]
    if tally.incomplete > tally.used and most and {*most} <= {*design.recipe.variables}:
        yield (
            f"Only {tally.used:,} of the {tally.rows:,} rows are complete. Do without "
            f"{listing(most)}, or fill the gaps, and make the report again."
        )


def _of_faults(analyses: Analyses, pressing: bool) -> Iterator[str]:
    for check in analyses.faults:
        if pressing != opening.is_grave(check):
            continue
        if check.name == "curvature" and not pressing and analyses.fit.design.timeline:
            continue  # forecasts go beyond the data, where a curve can do far more harm than good
        if check.remedy:
            first = "Check the outlying rows for mistakes. If there are none, fit"
            verb = first if check.name == "outliers" else "Fit" if pressing else "Try fitting"
            cure = f", which {CURES[check.name]}" if check.name in CURES else ""
            yield f"{verb} the model again with {worded(check.remedy)}{cure}."
        elif check.name == "outliers":
            yield "Check the outlying rows for mistakes, or for something that the model lacks."
        elif check.flagged:
            yield check.text


def _of_fixed_effects(analyses: Analyses) -> Iterator[str]:
    total = sum(each.share for each in analyses.ranked)
    for driver, _, _, share in analyses.ranked[:1]:
        many = driver.kind == "factor" and len(driver.columns) + 1 >= MANY_LEVELS
        if many and share > total / 2 and analyses.ranked[1:]:
            yield (
                f"'{driver.name}' takes {percent(share / total)} of all that the model explains. "
                "If it is there only to adjust the other terms, name it in controls= and make "
                "the report again, to see what they add."
            )
