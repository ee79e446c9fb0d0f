"""Whether the response looks like one that another base is made for. Each base has its own test."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from shrinkreg.analysis.diagnosis.advice import Check, Remedy, advice
from shrinkreg.bases import BASES
from shrinkreg.bases.likeness import Evidence, Likeness, TwoValued
from shrinkreg.core.arrays import Array
from shrinkreg.data import Design
from shrinkreg.data.cleaning import RowSample
from shrinkreg.engine import Prepared
from shrinkreg.errors import ShrinkregError
from shrinkreg.model.fitting import fit_design
from shrinkreg.model.method import Method

MOST_COLUMNS = 500  # a wider table is not searched for a status
FIRST_ROWS = 200  # which show that most columns have more than two values


def with_likeness(
    checks: list[Check], design: Design, prepared: Prepared, sources: Array
) -> list[Check]:
    """With the likeliest base's check first. `sources` repeats the rows by their counts."""
    if design.response is None or design.levels or design.has_trials:
        return checks
    if prepared.base_fit.status or prepared.base.censored:
        return checks
    base, y = prepared.base, design.rows.in_memory("Checking the rows").y[sources]
    table = _Table(design, prepared, sources)
    evidence = Evidence(
        design.response,
        y,
        base.additive,
        base.additive and bool(design.grades),
        table.chance_of_zero,
        table.two_valued,
        cache(table.aic),
    )
    found = [(name, like) for name, kind in BASES.items() if (like := kind.recognises(evidence))]
    flagged = {check.name for check in checks if check.flagged}
    # A guess is no reason to leave a base, or to pass one over, that answers a fault.
    if base.allows_for or "serial correlation" in flagged:
        found = [(name, like) for name, like in found if like.sure]
    if not found:
        return checks
    name, like = max(found, key=lambda each: (bool(each[1].status), each[1].sure))

    # Such responses have outliers and unequal variances by nature, which is the better explanation.
    sure = like.sure or bool(flagged & {"response", "outliers", "unequal variance"})
    floor = [c.text for c in checks if c.name == "response" and c.flagged and not c.answers]
    check = Check(
        "response",
        flagged=sure,
        text=" ".join([*floor, like.text]),
        brief=f"The response {'looks like' if sure else 'may be'} {like.kind}",
        answers=advice(like.advice, _remedy(design, name, like)),
        minor=not sure,
    )
    # A new response is the one change of formula that can be advised.
    others = [c for c in checks if c.name != "response" and not (like.status and c.formula)]
    if sure:
        others = [replace(each, minor=each.name != "serial correlation") for each in others]
    return [check, *others]


def _remedy(design: Design, base: str, like: Likeness) -> Remedy:
    if like.status is None:
        return {"base": base}
    status, event = like.status
    time, _, right = design.formula.partition("~")
    quoted = status if status.isidentifier() else f"`{status}`"
    # The status is part of the response, so it cannot stay among the predictors.
    names_it = re.compile(rf"(?<![\w.]){re.escape(status)}(?![\w.])").search
    if names_it(right) and status in design.recipe.predictors:
        right = "+".join(term for term in right.split("+") if not names_it(term)) or "."
    remedy = {"model": f"Surv({time.strip()}, {quoted}) ~ {right.strip()}", "base": base}
    return remedy | ({"event": event} if event else {})


@dataclass(frozen=True)
class _Table:
    """The parts of the evidence that are found only when a base asks for them."""

    design: Design
    prepared: Prepared
    sources: Array

    def chance_of_zero(self) -> Array | None:
        base, rows = self.prepared.base, self.design.rows.in_memory("")
        support = base.distribution.support
        if self.prepared.base_fit.auxiliary or support.binary or not support.whole:
            return None
        mean = base.mean(rows.linear_predictor(self.prepared.problem.coef(1.0)))[self.sources]
        fitted = self.prepared.base_fit.outcome(1.0).distribution
        return np.exp(fitted.log_density(0 * mean, mean, np.ones(len(mean))))

    def two_valued(self) -> Iterator[TwoValued]:
        sample = self.design.origin
        if not isinstance(sample, RowSample) or len(sample.frame.names) > MOST_COLUMNS:
            return
        if self.design.response not in sample.frame.names or not sample.frame.named:
            return
        for name in sample.frame.names:
            try:
                column = sample.frame[name]
            except ShrinkregError:  # an unused column can hold anything
                continue
            if len(np.unique(column.values[sample.positions(slice(FIRST_ROWS))])) > 2:
                continue
            codes, levels = column.coded(sample.positions())
            if (
                len(seen := np.unique(codes)) == 2
                and not column.missing()[sample.positions()].any()
            ):
                values = levels[seen[0]], levels[seen[1]]
                yield TwoValued(name, (codes == seen[1])[self.sources], values)

    def aic(self, base: str | None) -> float:
        method = Method.of("none", {"base": base or self.prepared.base})
        try:
            return float(np.nan_to_num(fit_design(self.design, method).aic, nan=np.inf))
        except ShrinkregError:
            return np.inf
