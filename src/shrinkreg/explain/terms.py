"""Columns told by the terms that they belong to, so that a factor is named once."""

from collections import UserString
from collections.abc import Iterable

from shrinkreg.data import Design
from shrinkreg.errors import listing

MOST_LEVELS = 2  # of one term that are named each by itself


def by_term(design: Design, columns: Iterable[str]) -> dict[str, list[str]]:
    """These columns under their terms, in their own order. Any other name stands for itself."""
    titles = {design.names[j]: title for title, own in design.terms.items() for j in own}
    found: dict[str, list[str]] = {}
    for name in columns:
        found.setdefault(titles.get(name, name), []).append(name)
    return found


def whole_terms(design: Design, columns: Iterable[str]) -> list[str]:
    """These columns, with a term's name in place of all of its own."""
    names: list[str] = []
    for term, own in by_term(design, columns).items():
        names += [term] if len(own) == len(design.terms.get(term, ())) else own
    return names


def is_factor(design: Design, term: str) -> bool:
    """Whether its columns are levels, or products with levels."""
    first = design.names[design.terms[term][0]]
    return any(f"{factor}[" in first for factor in design.recipe.factors)


def columns_by_term(design: Design, columns: Iterable[str], most: int = 8) -> str:
    """Such as "'age', 'sex[male]' and 12 levels of 'region'"."""
    phrases: list[object] = []  # of which `listing` quotes only the plain strings
    for term, own in by_term(design, columns).items():
        if len(own) <= MOST_LEVELS:
            phrases += own
        else:
            kind = "levels" if is_factor(design, term) else "columns"
            phrases.append(UserString(f"{len(own):,} {kind} of '{term}'"))
    return listing(phrases, most)
