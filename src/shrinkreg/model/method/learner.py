"""A rival from outside the package: a scikit-learn estimator, or a function of (X, y)."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from shrinkreg.bases import Base
from shrinkreg.bases.reported import Reported
from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows
from shrinkreg.data.survival import Surv
from shrinkreg.errors import EstimationError, SpecificationError, require_known, unknown
from shrinkreg.model.method.calls import read_call
from shrinkreg.shrinkage.shrinker import Shrinker

PREFIX = "sklearn."  # of an estimator that is named in text
SUREST = 1e-15  # a probability nearer than this to 0 or 1 has no log odds to speak of
STRAIGHT = 1e-7  # how far, relatively, rounding may bend the predictions of a linear model
PROBED_AT_ONCE = 256  # columns


class Learnt(NamedTuple):
    coef: Array  # (1 + p) on the scale of the base's link; NaN if it is not linear there
    predict: Callable[[Array], Array]  # from rows of X to their linear predictor


def is_learner(given: object) -> bool:
    """Whether this is meant for one, among the other things that a list of estimators holds."""
    if isinstance(given, str):
        return given.strip().startswith(PREFIX)
    return not isinstance(given, Shrinker | Base) and (hasattr(given, "fit") or callable(given))


@dataclass(frozen=True, eq=False)
class Learner:
    """It is fitted afresh to each sample, and known only by its coefficients or predictions."""

    name: str
    model: Any

    @staticmethod
    def of(given: Any) -> Learner:
        """From an estimator, a function, or words such as "sklearn.Lasso(alpha=0.1)"."""
        if isinstance(given, str):
            return Learner(given.strip(), _seeded(_named(given.strip().removeprefix(PREFIX))))
        if isinstance(given, type):
            raise SpecificationError(f"{given.__name__} is a class: write {given.__name__}().")
        if not hasattr(given, "fit"):
            _require_x_and_y(given)
            return Learner(getattr(given, "__name__", "function"), given)
        if not hasattr(given, "predict"):
            raise SpecificationError(f"{type(given).__name__} has no predict, so it is no rival.")
        if not hasattr(given, "get_params"):
            return Learner(type(given).__name__, given)
        return Learner(" ".join(repr(given).split()), _seeded(given))

    def fit(
        self, rows: Rows, base: Base, intercept: bool = True, *, for_slopes: bool = False
    ) -> Learnt:
        """To one sample. An `EstimationError` says that the learner itself refused it.

        `for_slopes` says that they will be scored, and not the responses that it predicts.
        """
        if base.joint and (hasattr(self.model, "fit") or not for_slopes):
            raise self._unscorable(base)
        x, y = np.array(rows.matrix), np.array(rows.y, float)  # copies, which it may write to
        response = Surv(y, np.array(rows.extra["status"])) if base.censored else y
        options = self._options(rows)
        try:
            if hasattr(self.model, "fit"):
                (result := copy.deepcopy(self.model)).fit(x, y, **options)
            else:
                result = _own_coefficients(self.model(x, response, **options))
            predicts = hasattr(result, "predict") or callable(result)
            if predicts and not base.joint:
                predict = partial(_predictor, result, base)
                return Learnt(_if_linear(predict, rows.matrix), predict)
        except (ValueError, ArithmeticError) as error:
            raise EstimationError(f"'{self.name}' gave no estimate: {error}") from error
        if predicts:
            raise self._unscorable(base)
        coef = self._coefficients(result, rows, base, intercept and base.has_intercept)
        return Learnt(coef, lambda x: coef[0] + x @ coef[1:])

    def _unscorable(self, base: Base) -> SpecificationError:
        return SpecificationError(
            f"'{self.name}' predicts one number for each row, so it cannot be scored as "
            f"{base.title} is. Leave it out, or use a base such as ols. A study also takes a "
            "function that gives the slopes."
        )

    def _options(self, rows: Rows) -> dict[str, Array]:
        if rows.offset is not None:
            raise SpecificationError(f"'{self.name}' cannot take an offset. Leave one of them out.")
        if (weights := rows.total_weights) is None or (weights == 1).all():
            return {}
        fit = getattr(self.model, "fit", self.model)
        if "sample_weight" not in inspect.signature(fit).parameters:
            raise SpecificationError(
                f"'{self.name}' has no argument sample_weight, so it cannot take weights, counts "
                "or trials. Leave one of them out."
            )
        return {"sample_weight": weights.copy()}

    def _coefficients(self, result: Any, rows: Rows, base: Base, intercept: bool) -> Array:
        try:
            parts = result if isinstance(result, tuple) else [result]
            coef = np.hstack([np.ravel(part) for part in parts]).astype(float, casting="same_kind")
        except (TypeError, ValueError):
            coef = np.empty(0)
        if len(coef) not in (rows.width, base.has_intercept + rows.width):
            before = ", with or without an intercept before them" * base.has_intercept
            raise SpecificationError(
                f"'{self.name}' must give {rows.width} slopes{before}, or else a fitted model. "
                f"It gave {result!r:.60}."
            )
        if not np.isfinite(coef).all():
            raise EstimationError(f"'{self.name}' gave coefficients that are not finite.")
        if len(coef) == rows.width:
            return np.r_[_intercept(rows, base, rows.matrix @ coef) if intercept else 0, coef]
        return coef


def _own_coefficients(result: Any) -> Any:
    """Those of a fitted model, less any such as thresholds; or else the result as it is."""
    coef = getattr(result, "params", getattr(result, "coef", result))
    columns = getattr(getattr(result, "model", None), "exog", None)
    if columns is None or len(coef) == columns.shape[1]:
        return coef
    found = Reported.of(result)
    return found.coef[found.regression]


def _named(text: str) -> Any:
    """Only scikit-learn's own list is searched, and the settings are plain values."""
    try:
        from sklearn.utils import all_estimators
    except ImportError:
        raise SpecificationError(f"'{PREFIX}{text}' needs: pip install scikit-learn") from None
    classes = dict(all_estimators(["regressor", "classifier"]))
    name, settings = read_call(text)
    if (found := next((c for word, c in classes.items() if word.lower() == name), None)) is None:
        raise SpecificationError(unknown("scikit-learn estimator", name, classes))
    known = inspect.signature(found).parameters
    require_known(f"setting of {found.__name__} named", settings, known)
    try:
        return found(**settings)
    except TypeError:
        raise SpecificationError(
            f"{found.__name__} is made of other estimators. Build it in Python."
        ) from None


def _seeded(model: Any) -> Any:
    """An unfitted copy, which gives the same fit whenever it sees the same sample."""
    from sklearn.base import clone

    unset = [k for k, v in model.get_params().items() if k.endswith("random_state") and v is None]
    return clone(model).set_params(**dict.fromkeys(unset, 0))


def _require_x_and_y(function: Callable[..., Any]) -> None:
    signature = inspect.signature(function)
    try:
        signature.bind("X", "y")
    except TypeError:
        pass
    else:
        if "lam" not in list(signature.parameters)[:1]:
            return
    raise SpecificationError(
        "A function among the estimators must take (X, y). For a filter, use "
        'sr.Estimator("mine", function).'
    )


@np.errstate(all="ignore")
def _predictor(model: Any, base: Base, x: Array) -> Array:
    binary, x = base.distribution.support.binary, np.array(x)
    if binary and hasattr(model, "decision_function"):
        # Log odds keep the digits that a probability near 1 has lost.
        score = np.ravel(model.decision_function(x))
        if not hasattr(model, "predict_proba") or np.allclose(base.mean(score), _mean(model, x)):
            return score
    mean = _mean(model, x)
    return base.link.predictor(mean.clip(SUREST, 1 - SUREST) if binary else mean)


def _mean(model: Any, x: Array) -> Array:
    if hasattr(model, "predict_proba"):
        return model.predict_proba(x) @ model.classes_
    return np.asarray(getattr(model, "predict", model)(x), float).reshape(len(x))


def _if_linear(predict: Callable[[Array], Array], x: Array) -> Array:
    """The coefficients, read off the predictions, so that any scaling in a pipeline is undone."""
    centre, step, p = x.mean(axis=0), np.ptp(x, axis=0) / 4, x.shape[1]
    step[step == 0] = 1
    eta, moved = predict(np.vstack([centre, x])), []
    if not np.isfinite(eta).all():
        raise ValueError("its predictions are not finite")
    for start in range(0, p, PROBED_AT_ONCE):
        moved.append(predict(centre + step * np.eye(min(PROBED_AT_ONCE, p - start), p, start)))
    change, rounding = np.concatenate(moved) - eta[0], 1e-13 * np.abs(eta).max()
    slopes = change * (np.abs(change) > rounding) / step
    bend = np.abs(eta[0] + (x - centre) @ slopes - eta[1:]).max()
    straight = bend <= STRAIGHT * np.ptp(eta) + 10 * p * rounding
    return np.r_[eta[0] - centre @ slopes, slopes] * (1 if straight else np.nan)


@np.errstate(all="ignore")
def _intercept(rows: Rows, base: Base, eta: Array) -> float:
    """That at which the predictions have the response's mean."""
    from scipy.optimize import brentq

    mean = np.average(rows.y, weights=rows.total_weights)
    if not np.isfinite(level := base.link.predictor(mean)):
        raise EstimationError("The response has one value, so there is no intercept.")

    def excess(shift: float) -> float:
        return float(np.average(base.mean(eta + shift), weights=rows.total_weights) - mean)

    margin = 1 + np.ptp(eta) + 1e-9 * (abs(level) + np.abs(eta).max())
    return brentq(excess, level - eta.max() - margin, level - eta.min() + margin, maxiter=500)
