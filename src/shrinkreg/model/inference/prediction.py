"""Predictions for new rows, from a record that a fit, a posterior and a saved file all provide."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from shrinkreg.core.arrays import Array, ratio
from shrinkreg.core.rows import Rows
from shrinkreg.core.rowwise import with_ones
from shrinkreg.core.threads import map_reduce
from shrinkreg.data import Design, Recipe
from shrinkreg.data.recipe import NewRows
from shrinkreg.errors import DataError, SpecificationError, counted, unknown, warn
from shrinkreg.model.inference import intervals
from shrinkreg.model.inference.error_models import error_model
from shrinkreg.model.inference.mixture import Mixture, adaptive_mixture, is_wide
from shrinkreg.model.inference.normal import Interval, Normal, check_level
from shrinkreg.model.inference.outcomes import Outcome

if TYPE_CHECKING:
    import pandas as pd

    from shrinkreg.bases import Base
    from shrinkreg.model.result import Fit

INTERVALS = ("confidence", "prediction")
SCALES = ("response", "link")
CHUNK = 100_000  # values in the rows whose intervals are found together


@dataclass(frozen=True)
class Predictor:
    """All that prediction needs. It has `normal` or `mixture`, or both if columns are aliased."""

    recipe: Recipe
    base: Base
    coef: Array  # (1 + p,)
    outcome: Outcome
    sigma: float  # the σ that the outcome's variance was computed with
    weight: float  # the mean case weight
    normal: Normal | None = None  # the base's estimate
    blind: Array | None = None  # (1 + p, r): `normal` does not determine c if |c @ blind| > se
    mixture: Mixture | None = None

    @staticmethod
    def of(fit: Fit) -> Predictor:
        prepared = fit.solution.prepared
        problem = prepared.problem
        normal, blind = None, None
        if intervals.usable(prepared) and (problem.complete or not is_wide(problem)):
            normal = fit.base_normal
        if normal is not None and not problem.complete:
            null = problem.lam == 0  # with the allowance for rounding of `Canonical.estimable`
            blind = fit.sigma * ratio(problem.directions[:, null], 10 * problem.rounding[null])
        return Predictor(
            fit.design.recipe,
            fit.method.base,
            fit.solution.coef,
            error_model(fit).outcome(),
            fit.sigma,
            mean_weight(fit),
            normal,
            blind,
            adaptive_mixture(prepared) if normal is None or blind is not None else None,
        )

    def unseen(self, combinations: Array) -> Array:
        """Those, such as rows [1, x], that break a dependency which held in all the data."""
        if self.normal is None or self.blind is None:
            return np.zeros(len(combinations), bool)
        se = self.normal.of(combinations).se
        return (np.abs(combinations @ self.blind) > se[:, None]).any(axis=1)

    def limits(self, x: Array, level: float, noise: Array) -> Interval:
        """For the combinations `x` of the coefficients, plus an error of size `noise`.

        An incomplete row is all NaN, and so are its limits.
        """
        limits, guessed = np.full((2, len(x)), np.nan), ~np.isnan(x[:, -1])
        if self.normal is not None:
            limits[:], guessed = self.normal.of(x).interval(level, noise), self.unseen(x)
        if self.mixture is not None and guessed.any():
            relative = ratio(noise[guessed], np.asarray(self.sigma))
            limits[:, guessed] = self.mixture.marginals(x[guessed], relative).interval(level)
        return Interval(*limits)

    def row_limits(self, x: Array, level: float, noise: Array) -> Interval:
        """The same for the rows [1, x]."""
        if self.normal is not None and self.mixture is None:
            return self.normal.row_interval(x, level, noise)
        return self.limits(with_ones(x), level, noise)


class HasPredictor(Protocol):
    @property
    def predictor(self) -> Predictor: ...


class Predicts:
    """Gives `predict` to a result that has a `predictor`."""

    def predict(
        self: HasPredictor,
        new: Any = None,
        interval: str | None = None,
        level: float = 0.95,
        *,
        scale: str = "response",
        offset: Any = None,
        weights: Any = None,
        read: Any = None,
    ) -> pd.Series | pd.DataFrame:
        """Predict each new row: a Series, or with `interval` a frame that adds lower and upper.

        Args:
            new: a frame, dict, array or file. Named columns are matched by name. By default,
                the rows that were fitted.
            interval: "confidence" for the mean, or "prediction" for a new observation.
            scale: "response", or "link" for the linear predictor.
            offset: a number, a value for each row, or a column's name.
            weights: case weights, given likewise, for a prediction interval; by default the mean.
            read: how to read a file.
        """
        import pandas as pd

        model = self.predictor
        _check(model, interval, level, scale)
        if new is None:
            rows, own = _fitted_rows(getattr(self, "design", None), offset)
            weights = own if weights is None else weights
        else:
            rows = model.recipe.build(new, offset=offset, read=read)
        offset = 0.0 if rows.offset is None else rows.offset
        eta = model.coef[0] + rows.x @ model.coef[1:] + offset
        to_scale = model.base.mean if scale == "response" else np.asarray
        with np.errstate(over="ignore"):
            columns = {"prediction": to_scale(eta)}
            if interval is not None:
                weights = model.weight if weights is None else weights
                weights = new_weights(weights, len(eta), new, read)
                noisy = interval == "prediction" and model.outcome.law == "normal"
                noise = model.outcome.spread(Rows(rows.x, eta, weights), eta) if noisy else 0 * eta
                found = _by_chunks(model, rows.x, lambda x, i: model.row_limits(x, level, noise[i]))
                link = Interval(*found + offset).including(eta)
                if interval == "prediction" and not noisy:
                    columns |= model.outcome.about(link, level, weights)._asdict()
                else:
                    columns |= Interval(*map(to_scale, link))._asdict()
        for message in (*rows.warnings, *_unseen_warning(model, rows.x)):
            warn(message)
        index = pd.Index(rows.index)
        if interval is None:
            return pd.Series(columns["prediction"], index, name="prediction")
        return pd.DataFrame(columns, index, copy=False)


def mean_weight(fit: Fit) -> float:
    return float(fit.base_fit.case_spread.total) / fit.n


def _fitted_rows(design: Design | None, offset: Any) -> tuple[NewRows, Array | None]:
    """With their case weights."""
    if design is None:
        raise SpecificationError("A saved fit holds no rows, so give it some to predict.")
    if offset is not None:
        raise SpecificationError("offset= is for new rows, so give those too.")
    rows = design.rows.in_memory("Predicting the fitted rows")
    return NewRows(rows.matrix, rows.offset, design.index, ()), rows.weights


def _check(model: Predictor, interval: str | None, level: float, scale: str) -> None:
    check_level(level)
    if interval is not None and interval not in INTERVALS:
        raise SpecificationError(unknown("interval", interval, INTERVALS))
    if scale not in SCALES:
        raise SpecificationError(unknown("scale", scale, SCALES))
    if interval == "prediction" and model.outcome.law == "binomial":
        raise SpecificationError(
            "A new outcome is 0 or 1, so it has no useful prediction interval. "
            'Use interval="confidence", which is for its probability.'
        )
    if interval == "prediction" and scale == "link" and model.outcome.law != "normal":
        raise SpecificationError(
            "A prediction interval is on the response's scale, not the link's."
        )


def new_weights(given: Any, count: int, new: Any = None, read: Any = None) -> Array:
    """From a number, a value for each row, or the name of a column of `new`."""
    if isinstance(given, str) and new is not None:
        given = Recipe(((given,),)).build(new, read=read).x[:, 0]
    try:
        weights = np.broadcast_to(np.asarray(given, dtype=float), count)
        if (np.isfinite(weights) & (weights > 0)).all():
            return weights
    except (TypeError, ValueError):
        pass
    raise DataError(f"weights must be a positive number, or one for each of the {count:,} rows.")


def _by_chunks(model: Predictor, x: Array, function: Callable[[Array, slice], Any]) -> Array:
    """`function` of the rows and their range, in cache-sized chunks and in threads."""
    components = 0 if model.mixture is None else len(model.mixture.weights)
    step = max(CHUNK // (len(model.coef) + components), 64)
    parts = [slice(start, start + step) for start in range(0, max(len(x), 1), step)]

    def of_part(part: slice) -> list[Any]:
        return [function(x[part], part)]

    return np.concatenate(map_reduce(of_part, operator.iadd, parts), axis=-1)


def _unseen_warning(model: Predictor, x: Array) -> list[str]:
    if model.blind is None:
        return []
    count = int(_by_chunks(model, x, lambda rows, _: model.unseen(with_ones(rows))).sum())
    message = (
        f"In {counted(count, 'new row')} the aliased columns do not depend on each other as they "
        "did in the data. The data do not determine those predictions: they rest on how the effect "
        "was shared out, and their intervals are the posterior's."
    )
    return [message] if count else []
