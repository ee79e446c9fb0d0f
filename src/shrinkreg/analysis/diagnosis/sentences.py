"""The diagnosis in plain words."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from shrinkreg.analysis.diagnosis import consequences
from shrinkreg.analysis.diagnosis.checks import use
from shrinkreg.analysis.diagnosis.consequences import MOST_SHOWN, MOST_TERMS, inflation
from shrinkreg.analysis.diagnosis.dependencies import RELATED, Dependency, Group
from shrinkreg.data.expressions import variables
from shrinkreg.errors import counted, listing
from shrinkreg.explain.collinearity import HIGH_VIF
from shrinkreg.explain.wording import columns_named, joined, number, percent

if TYPE_CHECKING:
    from shrinkreg.analysis.diagnosis.result import Diagnosis

CROWDED = 3  # the VIF from chance alone that is worth a mention
HIGH_INDEX = 30  # Belsley's
MOST_GROUPS = 6


class Finding(NamedTuple):
    topic: str  # "collinearity", "coefficients", "combinations", "rows" or "errors"
    text: str
    flagged: bool = False


def headline(d: Diagnosis) -> str:
    advice = [check for check in d.examined if check.brief]
    if not advice:
        return _verdict(d)
    first = next((check for check in advice if check.flagged), advice[0])
    remedy = f": consider {use(first.base)}." if first.base else "."
    return f"{_verdict(d)} {first.brief}{remedy}"


def _verdict(d: Diagnosis) -> str:
    vif, harmed = d.varying.vif, d.harmed
    if d.severity == "wide":
        return (
            f"There are more predictors ({d.varying.p:,}) than {d.n:,} rows can determine, so no "
            "single coefficient is known without shrinkage."
        )
    if d.severity == "exact":
        aliased = d.names_at(np.flatnonzero(np.isinf(vif)))
        return (
            f"{columns_named(aliased)} depend exactly on each other, so the data cannot "
            "tell their effects apart."
        )
    if d.severity == "strong":
        who = f"{len(harmed):,} of" if len(harmed) < len(vif) else "all"
        who = listing(harmed) if len(harmed) <= 5 else f"{who} {len(vif):,} predictors"
        crowded = _by_chance(d) >= CROWDED and not d.groups
        cause = "Having so few rows" if crowded else "Strong collinearity"
        s = "s" * (len(harmed) > 1)
        return (
            f"{cause} makes the standard error{s} of {who} "
            f"{inflation(vif[vif >= HIGH_VIF])} times as large as with uncorrelated predictors."
        )
    if len(vif) <= 1:
        return f"With {'one' if len(vif) else 'no'} predictor that varies there is no collinearity."
    level = "moderate" if d.severity == "moderate" else "not a problem"
    return f"Collinearity is {level}: the largest VIF is {number(vif.max(), 2)}."


def findings(d: Diagnosis) -> Iterator[Finding]:
    if constant := d.constant:
        verb, its = ("is", "its effect") if len(constant) == 1 else ("are", "their effects")
        text = f"{listing(constant)} {verb} constant, so the data say nothing of {its}."
        yield Finding("collinearity", text, True)
    if d.severity == "wide":
        yield Finding("collinearity", _wide(d), True)
    elif d.harmed:
        yield from (Finding("collinearity", text, True) for text in _collinearity(d))
        yield from (Finding("coefficients", text) for text in consequences.harm(d))
        if found := [each for group in d.determined for each in group]:
            yield Finding("combinations", consequences.combinations(d, found))
    elif d.varying.p > 1:
        yield from (Finding("collinearity", text) for text in _mild(d))
    for check in d.examined:
        if check.text:
            topic = "rows" if check.name in ("outliers", "leverage") else "errors"
            yield Finding(topic, check.text, check.flagged)
    if passed := [check.name for check in d.examined if not check.text]:
        names = joined(passed, "or").replace("leverage", "extreme leverage")
        yield Finding("errors", f"There is no clear sign of {names}.")


def _by_chance(d: Diagnosis) -> float:
    """About the VIF that independent columns would have."""
    return d.varying.df / max(d.varying.df - float(d.varying.problem.p) + 1, 1)


def _wide(d: Diagnosis) -> str:
    lam = d.varying.problem.lam
    most = int(np.searchsorted(lam.cumsum(), 0.9 * lam.sum())) + 1
    return (
        f"With more predictors than rows to determine them, each column is an exact combination of "
        "others, so there are no VIFs and no least-squares coefficients. The columns span "
        f"{counted(int(d.varying.problem.p), 'direction')}, and 90% of their variation lies in "
        f"{most:,}. The default estimator and ridge can still predict, but they share an effect "
        "out among the columns that move together."
    )


def _mild(d: Diagnosis) -> Iterator[str]:
    columns = d.varying
    r = np.triu(columns.correlations, 1)
    i, j = divmod(int(np.abs(r).argmax()), len(r))
    if columns.vif.max() < 1.005:
        yield "The predictors are uncorrelated, so none blurs the coefficient of another."
    else:
        worst = np.sqrt(columns.vif.max())
        lead = "No predictor nearly depends on the others"
        if d.severity == "moderate":
            lead = f"The predictors overlap, though no VIF reaches {HIGH_VIF}"
        yield (
            f"{lead}. The closest pair is "
            f"{listing(d.names_at((i, j)))} (correlation {r[i, j]:.2f}). The standard error most "
            f"affected, that of '{d.varying_names[columns.vif.argmax()]}', is "
            f"{number(worst, 2 + (worst < 1.1))} times as large as with uncorrelated predictors."
        )
    if columns.intercept and (index := columns.condition["belsley"]) >= HIGH_INDEX:
        spread = columns.factor.spread
        steady = d.varying_names[int((spread.centred / spread.raw).argmin())]
        yield (
            f"Belsley's condition number is high ({number(index)}) only because columns such as "
            f"'{steady}' stay far from zero. That blurs the intercept, and no slope."
        )


def _collinearity(d: Diagnosis) -> Iterator[str]:
    for group in d.groups[:MOST_GROUPS]:
        yield _group(d, group) + _cause(d, group)
    if rest := d.groups[MOST_GROUPS:]:
        members = [name for group in rest for name in d.names_at(group.members)]
        yield f"Looser dependencies tie {listing(members)}, in {counted(len(rest), 'more group')}."
    if (chance := _by_chance(d)) >= CROWDED:
        yield (
            f"With {d.varying.p:,} predictors on only {d.n:,} rows, even unrelated columns would "
            f"have VIFs near {number(chance, 2)}. More rows, or fewer predictors, would help."
        )
    elif not d.groups:
        yield f"{listing(d.harmed)} can be predicted well from many other columns taken together."


def _group(d: Diagnosis, group: Group) -> str:
    members, found = d.names_at(group.members), group.dependencies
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
    if group.common >= RELATED:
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


def _cause(d: Diagnosis, group: Group) -> str:
    """Where the formula made the dependency, and not the data."""
    owned = set(d.varying.kept[group.members])
    recipe = d.design.recipe
    terms = [title for title, columns in d.design.terms.items() if owned & set(columns)]
    if len(terms) == 1 and np.isfinite(d.varying.vif[group.members]).all():
        hint = "a commoner baseline level" if recipe.levels else "poly()"
        return (
            f" That comes from how '{terms[0]}' is coded, and does not harm the term as a whole "
            f"(its adjusted GVIF is {number(d.gvif.adjusted[terms[0]], 2)}); {hint} would avoid it."
        )
    if len(recipe.terms) != len(d.design.terms):
        return ""
    sources = [
        {name for atom in term for name in variables(atom)}
        for term, title in zip(recipe.terms, d.design.terms, strict=True)
        if title in terms
    ]
    shared = [v for v in recipe.predictors if sum(v in source for source in sources) > 1]
    if shared := [name for name in shared if name not in recipe.factors]:
        return (
            f" Several of these are built from {listing(shared)}: centring before taking powers "
            "or products usually removes much of that, and changes no prediction."
        )
    return ""
