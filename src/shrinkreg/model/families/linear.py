"""Least squares."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING

import numpy as np

from shrinkreg.core.arrays import dot
from shrinkreg.errors import DataError, listing
from shrinkreg.model.families.family import Family

if TYPE_CHECKING:
    from shrinkreg.bases import Base
    from shrinkreg.data import Design
    from shrinkreg.model.result import Fit


class Continuous(Family):
    """Any base whose response is a measured quantity."""

    def check(self, design: Design, base: Base) -> None:
        if design.has_trials:
            raise DataError('trials needs base="logistic" or base="firth".')
        if design.levels is not None:
            raise DataError(
                f"The response '{design.response}' has just the values {listing(design.levels)}, "
                f'so {base.title} does not suit it. Use base="logistic" (--base logistic).'
            )


class Linear(Continuous):
    def statistics(self, fit: Fit) -> dict[str, float]:
        problem, factor = fit.solution.problem, fit.solution.prepared.base_fit.information
        explained = factor.response[int(fit.method.intercept != "none") :]
        total = float(dot(explained, explained) + factor.rss)
        if problem.rss + problem.z2.sum() == 0 or total == 0:
            return {}
        return {"R²": 1 - _rss(fit) / total, "R² unshrunk": 1 - float(problem.rss) / total}

    def log_likelihood(self, fit: Fit) -> tuple[float, int] | None:
        if fit.solution.problem.rss == 0:
            return None
        rows, log_weights = fit.design.rows, 0.0
        if getattr(rows, "weights", True) is not None:
            log_weights = rows.reduce_parts(
                lambda part: 0.0 if part.weights is None else np.log(part.weights).sum(),
                operator.add,
            )
        return float(log_weights - fit.n * (np.log(2 * np.pi * _rss(fit) / fit.n) + 1)) / 2, 1


def _rss(fit: Fit) -> float:
    problem = fit.solution.problem
    return float(problem.rss + dot((1 - fit.solution.tuned.factors) ** 2, problem.z2))


FAMILY = Linear()
