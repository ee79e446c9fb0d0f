"""Strong collinearity in words: what is tied to what, and which slopes that harms.

The sentences name terms. A factor's levels depend on its baseline, and nobody can drop just one.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from shrinkreg.analysis.diagnosis.dependencies import (
    TIED_R2,
    Collinearity,
    Combination,
    Dependency,
    Group,
)
from shrinkreg.analysis.diagnosis.measures import VaryingColumns
from shrinkreg.core.rows import Rows
from shrinkreg.data.expressions import variables
from shrinkreg.errors import counted, listing
from shrinkreg.explain.collinearity import HIGH_VIF, MODERATE_VIF
from shrinkreg.explain.terms import by_term, columns_by_term, is_factor
from shrinkreg.explain.wording import columns_named, joined, linear, number, percent, span
from shrinkreg.inference.normal import critical
from shrinkreg.model.contrasts import empty_cells

MOST_GROUPS = 6
MOST_SHOWN = 4  # equations or combinations in one sentence
MOST_WEIGHTS = 4  # in a combination that is written out
MOST_NAMED = 6
LONGEST_EQUATION = 100  # characters; a longer one is told by the terms in it
MANY_LEVELS = 10  # a factor with so many is often there only as fixed effects
NOTABLE_CHANCE_VIF = 3  # the VIF from chance alone that is worth a mention


def ties(c: Collinearity) -> Iterator[str]:
    """A paragraph for each group of terms, and one for the terms that are tied only within."""
    distinct: dict[frozenset[str], tuple[Group, list[Dependency]]] = {}
    for group in c.groups:  # each level of a factor may make a group, of the same terms
        if found := _between_terms(c, group):
            members = c.columns.names_at(group.members)
            distinct.setdefault(frozenset(_terms(c, members)), (group, found))
    told = list(distinct.values())
    for group, found in told[:MOST_GROUPS]:
        yield _group(c, group, found)
    if rest := told[MOST_GROUPS:]:
        terms = _terms(c, (name for _, found in rest for each in found for name in each.columns))
        yield f"Looser dependencies tie {listing(terms)}, in {counted(len(rest), 'more group')}."
    yield from _codings(c)
    if (chance := by_chance(c.columns)) >= NOTABLE_CHANCE_VIF:
        yield (
            f"With {c.columns.p:,} predictors on only {c.columns.n:,} rows, even unrelated columns "
            f"would have VIFs near {number(chance, 2)}. More rows, or fewer predictors, would help."
        )
    elif not c.groups:
        harmed = columns_by_term(c.design, c.columns.names_at(c.columns.vif >= HIGH_VIF))
        yield f"{harmed} can be predicted well from many other columns taken together."


def _terms(c: Collinearity, columns: Iterable[str]) -> list[str]:
    return list(by_term(c.design, columns))


def _between_terms(c: Collinearity, group: Group) -> list[Dependency]:
    return [found for found in group.dependencies if c.sources(found)]


def _group(c: Collinearity, group: Group, found: list[Dependency]) -> str:
    members = c.columns.names_at(group.members)
    if c.parts.keys().isdisjoint(members):
        return _of_columns(c, group) + _shared_variables(c, _terms(c, members))
    distinct: dict[frozenset[str], Dependency] = {}
    for each in found:
        distinct.setdefault(frozenset([*_terms(c, [each.column]), *c.sources(each)]), each)
    terms = [term for term in c.terms if any(term in tied for tied in distinct)]
    text = f"{listing(terms)} overlap{_tightest(c, [*distinct.values()], len(distinct))}"
    return text + _shared_variables(c, terms) + _fixed_effects(c, found)


def _of_columns(c: Collinearity, group: Group) -> str:
    """For a group in which each column is a term."""
    members, found = c.columns.names_at(group.members), group.dependencies
    if len(group.redundant) == 1:
        (only,) = found
        if only.exact and len(only.columns) == 2:
            (source,) = only.slopes
            return f"'{only.column}' repeats '{source}': {only.equation}."
        how = "depend exactly on each other" if only.exact else "nearly depend on each other"
        if only.exact and only.intercept and max(only.slopes.values()) < 0:
            how = "add up to a constant, which the intercept already is"
        return f"{columns_named(members)} {how}: {_equation(c, only)}."
    exact = [each.exact for each in found]
    near = "" if all(exact) else "exact or near " if exact[0] else "near "
    text = (
        f"{columns_named(members)} are tied by {len(group.redundant):,} {near}dependencies, so "
        "they carry little more information than "
        f"{counted(len(members) - len(group.redundant), 'column')}"
    )
    if group.common >= TIED_R2:
        text += f"; one common factor carries {percent(group.common)} of their variation"
        if len(group.redundant) > MANY_LEVELS:  # as in a spectrum, where any would do as well
            return f"{text}."
    return text + _tightest(c, found, len(group.redundant))


def _tightest(c: Collinearity, found: list[Dependency], count: int) -> str:
    """Ends a sentence with all of `count` dependencies, or else with the first two."""
    shown = found[: MOST_SHOWN if len(found) <= MOST_SHOWN else 2]
    lead = ":" if len(shown) == count else ". Most tightly,"
    return f"{lead} {'; '.join(_equation(c, each) for each in shown)}."


def _equation(c: Collinearity, found: Dependency) -> str:
    """Written out if a reader could use it; otherwise, what follows from what."""
    r2 = "" if found.exact else f" (R² {percent(found.r2)})"
    if len(found.equation) <= LONGEST_EQUATION and c.parts.keys().isdisjoint(found.columns):
        return found.equation + r2
    sources = listing(c.sources(found), 4)
    if found.column in c.parts:
        return f"{called(c, found.column)} is {'exactly ' * found.exact}tied to {sources}{r2}"
    how = "follows exactly" if found.exact else "nearly follows"
    return f"{called(c, found.column)} {how} from {sources}{r2}"


def _shared_variables(c: Collinearity, terms: Sequence[str]) -> str:
    """Where the formula made the dependency, and not the data."""
    recipe = c.design.recipe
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


def _fixed_effects(c: Collinearity, found: list[Dependency]) -> str:
    """Where the tightest tie is that of a measured column to a factor with many levels."""
    term = c.sources(found[0])[0]
    if found[0].column in c.parts or len(c.terms[term]) < MANY_LEVELS:
        return ""
    plain = term in map(c.design.recipe.label, c.design.recipe.levels)
    return f" If '{term}' is there only to be adjusted for, name it in controls=." * plain


def _codings(c: Collinearity) -> Iterator[str]:
    within = [each for group in c.groups for each in group.dependencies if not c.sources(each)]
    if aliased := _terms(c, (each.column for each in within if each.exact)):
        yield f"Some columns of {listing(aliased)} follow from the other columns of that term."
    terms = _terms(c, (each.column for each in within if not each.exact))
    factors = [term for term in terms if is_factor(c.design, term)]
    if factors:
        yield (
            f"The levels of {listing(factors, MOST_NAMED)} are compared with a rarer one, which "
            "inflates their standard errors. That comes from the coding, and does not harm the "
            "term as a whole: a commoner baseline level would avoid it."
        )
    if curves := [term for term in terms if term not in factors]:
        remedy = (
            ""
            if all(term.startswith(("ns(", "bs(")) for term in curves)
            else "; poly() would avoid it"
        )
        yield (
            f"The columns of {listing(curves, MOST_NAMED)} overlap each other. That comes from the "
            f"coding, and does not harm the term as a whole{remedy}."
        )


def harm(c: Collinearity) -> Iterator[str]:
    vif = c.term_vif
    if aliased := c.columns.names_at(np.isinf(c.columns.vif)):
        yield (
            f"The coefficients of {columns_by_term(c.design, aliased)} are not determined. "
            f"{_way_out(c, aliased)}, or let shrinkage share the effect out."
        )
    high = vif[np.isfinite(vif) & (vif >= HIGH_VIF)].sort_values(ascending=False, kind="stable")
    if len(high):
        shown = high if len(high) <= MOST_NAMED else high[:2]
        each = [f"{number(np.sqrt(size), 2)}-fold for '{term}'" for term, size in shown.items()]
        if len(rest := high[len(shown) :]):
            each.append(f"{inflation(rest)}-fold for {len(rest):,} more")
        yield f"Collinearity inflates the standard error {joined(each)}."
        yield from _signs(c, [c.terms[t][0] for t in high.index if len(c.terms[t]) == 1])
    if 0 < len(safe := vif[vif < HIGH_VIF]) < len(vif):
        size = f"VIF{'s up to' if len(safe) > 1 else ''} {mild(safe.max())}"
        names = listing(safe.index) if len(safe) <= MOST_NAMED else f"the other {len(safe):,} terms"
        if safe.max() < MODERATE_VIF:
            yield f"It leaves {names} alone ({size})."
        else:
            yield f"It does less harm to {names} ({size})."
    if len(high) and c.design.response is not None:
        yield "Predictions are not harmed, so long as new rows keep to the same pattern."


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
    if extra > 1 and len(terms) > 2:  # no single one of them would do
        return "Remove one term from each exact tie, merge some levels"
    return f"Remove {listing(terms, last='or')}, merge some levels"


def _signs(c: Collinearity, positions: list[int]) -> Iterator[str]:
    columns, problem, high = c.columns, c.columns.problem, np.array(positions)
    if not (positions and c.sigma > 0):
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
    if len(high) <= MOST_NAMED:
        though = f", though they do for {listing(sure)}" if sure else ""
        yield f"{text} {listing(unsure, last='or')}{though}."
    elif sure:
        named = listing(unsure, MOST_NAMED)
        yield f"{text} {len(unsure):,} of those {len(high):,} slopes ({named})."
    else:
        yield f"{text} any of those {len(high):,} slopes."
    alone = columns.with_response[high]
    evident = np.abs(alone) * np.sqrt(columns.df) > t
    if flipped := columns.names_at(high[~clear & evident & (slopes * alone < 0)]):
        one = len(flipped) == 1
        slope, has, its = ("slope", "has", "its") if one else ("slopes", "have", "their")
        yield (
            f"The unshrunk {slope} of {listing(flipped, MOST_NAMED)} {has} the opposite sign to "
            f"{its} plain correlation with '{c.design.response}', which may be just this noise."
        )


def well_determined(c: Collinearity, found: list[Combination]) -> Iterator[str]:
    """Those that can be told in a line. `Diagnosis.combinations` has them all."""

    def value(each: Combination, lead: str = " =") -> str:
        if not (error := c.se(each)) > 0:
            return ""
        digits = int(np.clip(2 + np.log10(max(abs(each.estimate) / error, 1)), 2, 8))
        kind = "textbook s.e." if c.unshrunk.covariance is None else "s.e."
        return f"{lead} {number(each.estimate, digits)} ({kind} {number(error, 2)})"

    found = [each for each in found if c.parts.keys().isdisjoint(each.weights)]
    if len(found) != 1:
        if short := [each for each in found if len(each.weights) <= MOST_WEIGHTS][:MOST_SHOWN]:
            shown = "; ".join(linear(each.weights) + value(each) for each in short)
            more = f"; and {len(found) - len(short):,} more" if len(found) > len(short) else ""
            yield f"The data do determine these combinations of the slopes: {shown}{more}."
        return
    (only,) = found
    if set(only.weights.values()) == {1}:
        yield (
            f"The data do determine the sum of the slopes of {columns_named(list(only.weights))}"
            f"{value(only, ', at')}: the effect of raising them together, by 1 each."
        )
        return
    steps = [f"'{name}' by {weight:g}" for name, weight in only.weights.items()]
    if len(steps) > MOST_NAMED:
        steps[1:] = [f"the other {len(steps) - 1:,} in step"]
    yield (
        "The data do determine the joint effect of moving the columns as they usually move: "
        f"{joined(steps)}{value(only, '. That effect is')}."
    )


def called(c: Collinearity, column: str) -> str:
    """By its term: "'age'", or "a level of 'region'"."""
    (term,) = _terms(c, [column])
    if column not in c.parts:
        return f"'{term}'"
    return f"a {'level' if is_factor(c.design, term) else 'column'} of '{term}'"


def by_chance(columns: VaryingColumns) -> float:
    """About the VIF that independent columns would have."""
    return columns.df / max(columns.df - float(columns.problem.p) + 1, 1)


def mild(vif: float) -> str:
    """Never rounded up to the level that it does not reach."""
    return number(min(vif, HIGH_VIF - 0.1), 2)


def inflation(vif: ArrayLike) -> str:
    """The range of the factors by which these VIFs multiply standard errors."""
    return span(np.sqrt(np.min(vif)), np.sqrt(np.max(vif)))
