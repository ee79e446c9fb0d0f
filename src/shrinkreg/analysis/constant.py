"""A model without an intercept whose columns add up to one, as a factor's indicators do.

It fits the mean as any other model does, so that is no credit to its terms.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shrinkreg.bases.ols import only_columns
from shrinkreg.core.arrays import Array, column_norms, ratio
from shrinkreg.core.factor import factorise
from shrinkreg.data import Design
from shrinkreg.engine import shrink
from shrinkreg.model.method import Method
from shrinkreg.model.result import Fit
from shrinkreg.notice import note

ROUNDED = 1e-6  # what shares that were saved in single precision may miss their sum by


def constant_from(
    design: Design, method: Method, among: Sequence[int] | None = None
) -> Array | None:
    """(p,) slopes that stand in for the missing intercept, if any do. Only those `among` may."""
    if design.intercept and method.intercept != "none":
        return None
    factor, recipe = factorise(design.rows), design.recipe
    root = factor.about(np.zeros_like(factor.origin)).root
    allowed = list(range(len(design.names)) if among is None else among)
    terms = zip(recipe.terms, design.terms.values(), strict=True)
    indicators = {j for term, own in terms if recipe.levels.keys() >= set(term) for j in own}
    few = allowed if len(allowed) < factor.count else []  # more could add up to anything
    for columns in (sorted(indicators.intersection(allowed)), few):
        x, slopes = root[:, 1:][:, columns], np.zeros(len(design.names))
        scales = ratio(1, column_norms(x))
        slopes[columns] = scales * np.linalg.lstsq(x * scales, root[:, 0])[0]
        if np.linalg.norm(root[:, 1:] @ slopes - root[:, 0]) < ROUNDED * abs(root[0, 0]):
            return slopes
    return None


def with_intercept(design: Design, method: Method) -> tuple[Design, Method]:
    """The same model, written with an intercept. Any other model is left as it is."""
    if method.restrictions is not None or method.target is not None:  # which name its own columns
        return design, method
    if constant_from(design, method) is None:
        return design, method
    recipe, rows = replace(design.recipe, intercept=True), design.rows
    if {*method.free, *method.controls} & ({*design.names} - {*recipe.layout.names}):
        return design, method  # they name a level that the intercept would take
    position = {name: j for j, name in enumerate(design.names)}
    if position.keys() >= set(recipe.layout.names):
        rows = only_columns(rows, [position[name] for name in recipe.layout.names])
    else:  # as for the cells of g:h, which become contrasts
        rows = replace(
            rows.in_memory("A product of factors with '- 1'"), x=recipe.columns(design.frame)
        )
    text = "The columns add up to a constant, so this is for the same model with an intercept."
    plan = replace(design.plan, notices=(*design.plan.notices, note("implied_intercept", text)))
    return replace(design, rows=rows, plan=plan, recipe=recipe), replace(method, intercept="free")


def refitted_with_intercept(fit: Fit) -> Fit:
    """Ready-made indicators are aliased with it. That is not refused, as it harms no sub-model."""
    design, method = with_intercept(fit.design, fit.method)
    if design is fit.design:
        return fit
    return replace(
        fit, design=design, method=method, solution=shrink(method.prepare(design), method)
    )
