"""The model with no predictors, which an estimator has to beat to be of any use."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shrinkreg.analysis.constant import constant_from
from shrinkreg.analysis.ranking import Refit
from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows, by_row
from shrinkreg.core.zeros import PREFIX
from shrinkreg.data import Design
from shrinkreg.data.recipe import Recipe
from shrinkreg.data.terms import Term
from shrinkreg.engine import BaseCache, Solution, prepare, shrink
from shrinkreg.errors import LimitError
from shrinkreg.model.fitting import fit_design
from shrinkreg.model.method import Method
from shrinkreg.model.result import Fit


@dataclass(frozen=True)
class Baseline:
    """The unshrunk base with only the intercept, the offset and the controls of a fuller model."""

    fit: Fit  # on a design of its own
    whole: Fit
    rivals: Sequence[Refit]
    constant: Array | None  # the slopes that stand in for an intercept which only the baseline has

    @staticmethod
    def of(whole: Fit, rivals: Sequence[Refit]) -> "Baseline":
        design, method = whole.design, whole.method
        controlled = {design.names[j - 1] for j in method.controlled(design)}
        recipe = _with_terms_of(design, controlled)
        intercept = "none" if method.intercept == "none" else "free"
        constant = None
        held = [j for j, name in enumerate(design.names) if name in recipe.layout.names]
        if constant_from(design, method, held) is None:
            constant = constant_from(design, method)
        if constant is not None:
            recipe, intercept = replace(recipe, intercept=True), "free"
        if not controlled <= set(recipe.layout.names) <= set(design.names):
            raise LimitError(
                "The controls would be coded differently without the other terms. "
                "Give the model an intercept, or write the controls first."
            )
        rows = _narrowed(design.rows.in_memory("Cross-validation"), _positions(design, recipe))
        unused = {
            PREFIX + n for n in {*design.recipe.zeros.layout.names} - {*recipe.zeros.layout.names}
        }
        rows = replace(rows, extra={n: a for n, a in rows.extra.items() if n not in unused})
        terms = tuple(recipe.layout.terms)
        parts = " + ".join(terms) or "1", " + ".join(recipe.zeros.layout.terms)
        formula = f"{design.response} ~ {' | '.join(filter(None, parts))}"
        plain = Method.of("none", {"base": method.base, "intercept": intercept, "controls": terms})
        fit = fit_design(replace(design, rows=rows, recipe=recipe, formula=formula), plain)
        return Baseline(fit, whole, rivals, constant)

    @property
    def method(self) -> Method:
        """With the whole model's base, whose coefficients it gives."""
        return replace(self.fit.method, base=self.whole.base)

    def __call__(self, cache: BaseCache) -> Solution:
        """Refitted to other rows. It does not count in a fold in which every rival fails, since
        that would leave it the only one with a score."""
        rows = _narrowed(cache.rows.in_memory("Cross-validation"), self._columns)
        coordinates = self.fit.solution.prepared.coordinates
        solution = shrink(prepare(rows, self.fit.base, coordinates), self.fit.method)
        status = solution.status | np.min([rival(cache).status for rival in self.rivals], axis=0)
        return replace(solution, coef=self.widened(solution.coef), status=status)

    def widened(self, coef: Array) -> Array:
        """As coefficients of the whole model, with 0 for the slopes that are left out."""
        slopes = slice(1, 1 + len(self.whole.design.names))
        every, kept = (fit.solution.prepared.base_fit.auxiliary for fit in (self.whole, self.fit))
        own = [slopes.stop + every.index(name) for name in kept]
        wide = np.zeros((*coef.shape[:-1], len(self.whole.solution.coef)))
        wide[..., [0, *(1 + j for j in self._columns), *own]] = coef
        if self.constant is not None:
            wide[..., slopes] += coef[..., :1] * self.constant
            wide[..., 0] = 0
        return wide

    @cached_property
    def _columns(self) -> list[int]:
        return _positions(self.whole.design, self.fit.design.recipe)


def _with_terms_of(design: Design, names: set[str]) -> Recipe:
    """Only the terms that own these columns, and the lower terms of any product among them."""
    recipe = design.recipe
    titles = {title for title, js in design.terms.items() if names & {design.names[j] for j in js}}
    owners = [set(term) for term in recipe.terms if ":".join(map(recipe.label, term)) in titles]

    def among(terms: Sequence[Term]) -> tuple[Term, ...]:
        return tuple(term for term in terms if any(set(term) <= owner for owner in owners))

    return recipe.with_terms(among(recipe.terms), among(recipe.zero_terms))


def _positions(design: Design, recipe: Recipe) -> list[int]:
    return [design.names.index(name) for name in recipe.layout.names]


def _narrowed(rows: Rows, columns: list[int]) -> Rows:
    if not columns:  # which spares a pass over the predictors
        return replace(rows, x=np.empty((len(rows), 0)))
    return replace(rows, x=by_row(rows, lambda block: block.matrix[:, columns].T).T)
