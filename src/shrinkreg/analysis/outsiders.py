"""The learners in a comparison. They may lack coefficients, so predictions are scored."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows
from shrinkreg.data import Design
from shrinkreg.engine.cross_validation import Folds, HeldOutScores, RowLoss, score
from shrinkreg.errors import EstimationError, LimitError
from shrinkreg.model.method import Method
from shrinkreg.model.method.learner import Learner, Learnt

MOST_REPEATED_VALUES = 50_000_000  # rows × columns, once the counts are written out


@dataclass(frozen=True)
class Outsider:
    learner: Learner
    method: Method  # which gives its base, and so the scale of its linear predictor
    coef: Array  # (1 + p) on all the rows; NaN if it is not linear

    @staticmethod
    def of(learner: Learner, method: Method, design: Design) -> Outsider:
        rows = design.rows.in_memory(f"'{learner.name}'")
        if rows.has_counts and rows.count * rows.width > MOST_REPEATED_VALUES:
            raise LimitError(
                f"'{learner.name}' needs each row as often as it counts, and {rows.count:,.0f} "
                "rows are too many. Give the counts as weights."
            )
        return Outsider(learner, method, _fit(learner, method, rows).coef)

    def held_out(self, folds: Folds) -> tuple[Array, Array]:
        """Each row's linear predictor from the fold that holds it out, and the folds that fail."""
        rows = folds.rows
        eta, fails = np.zeros(len(rows)), np.ones(len(folds), bool)
        for fold, (train, test) in enumerate(zip(folds.train, folds.test, strict=True)):
            with suppress(EstimationError):
                learnt = _fit(self.learner, self.method, rows.select(train))
                eta[test] = learnt.predict(rows.matrix[test])
                fails[fold] = not np.isfinite(eta[test]).all()
        return eta, fails


def _fit(learner: Learner, method: Method, rows: Rows) -> Learnt:
    return learner.fit(rows.long(), method.base, method.intercept != "none")


def score_with(
    outsiders: Sequence[Outsider], folds: Folds, coef: Array, fails: Array, loss: RowLoss
) -> HeldOutScores:
    """`score`, with the outsiders after the procedures that gave `coef`."""
    if not outsiders:
        return score(folds, coef, fails, loss)
    predictions, failures = zip(*(each.held_out(folds) for each in outsiders), strict=True)
    # Their predictions ride with the rows, and replace those of coefficients that stand in.
    riding = {f"outsider {i}": eta for i, eta in enumerate(predictions)}
    rows = replace(folds.rows, extra={**folds.rows.extra, **riding})

    def with_theirs(block: Rows, eta: Array, auxiliary: Array) -> Array:
        theirs = [block.extra[name] for name in riding]
        return loss(block, np.vstack([eta[: -len(theirs)], *theirs]), auxiliary)

    padded = np.pad(coef, [(0, 0), (0, len(outsiders)), (0, 0)])
    return score(
        replace(folds, rows=rows), padded, np.column_stack([fails, *failures]), with_theirs
    )
