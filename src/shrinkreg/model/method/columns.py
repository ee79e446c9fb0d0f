"""From the user's words for some columns, as in `free=` and `controls=`, to their coefficients."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from shrinkreg.arithmetic import Expression
from shrinkreg.core.coordinates import ROUNDING
from shrinkreg.core.factor import factorise
from shrinkreg.core.layout import INTERCEPT
from shrinkreg.data import Design
from shrinkreg.data.expressions import operation, variables
from shrinkreg.data.formula import Atom, parse
from shrinkreg.data.terms import expand
from shrinkreg.errors import ShrinkregError, SpecificationError, unknown

DEPENDENT = 1e-10  # the share of a column's length that the earlier ones may leave, by rounding


class Columns:
    """The coefficients of a design, or of plain predictors with these names, by name."""

    def __init__(self, model: Design | Sequence[str]) -> None:
        self.design = model if isinstance(model, Design) else None
        self.names = model.names if isinstance(model, Design) else model

    @cached_property
    def positions(self) -> dict[str, list[int]]:
        """Of each column, and of each term."""
        terms = self.design.terms if self.design else {}
        positions = {name: [j] for j, name in enumerate([INTERCEPT, *self.names])}
        return positions | {term: [1 + j for j in columns] for term, columns in terms.items()}

    def find(self, option: str, words: Iterable[str]) -> list[int]:
        """In order, each once. `option` is what a refusal calls the words."""
        return sorted({j for word in words for j in self._one(option, word)})

    def _one(self, option: str, word: str) -> list[int]:
        if word in self.positions:
            return self.positions[word]
        folded = [name for name in self.positions if name.casefold() == word.strip().casefold()]
        if len(folded) == 1:
            return self.positions[folded[0]]
        with suppress(ShrinkregError):
            if found := self._as_formula(word):
                return found
        factors = self.design.recipe.factors if self.design else {}
        terms = self.design.terms if self.design else {}
        alone = [name for name in factors if name != word.strip()]  # not one that is only crossed
        choices = dict.fromkeys([*terms, *alone, *self.positions])
        raise SpecificationError(f"In {option}: " + unknown("predictor", word, choices))

    def _as_formula(self, text: str) -> list[int]:
        """Terms spelt another way: state for C(state), b:a for a:b, a * b for three of them."""
        if self.design is None:
            return []
        spans = zip(self.design.recipe.terms, self.design.terms.values(), strict=True)
        known = {_spelling(term): span for term, span in spans}
        is_column = text in self.design.recipe.factors  # whose name may need backticks
        tokens = [Atom(text, text)] if is_column else parse(f"~ {text}").right
        written = expand([t.expression] if isinstance(t, Atom) else t for t in tokens)
        wanted = [_spelling(term) for term in written if term]
        return [1 + j for term in wanted for j in known[term]] if known.keys() >= {*wanted} else []


def _spelling(term: Iterable[Expression]) -> frozenset[Expression]:
    """What is the same in every way of writing a term."""
    atoms = (variables(atom)[0] if operation(atom) == "C" else atom for atom in term)
    return frozenset(atom.casefold() if isinstance(atom, str) else atom for atom in atoms)


def redundant(design: Design, columns: Sequence[int]) -> set[int]:
    """Those of the coefficients whose columns the ones listed before them already span."""
    factor = factorise(design.rows)
    noise = ROUNDING * np.r_[0, factor.spread.raw][columns]
    if 0 not in columns:
        factor = factor.about(np.zeros_like(factor.origin))
    left, found = factor.root[:, columns], set()
    noise += DEPENDENT * np.linalg.norm(left, axis=0)
    for k, j in enumerate(columns):
        if (length := np.linalg.norm(left[:, k])) <= noise[k]:
            found.add(j)
        else:
            unit = left[:, k] / length
            left[:, k:] -= np.outer(unit, unit @ left[:, k:])
    return found
