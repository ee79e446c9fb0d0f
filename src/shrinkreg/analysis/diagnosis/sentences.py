"""The diagnosis in plain words."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from shrinkreg.analysis.diagnosis.advice import Check, worded
from shrinkreg.analysis.diagnosis.dependencies import (
    TIED_R2,
    Collinearity,
    Combination,
    Dependency,
    Group,
)
from shrinkreg.analysis.diagnosis.measures import VaryingColumns
from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows
from shrinkreg.data.expressions import variables
from shrinkreg.errors import counted, listing
from shrinkreg.explain.collinearity import HIGH_VIF, MODERATE_VIF
from shrinkreg.explain.wording import (
    columns_named,
    fixed,
    joined,
    linear,
    number,
    percent,
    span,
)
from shrinkreg.inference.normal import critical
from shrinkreg.model.contrasts import empty_cells
from shrinkreg.notice import Level, Notice, note

MOST_SHOWN = 4  # equations or combinations in one sentence
MOST_TERMS = 8
MOST_NAMED = 6
NOTABLE_CHANCE_VIF = 3  # the VIF from chance alone that is worth a mention
HIGH_CONDITION_INDEX = 30  # Belsley's
MOST_GROUPS = 6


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
        aliased = columns.names_at(np.isinf(vif))
        return (
            f"{columns_named(aliased)} depend exactly on each other, so the data cannot "
            "tell their effects apart."
        )
    if columns.severity == "strong":
        harmed = columns.names_at(vif >= HIGH_VIF)
        who = f"{len(harmed):,} of" if len(harmed) < len(vif) else "all"
        who = listing(harmed) if len(harmed) <= 5 else f"{who} {len(vif):,} predictors"
        crowded = _by_chance(columns) >= NOTABLE_CHANCE_VIF and not c.groups
        cause = "Having so few rows" if crowded else "Strong collinearity"
        errors = "errors" if len(harmed) > 1 else "error"
        return (
            f"{cause} makes the standard {errors} of {who} "
            f"{_inflation(vif[vif >= HIGH_VIF])} times as large as with uncorrelated predictors."
        )
    if len(vif) <= 1:
        return f"With {'one' if len(vif) else 'no'} predictor that varies there is no collinearity."
    level = "moderate" if columns.severity == "moderate" else "not a problem"
    return f"Collinearity is {level}: the largest VIF is {_mild(vif.max())}."


def findings(
    c: Collinearity, checks: Sequence[Check], lags: Mapping[str, list[str]]
) -> Iterator[Finding]:
    """`lags` has a sentence on each sum of lags, with its columns."""
    if constant := c.constant:
        verb, its = ("is", "its effect") if len(constant) == 1 else ("are", "their effects")
        text = f"{listing(constant)} {verb} constant, so the data say nothing of {its}."
        yield Finding("constant", "warning", text)
    yield from _controls(c)
    if c.columns.severity == "wide":
        yield Finding("wide", "warning", _wide(c.columns))
    elif (c.columns.vif >= HIGH_VIF).any():
        yield from (Finding("collinearity", "warning", text) for text in _collinearity(c))
        yield from (Finding("coefficients", "note", text) for text in _harm(c))
        told = [dict.fromkeys(columns, 1) for columns in lags.values()]
        if others := [each for each in c.combinations if each.weights not in told]:
            yield Finding("combinations", "note", _combinations(c, others))
    elif c.columns.p > 1:
        yield from (Finding("collinearity", "note", text) for text in _harmless(c.columns))
    yield from (Finding("lag_sum", "note", text) for text in lags)
    for check in checks:
        if check.text:
            level: Level = "warning" if check.flagged else "note"
            remedy = {"model": check.formula} if check.formula else check.remedy
            yield Finding(check.name.replace(" ", "_"), level, check.text, check.rows, remedy)
    if passed := [check.name for check in checks if not check.text]:
        names = ["extreme leverage" if name == "leverage" else name for name in passed]
        yield Finding("passed", "note", f"There is no clear sign of {joined(names, 'or')}.")


def _controls(c: Collinearity) -> Iterator[Finding]:
    """What the controls cost the other columns. What they cost each other is of no concern."""
    if c.columns is c.unadjusted:
        return
    left = c.left_by_controls
    if absorbed := list(left.index[left == 0]):
        its = "its effect" if len(absorbed) == 1 else "their effects"
        text = f"The controls determine {listing(absorbed)}, so the data say nothing of {its}."
        yield Finding("controls", "warning", text)
    if len(left := left[(left > 0) & (left <= 1 / HIGH_VIF)]):
        errors = "its standard error" if len(left) == 1 else "their standard errors"
        yield Finding(
            "controls",
            "warning",
            f"The controls account for {'at least ' * (len(left) > 1)}{percent(1 - left.max())} of "
            f"the variation of {listing(left.index, MOST_NAMED)}, which by itself makes {errors} "
            f"{_inflation(1 / left.to_numpy())} times as large.",
        )


def _by_chance(columns: VaryingColumns) -> float:
    """About the VIF that independent columns would have."""
    return columns.df / max(columns.df - float(columns.problem.p) + 1, 1)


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


def _harmless(columns: VaryingColumns) -> Iterator[str]:
    r = np.triu(columns.correlations, 1)
    i, j = divmod(int(np.abs(r).argmax()), len(r))
    if columns.vif.max() < 1.005:
        yield "The predictors are uncorrelated, so none blurs the coefficient of another."
    else:
        worst = np.sqrt(columns.vif.max())
        lead = "No predictor nearly depends on the others"
        if columns.severity == "moderate":
            lead = f"The predictors overlap, though no VIF reaches {HIGH_VIF}"
        yield (
            f"{lead}. The closest pair is {listing(columns.names_at([i, j]))} (correlation "
            f"{fixed(r[i, j])}). The standard error most affected, that of "
            f"'{columns.names[columns.vif.argmax()]}', is {number(worst, 3 if worst < 1.1 else 2)} "
            "times as large as with uncorrelated predictors."
        )
    if columns.intercept and (index := columns.condition["belsley"]) >= HIGH_CONDITION_INDEX:
        spread = columns.factor.spread
        steady = columns.names[int((spread.centred / spread.raw).argmin())]
        yield (
            f"Belsley's condition number is high ({number(index)}) only because columns such as "
            f"'{steady}' stay far from zero. That blurs no slope, only an intercept."
        )


def _collinearity(c: Collinearity) -> Iterator[str]:
    for group in c.groups[:MOST_GROUPS]:
        yield _group(c, group) + _cause(c, group)
    if rest := c.groups[MOST_GROUPS:]:
        members = [name for group in rest for name in c.columns.names_at(group.members)]
        yield f"Looser dependencies tie {listing(members)}, in {counted(len(rest), 'more group')}."
    if (chance := _by_chance(c.columns)) >= NOTABLE_CHANCE_VIF:
        yield (
            f"With {c.columns.p:,} predictors on only {c.columns.n:,} rows, even unrelated columns "
            f"would have VIFs near {number(chance, 2)}. More rows, or fewer predictors, would help."
        )
    elif not c.groups:
        harmed = c.columns.names_at(c.columns.vif >= HIGH_VIF)
        yield f"{listing(harmed)} can be predicted well from many other columns taken together."


def _group(c: Collinearity, group: Group) -> str:
    members, found = c.columns.names_at(group.members), group.dependencies
    if len(group.redundant) == 1:
        (only,) = found
        if only.exact and len(only.columns) == 2:
            (source,) = only.slopes
            return f"'{only.column}' repeats '{source}': {only.equation}."
        how = "depend exactly on each other" if only.exact else "nearly depend on each other"
        if only.exact and only.intercept and max(only.slopes.values()) < 0:
            how = "add up to a constant, which the intercept already is"
        return f"{columns_named(members)} {how}: {_equation(only)}."
    exact = [each.exact for each in found]
    near = "" if all(exact) else "exact or near " if exact[0] else "near "
    text = (
        f"{columns_named(members)} are tied by {len(group.redundant):,} {near}dependencies, so "
        "they carry little more information than "
        f"{counted(len(members) - len(group.redundant), 'column')}"
    )
    if group.common >= TIED_R2:
        text += f"; one common factor carries {percent(group.common)} of their variation"
    shown = found[: MOST_SHOWN if len(found) <= MOST_SHOWN else 2]
    if len(shown) == 1:
        lead = "The tightest is"
    else:
        lead = "They are" if len(shown) == len(group.redundant) else "The tightest are"
    return f"{text}. {lead} {'; '.join(map(_equation, shown))}."


def _equation(found: Dependency) -> str:
    text = found.written(MOST_TERMS)
    return text if found.exact else f"{text} (R² {percent(found.r2)})"


def _cause(c: Collinearity, group: Group) -> str:
    """Where the formula made the dependency, and not the data."""
    owned = set(c.columns.names_at(group.members))
    recipe, names = c.design.recipe, c.design.names
    terms = [title for title, js in c.design.terms.items() if any(names[j] in owned for j in js)]
    if len(terms) == 1 and np.isfinite(c.columns.vif[group.members]).all():
        hint = "a commoner baseline level" if recipe.levels else "poly()"
        spline = terms[0].startswith(("ns(", "bs("))
        remedy = "" if spline else f"; {hint} would avoid it"
        return (
            f" That comes from how '{terms[0]}' is coded, and does not harm the term as a whole "
            f"(its adjusted GVIF is {number(c.gvif.adjusted[terms[0]], 2)}){remedy}."
        )
    if len(recipe.terms) != len(c.design.terms):
        return ""
    sources = [
        {name for atom in term for name in variables(atom)}
        for term, title in zip(recipe.terms, c.design.terms, strict=True)
        if title in terms
    ]
    shared = [v for v in recipe.predictors if sum(v in source for source in sources) > 1]
    if shared := [name for name in shared if name not in recipe.factors]:
        return (
            f" Several of these are built from {listing(shared)}: centring before taking powers "
            "or products usually removes much of that, and changes no prediction."
        )
    return ""


def _mild(vif: float) -> str:
    """Never rounded up to the level that it does not reach."""
    return number(min(vif, HIGH_VIF - 0.1), 2)


def _inflation(vif: Array) -> str:
    return span(np.sqrt(vif.min()), np.sqrt(vif.max()))


def _way_out(c: Collinearity, aliased: Sequence[str]) -> str:
    """In terms of the formula, which cannot leave out one level of a factor."""
    design, extra = c.design, len(c.columns.vif) - c.columns.problem.p
    terms = {title: {design.names[j] for j in js} for title, js in design.terms.items()}
    terms = {title: own for title, own in terms.items() if not own.isdisjoint(aliased)}
    spare = {each.column for group in c.groups for each in group.dependencies if each.exact}
    whole = [title for title, own in terms.items() if own <= spare]
    if sum(len(terms[title]) for title in whole) == len(spare) == extra:
        return f"Remove {listing(whole)}"
    if all(len(own) == 1 for own in terms.values()):
        return f"Remove {extra:,} of them"
    if isinstance(design.rows, Rows) and (cell := next(empty_cells(design), None)):
        levels = " with ".join(f"{name} = '{level}'" for name, level in cell.items())
        return f"No row has {levels}. Merge some levels, remove the interaction"
    return f"Remove {listing(terms, last='or')}, merge some levels"


def _harm(c: Collinearity) -> Iterator[str]:
    vif = c.columns.vif
    if aliased := c.columns.names_at(np.isinf(vif)):
        yield (
            f"The coefficients of {columns_named(aliased)} are not determined. "
            f"{_way_out(c, aliased)}, or let shrinkage share the effect out."
        )
    high = np.flatnonzero(np.isfinite(vif) & (vif >= HIGH_VIF))
    high = high[np.argsort(-vif[high], kind="stable")]
    if high.size:
        shown = high if len(high) <= MOST_NAMED else high[:2]
        each = [f"{number(np.sqrt(vif[j]), 2)}-fold for '{c.columns.names[j]}'" for j in shown]
        if (rest := high[len(shown) :]).size:
            each.append(f"{_inflation(vif[rest])}-fold for {len(rest):,} more")
        yield f"That inflates the standard error {joined(each)}."
        yield from _signs(c, high)
    if safe := c.columns.names_at(vif < HIGH_VIF):
        worst = vif[vif < HIGH_VIF].max()
        size = f"VIF{'s up to' if len(safe) > 1 else ''} {_mild(worst)}"
        if worst < MODERATE_VIF:
            yield f"It leaves {listing(safe)} alone ({size})."
        else:
            yield f"It does less harm to {listing(safe)} ({size})."
    if high.size and c.design.response is not None:
        yield "Predictions are not harmed, so long as new rows keep to the same pattern."


def _signs(c: Collinearity, high: Array) -> Iterator[str]:
    columns, problem = c.columns, c.columns.problem
    if not c.sigma > 0:
        return
    p_values = c.unshrunk.p_values[columns.names_at(high)].to_numpy()
    if np.isnan(p_values).any():
        return
    slopes, clear = columns.estimates(np.eye(columns.p)[high])[0], p_values < 0.05
    t = critical(0.95, np.inf if problem.known_dispersion else problem.nu)
    unsure, sure = columns.names_at(high[~clear]), columns.names_at(high[clear])
    if not unsure:
        those = "each of those slopes" if len(sure) > 1 else "that slope"
        yield f"Even so, the data are strong enough to settle the sign of {those}."
        return
    text = "Without shrinkage the data cannot settle even the sign of"
    if len(high) > MOST_NAMED:
        named = listing(unsure, MOST_NAMED)
        yield f"{text} {len(unsure):,} of those {len(high):,} slopes ({named})."
    else:
        though = f", though they do for {listing(sure)}" if sure else ""
        yield f"{text} {listing(unsure, last='or')}{though}."
    alone = columns.with_response[high]
    evident = np.abs(alone) * np.sqrt(columns.df) > t
    if flipped := columns.names_at(high[~clear & evident & (slopes * alone < 0)]):
        one = len(flipped) == 1
        slope, has, its = ("slope", "has", "its") if one else ("slopes", "have", "their")
        yield (
            f"The unshrunk {slope} of {listing(flipped, MOST_NAMED)} {has} the opposite sign to "
            f"{its} plain correlation with '{c.design.response}', which may be just this noise."
        )


def _combinations(c: Collinearity, found: list[Combination]) -> str:
    def value(each: Combination, lead: str = " =") -> str:
        if not (error := c.se(each)) > 0:
            return ""
        digits = int(np.clip(2 + np.log10(max(abs(each.estimate) / error, 1)), 2, 8))
        return f"{lead} {number(each.estimate, digits)} (s.e. {number(error, 2)})"

    if len(found) > 1:
        short = [each for each in found if len(each.weights) <= MOST_TERMS][:MOST_SHOWN]
        if not short:
            return (
                f"The data do determine {len(found):,} combinations of those slopes, each too long "
                "to write here; they are in the table of combinations."
            )
        shown = "; ".join(linear(each.weights) + value(each) for each in short)
        more = f"; and {len(found) - len(short):,} more" if len(found) > len(short) else ""
        return f"The data do determine these combinations of the slopes: {shown}{more}."
    (only,) = found
    if set(only.weights.values()) == {1}:
        return (
            f"The data do determine the sum of the slopes of {columns_named(list(only.weights))}"
            f"{value(only, ', at')}: the effect of raising them together, by 1 each."
        )
    steps = [f"'{name}' by {weight:g}" for name, weight in only.weights.items()]
    if len(steps) > MOST_TERMS:
        steps[MOST_TERMS:] = ["the others in step"]
    return (
        "The data do determine the joint effect of moving the columns as they usually move: "
        f"{joined(steps)}{value(only, '. That effect is')}."
    )
