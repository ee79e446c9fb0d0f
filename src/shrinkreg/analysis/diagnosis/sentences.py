"""The diagnosis in plain words."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from shrinkreg.analysis.diagnosis.advice import Check, worded
from shrinkreg.analysis.diagnosis.dependencies import Collinearity
from shrinkreg.analysis.diagnosis.measures import VaryingColumns
from shrinkreg.analysis.diagnosis.ties import (
    MOST_NAMED,
    NOTABLE_CHANCE_VIF,
    by_chance,
    called,
    harm,
    inflation,
    mild,
    ties,
    well_determined,
)
from shrinkreg.errors import counted, listing
from shrinkreg.explain.collinearity import HIGH_VIF
from shrinkreg.explain.terms import by_term, columns_by_term
from shrinkreg.explain.wording import fixed, joined, number, percent
from shrinkreg.notice import Level, Notice, note

HIGH_CONDITION_INDEX = 30  # Belsley's

TOPICS = {  # by a finding's code; the other checks are about the errors
    "constant": "collinearity",
    "controls": "collinearity",
    "wide": "collinearity",
    "collinearity": "collinearity",
    "coefficients": "coefficients",
    "combinations": "combinations",
    "lag_sum": "combinations",
    "outliers": "rows",
    "leverage": "rows",
}


class Finding(Notice):
    """One passage of a diagnosis: a `Notice`, with the topic that it comes under.

    Examples:
        >>> d = sr.diagnose("y ~ .", sr.datasets.load("hawkins_bradu_kass"))
        >>> (found,) = [finding for finding in d.findings if finding.code == "outliers"]
        >>> found.topic, found.flagged, len(found.rows), found.remedy
        ('rows', True, 10, {'base': 'mm'})
    """

    @property
    def topic(self) -> str:
        """One of "collinearity", "coefficients", "combinations", "rows" and "errors"."""
        return TOPICS.get(self.code, "errors")

    @property
    def flagged(self) -> bool:
        """Whether it reports a fault."""
        return self.level == "warning"


def verdict(c: Collinearity, told: Sequence[Check], lags: Sequence[str]) -> Notice:
    """The predictors' state, any sum of `lags`, and the checks that call for another model."""
    state = " ".join([_verdict(c), *(found.text for found in _controls(c) if found.flagged)])
    if len(c.names) < len(c.design.names):
        state = f"Given the controls, {state[0].lower()}{state[1:]}"
    briefs = [
        f"{check.brief}: consider {worded(check.remedy)}." if check.remedy else f"{check.brief}."
        for check in told
    ]
    remedy = {name: value for check in told for name, value in check.remedy.items()}
    rows = (row for check in told for row in check.rows)
    return note("verdict", " ".join([state, *lags, *briefs]), rows, **remedy)


def _verdict(c: Collinearity) -> str:
    columns, vif = c.columns, c.columns.vif
    if columns.severity == "wide":
        return (
            f"There are more predictors ({columns.p:,}) than {columns.n:,} rows can determine, "
            "so no single coefficient is known without shrinkage."
        )
    if columns.severity == "exact":
        aliased = columns_by_term(c.design, columns.names_at(np.isinf(vif)), MOST_NAMED)
        return (
            f"{aliased} depend exactly on each other, so the data cannot tell their effects apart."
        )
    if len(vif) <= 1:
        return f"With {'one' if len(vif) else 'no'} predictor that varies there is no collinearity."
    if columns.severity != "strong":
        level = "moderate" if columns.severity == "moderate" else "not a problem"
        worst = columns.names[vif.argmax()]
        whose = f", for {called(c, worst)}" * (worst in c.parts)
        return f"Collinearity is {level}: the largest VIF is {mild(vif.max())}{whose}."
    whole = c.term_vif
    if (harmed := whole[whole >= HIGH_VIF]).empty:
        terms = listing(by_term(c.design, columns.names_at(vif >= HIGH_VIF)), MOST_NAMED)
        return (
            f"Collinearity blurs single coefficients of {terms}, but no term as a whole: the "
            f"largest VIF of a term is {mild(whole.max())}."
        )
    who = f"{len(harmed):,} of" if len(harmed) < len(whole) else "all"
    who = listing(harmed.index) if len(harmed) <= 5 else f"{who} {len(whole):,} predictors"
    crowded = by_chance(columns) >= NOTABLE_CHANCE_VIF and not c.groups
    cause = "Having so few rows" if crowded else "Strong collinearity"
    errors = "errors" if len(harmed) > 1 else "error"
    return (
        f"{cause} makes the standard {errors} of {who} {inflation(harmed)} times as large as with "
        "uncorrelated predictors."
    )


def findings(
    c: Collinearity, checks: Sequence[Check], lags: Mapping[str, list[str]]
) -> Iterator[Finding]:
    """`lags` has a sentence on each sum of lags, with its columns."""
    if constant := c.constant:
        verb, its = ("is", "its effect") if len(constant) == 1 else ("are", "their effects")
        named = columns_by_term(c.design, constant)
        text = f"{named} {verb} constant, so the data say nothing of {its}."
        yield Finding("constant", "warning", text)
    yield from _controls(c)
    if c.columns.severity == "wide":
        yield Finding("wide", "warning", _wide(c.columns))
    elif (c.columns.vif >= HIGH_VIF).any():
        yield from (Finding("collinearity", "warning", text) for text in ties(c))
        yield from (Finding("coefficients", "note", text) for text in harm(c))
        told = [dict.fromkeys(columns, 1) for columns in lags.values()]
        others = [each for each in c.combinations if each.weights not in told]
        yield from (Finding("combinations", "note", text) for text in well_determined(c, others))
    elif c.columns.p > 1:
        yield from (Finding("collinearity", "note", text) for text in _harmless(c))
    yield from (Finding("lag_sum", "note", text) for text in lags)
    for check in checks:
        if check.text:
            level: Level = "warning" if check.flagged else "note"
            remedy = {"model": check.formula} if check.formula else check.remedy
            yield Finding(check.name.replace(" ", "_"), level, check.text, check.rows, remedy)
    if passed := [check.name for check in checks if not check.text]:
        exactly = {"leverage": "extreme leverage", "curvature": "curvature in any one predictor"}
        curves_last = sorted(passed, key=lambda name: name == "curvature")
        names = [exactly.get(name, name) for name in curves_last]
        yield Finding("passed", "note", f"There is no clear sign of {joined(names, 'or')}.")


def _controls(c: Collinearity) -> Iterator[Finding]:
    """What the controls cost the other columns. What they cost each other is of no concern."""
    if c.columns is c.unadjusted:
        return
    left = c.left_by_controls
    if absorbed := list(left.index[left == 0]):
        its = "its effect" if len(absorbed) == 1 else "their effects"
        named = columns_by_term(c.design, absorbed)
        text = f"The controls determine {named}, so the data say nothing of {its}."
        yield Finding("controls", "warning", text)
    if len(left := left[(left > 0) & (left <= 1 / HIGH_VIF)]):
        named = columns_by_term(c.design, left.index, MOST_NAMED)
        errors = "its standard error" if len(left) == 1 else "their standard errors"
        yield Finding(
            "controls",
            "warning",
            f"The controls account for {'at least ' * (len(left) > 1)}{percent(1 - left.max())} of "
            f"the variation of {named}, which by itself makes {errors} "
            f"{inflation(1 / left.to_numpy())} times as large.",
        )


def _wide(columns: VaryingColumns) -> str:
    lam = columns.problem.lam
    most = int(np.searchsorted(lam.cumsum(), 0.9 * lam.sum())) + 1
    return (
        f"With more predictors than rows to determine them, each column is an exact combination of "
        "others, so there are no VIFs and no least-squares coefficients. The columns span "
        f"{counted(int(columns.problem.p), 'direction')}, and 90% of their variation lies in "
        f"{most:,}. The default estimator and ridge can still predict, but they share an effect "
        "out among the columns that move together."
    )


def _harmless(c: Collinearity) -> Iterator[str]:
    columns, terms = c.columns, np.array([c.parts.get(name, name) for name in c.columns.names])
    if len(c.terms) == 1:
        return
    r = np.triu(columns.correlations, 1) * (terms[:, None] != terms)
    pair = list(divmod(int(np.abs(r).argmax()), len(r)))
    if c.term_vif.max() < 1.005:
        yield "The predictors are uncorrelated, so none blurs the coefficient of another."
    else:
        worst = np.sqrt(columns.vif.max())
        lead = "No predictor nearly depends on the others"
        if columns.severity == "moderate":
            lead = f"The predictors overlap, though no VIF reaches {HIGH_VIF}"
        yield (
            f"{lead}. The closest pair is {joined([called(c, columns.names[j]) for j in pair])} "
            f"(correlation {fixed(r[*pair])}). The standard error most affected, that of "
            f"{called(c, columns.names[columns.vif.argmax()])}, is "
            f"{number(worst, 3 if worst < 1.1 else 2)} times as large as with uncorrelated "
            "predictors."
        )
    if columns.intercept and (index := columns.condition["belsley"]) >= HIGH_CONDITION_INDEX:
        spread = columns.factor.spread
        steady = called(c, columns.names[int((spread.centred / spread.raw).argmin())])
        yield (
            f"Belsley's condition number is high ({number(index)}) only because columns such as "
            f"{steady} stay far from zero. That blurs no slope, only an intercept."
        )
