"""Least squares."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING

import numpy as np

from shrinkreg.core.arrays import Array, dot
from shrinkreg.core.rows import RowSource
from shrinkreg.errors import DataError, listing
from shrinkreg.model.families.family import Family
from shrinkreg.model.inference.outcomes import Outcome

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

    def outcome(self, fit: Fit) -> Outcome:
        """How a new observation scatters about its mean."""
        return Outcome("normal", fit.sigma**2)


class Linear(Continuous):
    def statistics(self, fit: Fit) -> dict[str, float]:
        problem, factor = fit.solution.problem, fit.base_fit.information
        explained = factor.response[int(fit.method.intercept != "none") :]
        total = float(dot(explained, explained) + factor.rss)
        if problem.rss + problem.z2.sum() == 0 or total == 0:
            return {}
        return {
            "R²": 1 - _rss(fit, fit.solution.coef) / total,
            "R² unshrunk": 1 - _rss(fit, problem.coef(1.0)) / total,
        }

    def log_likelihood(self, fit: Fit) -> tuple[float, int] | None:
        if fit.solution.problem.rss == 0:
            return None
        variance = _rss(fit, fit.solution.coef) / fit.n
        twice = log_weights(fit.design.rows) - fit.n * (np.log(2 * np.pi * variance) + 1)
        return float(twice) / 2, 1


def log_weights(rows: RowSource) -> float:
    """Σ log w, which a weighted normal likelihood includes."""
    return rows.reduce_parts(
        lambda part: 0.0 if part.weights is None else float(np.log(part.weights).sum()),
        operator.add,
    )


def _rss(fit: Fit, coef: Array) -> float:
    factor = fit.base_fit.information
    residual = factor.response - factor.root @ np.r_[coef[0] + factor.origin @ coef[1:], coef[1:]]
    residual = residual[int(fit.method.intercept == "free") :]  # which a free intercept zeroes
    return float(factor.rss + residual @ residual)


FAMILY = Linear()
