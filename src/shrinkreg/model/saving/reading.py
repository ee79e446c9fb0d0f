"""From a file that cannot be trusted to a saved fit, or a refusal."""

import json
from typing import Any

import numpy as np

from shrinkreg.bases import BASES
from shrinkreg.bases.distribution import Outcome
from shrinkreg.bases.overdispersion import Surplus
from shrinkreg.core.arrays import Array
from shrinkreg.data import Recipe
from shrinkreg.data.date_parts import WHOLE_DATES
from shrinkreg.data.files import expanded
from shrinkreg.data.recipe_format import checked_clock, typed
from shrinkreg.data.types import FilePath
from shrinkreg.errors import DataError, LimitError
from shrinkreg.inference.mixture import Hidden, Mixture
from shrinkreg.inference.normal import Directions, Normal
from shrinkreg.inference.widening import Widening
from shrinkreg.model.prediction.predictor import Predictor
from shrinkreg.model.prediction.series_end import LastTimes, SeriesEnd
from shrinkreg.model.saving.saved import FORMAT, MOST_BYTES, VERSION, SavedFit


class UnknownBaseError(DataError):
    """The file may well be whole."""


def load(path: FilePath) -> SavedFit:
    """Read a file written by `fit.save`. Nothing in it is run as code.

    Args:
        path: the file.

    Returns:
        A fit that can predict, and holds no data.

    Examples:
        >>> cement = sr.datasets.load("portland_cement")
        >>> fit = sr.fit("y ~ .", cement)
        >>> fit.save("fit.json")
        >>> sr.load("fit.json").predict(cement).equals(fit.predict(cement))
        True
    """
    record = _read(path)
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise DataError(f"'{path}' is not a saved fit. Write one with fit.save, or fit --save.")
    if record.get("version") == 1:  # its limits stop at the prediction
        record |= {"version": 2, "margin": 0, "withholds": False}
    if record.get("version") != VERSION:
        raise DataError(
            f"'{path}' is in version {str(record.get('version'))[:20]} of the format, and this "
            f"shrinkreg reads versions up to {VERSION}. Upgrade shrinkreg, or save the fit again."
        )
    try:
        return _saved_fit(record)
    except UnknownBaseError:
        raise
    except (LookupError, TypeError, ValueError, OverflowError, AttributeError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise DataError(f"'{path}' is damaged: {reason}. Save the fit again.") from error


def _read(path: FilePath) -> Any:
    try:
        file = expanded(path)
        if file.stat().st_size > MOST_BYTES:
            raise LimitError(f"'{path}' is larger than 1 GiB, which is the limit for a saved fit.")
        content = file.read_bytes()
    except (OSError, TypeError) as error:
        raise DataError(f"Cannot read '{path}': {getattr(error, 'strerror', error)}.") from None
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise DataError(f"'{path}' is not a saved fit, or is cut short: it is not JSON.") from None


def _saved_fit(record: dict[str, Any]) -> SavedFit:
    model = _predictor(record)
    determined = np.ones(len(model.coef), bool)
    determined[[typed(int, j) for j in record["aliased"]]] = False
    tuning = record["tuning"]
    return SavedFit(
        typed(str, record["formula"]),
        typed(str, record["response"]),
        typed(str, record["estimator"]),
        typed(int, record["n"]),
        {
            name: np.inf if tuning[name] is None else float(_array(tuning, name))
            for name in typed(dict, tuning)
        },
        _texts(record["warnings"]),
        None if record["levels"] is None else _texts(record["levels"]),
        typed(bool, record["intercept"]),
        tuple(_texts(record.get("auxiliary", []))),
        determined,
        model,
        None if record["last_row"] is None else _series_end(record["last_row"], len(model.coef)),
    )


def _series_end(record: dict[str, Any], k: int) -> SeriesEnd:
    if not abs(rho := float(_array(record, "rho"))) < 1:
        raise ValueError("its 'rho' is not between -1 and 1")
    if "times" not in record:  # version 1 has one series, and no lists of units
        record = record | {name: [record[name]] for name in ("x", "y", "weight")} | {"times": None}
    times = None if record["times"] is None else _last_times(record["times"])
    units = len(times.ticks) if times else 1
    return SeriesEnd(
        rho,
        float(_array(record, "rho_variance", least=0)),
        _array(record, "x", units, k),
        _array(record, "y", units),
        _array(record, "weight", units, least=1e-300),
        typed(int, record["trailing"]),
        typed(str, record["next_label"]),
        times,
        None if record.get("dates") is None else _last_dates(record["dates"]),
    )


def _last_dates(record: dict[str, Any]) -> LastTimes:
    dates = _last_times(record)
    if tuple(dates.columns) not in (("time",), *WHOLE_DATES):
        raise ValueError("its 'dates' are not in columns of a known kind")
    return dates


def _last_times(record: dict[str, Any]) -> LastTimes:
    units = _texts(record["units"])
    return LastTimes(
        checked_clock(record["clock"]),
        {role: typed(str, name) for role, name in typed(dict, record["columns"]).items()},
        _array(record, "ticks", max(len(units), 1)),
        units,
    )


def _predictor(record: dict[str, Any]) -> Predictor:
    recipe = Recipe.from_dict(record["recipe"])
    if (name := record["base"]["name"]) not in BASES:
        raise UnknownBaseError(
            f"The saved fit's base, '{str(name)[:40]}', is not known. If it is your own, pass its "
            "class to sr.bases.register first; if not, upgrade shrinkreg."
        )
    width, auxiliary = len(recipe.layout.names), tuple(_texts(record.get("auxiliary", [])))
    k, own = 1 + width + len(auxiliary), typed(dict, record.get("record", {}))
    normal, mixture, outcome = record["normal"], record["mixture"], record["outcome"]
    if mixture is None and (normal is None or record["blind"] is not None):
        raise ValueError("it has nothing to find intervals from")
    mixture = None if mixture is None else _mixture(mixture, k)
    correlation = record.get("trial_correlation")
    base = BASES[name](**record["base"]["settings"])
    if base.joint and auxiliary != base.own_names:
        raise ValueError("its 'auxiliary' coefficients are not those of its base")
    return Predictor(
        recipe,
        base,
        _array(record, "coef", k),
        Outcome(
            base.distribution.with_dispersion(float(_array(outcome, "dispersion", least=0))),
            None if outcome["log_variance"] is None else _array(outcome, "log_variance", k),
        ),
        float(_array(record, "sigma", least=0)),
        float(_array(record, "mean_weight", least=1e-300)),
        None if normal is None else _normal(normal, k),
        None if record["blind"] is None else _array(record, "blind", k, None),
        mixture,
        dict(_constant(each, width) for each in record.get("constants", [])),
        float(_array(record, "margin", least=0)),
        _widening(record["widening"], mixture) if mixture and record.get("widening") else None,
        None if correlation is None else float(_array(record, "trial_correlation", least=0)),
        Surplus(*_array(record, "surplus", 2, least=0)) if record.get("surplus") else None,
        record.get("withholds") is not False,
        record={name: _array(own, name, None) for name in own}.copy,
    )


def _constant(record: dict[str, Any], width: int) -> tuple[int, float]:
    if not 0 <= (column := typed(int, record["column"])) < width:
        raise ValueError("its 'constants' name a column that it does not have")
    return int(column), float(_array(record, "value"))


def _normal(record: dict[str, Any], k: int) -> Normal:
    if (freedom := record.get("freedom")) is not None:
        dofs = _array(freedom, "dofs", None, least=1)
        freedom = Directions(_array(freedom, "loadings", k, len(dofs)), dofs)
    blind = None if record.get("blind") is None else _array(record, "blind", k, None)
    estimate, root = _array(record, "estimate", k), _array(record, "root", k, None)
    return Normal(estimate, root, _dof(record), freedom, blind)


def _widening(record: dict[str, Any], mixture: Mixture) -> Widening:
    alpha, (k, free) = _array(record, "alpha", None), mixture.free_root.shape
    if len(alpha) > mixture.directions.shape[1]:
        raise ValueError("its 'alpha' has more values than there are directions")
    return Widening(
        alpha,
        _array(record, "errors", len(alpha), least=0),
        _array(record, "sigma", least=0),
        _dof(record),
        _array(record, "lengths", k, least=0),
        _array(record, "coupling", free, k),
    )


def _mixture(record: dict[str, Any], k: int) -> Mixture:
    directions, free_root = (_array(record, name, k, None) for name in ("directions", "free_root"))
    weights = _array(record, "weights", None, least=0)
    if abs(weights.sum() - 1) > 1e-9:
        raise ValueError("its 'weights' do not add up to 1")
    count, m, free, hidden = len(weights), directions.shape[1], free_root.shape[1], record["hidden"]
    if hidden is not None:
        hidden = Hidden(
            _array(hidden, "lengths", k, least=0),
            _array(hidden, "coupling", free, k),
            _array(hidden, "variances", count, least=0),
        )
    return Mixture(
        _array(record, "anchor", k),
        directions,
        free_root,
        weights,
        _array(record, "means", count, m),
        _array(record, "variances", count, m, least=0),
        _array(record, "scales", count, least=0),
        _dof(record),
        hidden,
    )


def _dof(record: dict[str, Any]) -> Array:
    return np.asarray(np.inf) if record["dof"] is None else _array(record, "dof", least=1)


def _array(record: dict[str, Any], name: str, *shape: int | None, least: float = -np.inf) -> Array:
    """Finite numbers of this shape, in which None is any length."""
    values = np.asarray(record[name])
    if shape[:1] == (0,) and not values.size:  # an empty list does not show its width
        values = np.zeros([size or 0 for size in shape])
    sized = values.ndim == len(shape) and all(
        a in (None, b) for a, b in zip(shape, values.shape, strict=True)
    )
    numeric = sized and values.dtype.kind in "fi"
    if not (numeric and (np.isfinite(values) & (values >= least)).all()):
        raise ValueError(f"its '{name}' does not hold the numbers that it should")
    return values.astype(float, copy=False)


def _texts(values: Any) -> list[str]:
    return [typed(str, value) for value in typed(list, values)]
