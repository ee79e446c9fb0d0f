"""The columns that terms expand into, once the levels of the factors are known."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, product
from typing import NamedTuple, Self

import numpy as np

from shrinkreg.arithmetic import Expression
from shrinkreg.core.arrays import Array
from shrinkreg.data import limits
from shrinkreg.data.expressions import (
    CURVES,
    Fitted,
    Lag,
    all_variables,
    degree,
    lags_in,
    operation,
    source_columns,
    variables,
)
from shrinkreg.data.terms import Term

Levels = Mapping[Expression, tuple[str, ...]]  # the baseline first
# Atoms to multiply, each with the first level that gets a column: 1 leaves out the baseline.
Product = tuple[tuple[Expression, int], ...]


class ModelColumns(NamedTuple):
    products: tuple[Product, ...]
    names: tuple[str, ...]
    terms: dict[str, tuple[int, ...]]  # the columns that each term owns


@dataclass(frozen=True)
class Coding:
    """A model's terms and offsets, with all that is needed to compute them."""

    terms: tuple[Term, ...]
    intercept: bool = True
    labels: Mapping[Expression, str] = field(default_factory=dict)  # transforms as written
    levels: Levels = field(default_factory=dict)
    fitted: Fitted = field(default_factory=dict)
    offsets: tuple[Expression, ...] = ()
    needs_offset: bool = False  # the fit was given a vector, so new rows must be given one too
    dates: tuple[str, ...] = ()  # the columns that are counted in days
    zero_terms: tuple[Term, ...] = ()  # those after a '|', which predict a count's extra zeros

    @cached_property
    def atoms(self) -> tuple[Expression, ...]:
        """The distinct columns and transforms that the terms multiply."""
        return tuple({atom: None for term in (*self.terms, *self.zero_terms) for atom in term})

    @cached_property
    def zeros(self) -> "Coding":
        """That of the `zero_terms` alone."""
        return Coding((), True, self.labels, self.levels, self.fitted).with_terms(
            self.zero_terms, ()
        )

    def with_terms(self, terms: tuple[Term, ...], zero_terms: tuple[Term, ...]) -> Self:
        """With fewer terms, and only the levels that those need."""
        atoms = {atom for term in (*terms, *zero_terms) for atom in term}
        levels = {atom: found for atom, found in self.levels.items() if atom in atoms}
        return replace(self, terms=terms, zero_terms=zero_terms, levels=levels)

    @cached_property
    def plain(self) -> bool:
        """Whether each term is a numeric column as it stands."""
        single = all(len(t) == 1 and isinstance(t[0], str) for t in self.terms)
        return single and not (self.levels or self.zero_terms)

    @cached_property
    def predictors(self) -> tuple[str, ...]:
        """The variables of the terms, in which each lag of a column stands apart."""
        return all_variables(self.atoms)

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """Those, and then the offset's."""
        return all_variables((*self.predictors, *self.offsets))

    @cached_property
    def lags(self) -> tuple[Lag, ...]:
        return lags_in((*self.atoms, *self.offsets))

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The source columns of the terms, then those of the offset."""
        return source_columns((*self.atoms, *self.offsets))

    @property
    def factors(self) -> dict[str, tuple[str, ...]]:
        """The levels of each variable that enters as a factor, the baseline first."""
        return {variables(atom)[0]: levels for atom, levels in self.levels.items()}

    def label(self, atom: Expression) -> str:
        return self.labels.get(atom) or str(atom)

    def _column_names(self, atom: Expression, first_level: int) -> list[str]:
        if atom in self.levels:
            return [f"{variables(atom)[0]}[{level}]" for level in self.levels[atom][first_level:]]
        if operation(atom) in CURVES:
            return [f"{self.label(atom)}[{k + 1}]" for k in range(degree(atom))]
        return [self.label(atom)]

    def columns_by_level(self, factor: Expression) -> Array:
        """(levels, m): each level's columns, in every term that has the factor; -1 for none."""
        found, start = [np.zeros((len(self.levels[factor]), 0), int)], 0
        for piece in self.layout.products:
            shape = [len(self._column_names(*part)) for part in piece]
            block = np.arange(start, start := start + math.prod(shape)).reshape(shape)
            for axis, (atom, first) in enumerate(piece):
                if atom == factor:
                    own = np.moveaxis(block, axis, 0).reshape(shape[axis], -1)
                    found.append(np.pad(own, [(first, 0), (0, 0)], constant_values=-1))
        return np.hstack(found)

    @cached_property
    def layout(self) -> ModelColumns:
        levels = self.levels
        spanned = {frozenset[Expression]()} if self.intercept else set()
        products: list[Product] = []
        names: list[str] = []
        spans: list[tuple[int, ...]] = []  # each term's columns
        titles, plain = [], set()
        for term in self.terms:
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
                parts = [self._column_names(*part) for part in piece]
                limits.check_width(len(names) + math.prod(map(len, parts)))
                products.append(piece)
                names.extend(map(":".join, product(*parts)))
            titles.append(":".join(map(self.label, term)))
            spans.append(tuple(range(start, len(names))))
        limits.check_width(len(names))
        names = _distinct(names, plain)
        titles = [  # a plain term is called what its column is, backticks included
            names[span[0]] if span and span[0] in plain else title
            for title, span in zip(titles, spans, strict=True)
        ]
        owned = zip(_distinct(titles, set()), spans, strict=True)
        terms = {title: span for title, span in owned if span}
        return ModelColumns(tuple(products), tuple(names), terms)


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
