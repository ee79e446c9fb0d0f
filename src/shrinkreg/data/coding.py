"""The columns that terms expand into, once the levels of the factors are known."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations, product
from typing import NamedTuple

from shrinkreg.data import limits
from shrinkreg.data.expressions import Expression, degree, operation, variables
from shrinkreg.data.terms import Term

Levels = Mapping[Expression, tuple[str, ...]]  # the baseline first
# Atoms to multiply, each with the first level that gets a column: 1 leaves out the baseline.
Product = tuple[tuple[Expression, int], ...]


class Layout(NamedTuple):
    products: tuple[Product, ...]
    names: tuple[str, ...]
    terms: dict[str, tuple[int, ...]]


def lay_out(
    terms: Sequence[Term], intercept: bool, levels: Levels, labels: Mapping[Expression, str]
) -> Layout:
    def label(atom: Expression) -> str:
        return labels.get(atom) or str(atom)

    def suffixes(atom: Expression, first: int) -> list[str]:
        if atom in levels:
            return [f"{variables(atom)[0]}[{level}]" for level in levels[atom][first:]]
        if operation(atom) in ("poly", "powers"):
            return [f"{label(atom)}[{k + 1}]" for k in range(degree(atom))]
        return [label(atom)]

    spanned = {frozenset[Expression]()} if intercept else set()
    products: list[Product] = []
    names: list[str] = []
    spans: list[tuple[int, ...]] = []
    titles, plain = [], set()
    for term in terms:
        start = len(names)
        if len(term) == 1 and isinstance(term[0], str) and term[0] not in levels:
            # A plain column is one column: wide tables cannot afford the general case below.
            if levels:
                spanned.add(frozenset(term))
            products.append(((term[0], 0),))
            names.append(term[0])
            plain.add(start)
            titles.append(term[0])
            spans.append((start,))
            continue
        for piece in _new_products(term, levels, spanned):
            parts = [suffixes(*part) for part in piece]
            limits.check_width(len(names) + math.prod(map(len, parts)))
            products.append(piece)
            names.extend(map(":".join, product(*parts)))
        titles.append(":".join(map(label, term)))
        spans.append(tuple(range(start, len(names))))
    limits.check_width(len(names))
    names = _distinct(names, plain)
    titles = [names[s[0]] if s and s[0] in plain else t for t, s in zip(titles, spans, strict=True)]
    owned = zip(_distinct(titles, set()), spans, strict=True)
    return Layout(tuple(products), tuple(names), {title: span for title, span in owned if span})


def _new_products(term: Term, levels: Levels, spanned: set[frozenset[Expression]]) -> list[Product]:
    """Code a term so that it adds exactly what the earlier terms do not span.

    A factor's indicators span the constant and its contrasts. So a term is a sum of products of
    contrasts, one for each subset of its factors, and two that differ by one factor merge into a
    product with all of that factor's indicators.
    """
    factors = [atom for atom in term if len(levels.get(atom, ())) > 1]
    others = {atom: 0 for atom in term if atom not in factors}
    pieces: list[dict[Expression, int]] = []
    for size in range(len(factors) + 1):
        for subset in combinations(factors, size):
            piece = others | dict.fromkeys(subset, 1)
            if frozenset(piece) in spanned:
                continue
            spanned.add(frozenset(piece))
            for atom in subset:
                rest = {other: first for other, first in piece.items() if other != atom}
                if rest in pieces:
                    pieces.remove(rest)
                    piece[atom] = 0
            pieces.append(piece)
    return [tuple((atom, piece[atom]) for atom in term if atom in piece) for piece in pieces]


def _distinct(names: list[str], plain: set[int]) -> list[str]:
    """A column of the data called 'a:b' or 'Intercept' is shown in backticks if it would clash."""
    counts = Counter([*names, "Intercept"])
    if len(counts) > len(names):
        return names
    result = {"Intercept": None}
    for j, name in enumerate(names):
        name = f"`{name}`" if j in plain and counts[name] > 1 else name
        while name in result:
            name += "'"
        result[name] = None
    return list(result)[1:]
