"""A fit in the terms that people report: ratios, marginal effects, and a robust fit's weights."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.errors import DataError
from shrinkreg.inference.normal import Interval, Normal, check_level
from shrinkreg.model.estimates import Per, ratio_table
from shrinkreg.model.result import Fit, estimates_of

if TYPE_CHECKING:
    import pandas as pd

STEP = 1e-4  # in standard deviations: a central difference is then good to about eight digits


def ratios(fit: Fit, per: Per | None = None, level: float = 0.95) -> pd.DataFrame:
    """Odds, rate or mean ratios, with the fit's default intervals and p-values.

    Args:
        fit: from `sr.fit`, on a base with a logit or log link.
        per: the rise in a predictor that its ratio refers to: a number or "sd", for every
            predictor or by name, as in {"age": 10, "income": "sd"}. The default is 1.
        level: of the intervals.

    Returns:
        A row for each predictor, with `ratio`, `lower`, `upper` and `p_value`.

    Examples:
        >>> biopsy = sr.datasets.load("breast_biopsy")
        >>> fit = sr.fit("malignant ~ thickness", biopsy, "none", base="logistic")
        >>> sr.ratios(fit).ratio.round(2).to_dict()
        {'thickness': 2.54}
    """
    return ratio_table(estimates_of(fit), fit.table(level), per)


def robust_weights(fit: Fit) -> pd.DataFrame:
    """What a robust base made of each row.

    Args:
        fit: from `sr.fit`, on a base such as "huber" or "mm".

    Returns:
        Under each row's own label, the unshrunk fit's `residual`, that residual `scaled` by the
        robust scale (and by the row's case weight), and the `weight`, from 1 down to 0, that the
        row was given for it.

    Examples:
        >>> fit = sr.fit("stack_loss ~ .", sr.datasets.load("stack_loss"), base="huber")
        >>> int((sr.robust_weights(fit).weight < 1).sum())
        3
    """
    import pandas as pd

    estimates = estimates_of(fit)
    columns = estimates.prepared.base_fit.row_weights(estimates.findings.context)
    return pd.DataFrame(columns, estimates.row_labels)


class Contrast(NamedTuple):
    """Two settings of one variable, and what the difference between them is multiplied by."""

    label: str
    variable: str
    low: Any
    high: Any
    scale: Array | float = 1.0


def marginal_effects(fit: Fit, elasticity: bool = False, level: float = 0.95) -> pd.DataFrame:
    """Each variable's effect on the expected response, averaged over the rows.

    The effect is a slope; for a factor or a 0/1 variable, the change from its baseline. It passes
    through every transform and interaction that uses the variable, with the offset held fixed.
    With `elasticity`, it is the percentage change for a rise of 1%, for numeric variables only.
    The intervals and p-values are the base's, by the delta method.

    Args:
        fit: from `sr.fit`.
        elasticity: give percentage changes in place of slopes.
        level: of the intervals.

    Returns:
        A row for each variable or level, with `effect` or `elasticity`, `lower`, `upper` and
        `p_value`.

    Examples:
        >>> fit = sr.fit("y ~ x1 + x2", sr.datasets.load("portland_cement"), "none")
        >>> sr.marginal_effects(fit).effect.round(3).to_dict()
        {'x1': 1.468, 'x2': 0.662}
    """
    import pandas as pd

    check_level(level)
    estimates, predictor = estimates_of(fit), fit._predictor
    contrasts = list(_contrasts(fit, elasticity))
    normal, coef = predictor.normal, predictor.coef
    both = coef[None] if normal is None else np.stack([coef, normal.estimate])
    effects, gradients = _averaged(fit, contrasts, both, elasticity)

    estimate, limits, p = effects[0], np.full((2, len(contrasts)), np.nan), np.nan * effects[0]
    guessed, label = np.ones(len(contrasts), bool), "posterior intervals under the spectral prior"
    if normal is not None:
        delta = Normal(effects[1], gradients[1] @ normal.root, normal.dof)
        guessed = predictor.unseen(gradients[1])
        limits[:], p = delta.interval(level), np.where(guessed, np.nan, delta.p_values())
        kind = f"{estimates.covariance_name or ''} delta-method".lstrip()
        label = f"the {kind} intervals of {fit.base.title}"
    if not fit.method.estimator.shrinks:
        estimate = np.where(guessed, np.nan, estimate)
    elif normal is not None:
        label += ", widened to take in the shrunk estimate"
        if guessed.any():
            label += "; posterior intervals where there is no p-value"
    if normal is not None:
        label += estimates.caveat
    if predictor.mixture is not None and guessed.any():
        about = predictor.mixture.marginals(gradients[0, guessed]).interval(level)
        limits[:, guessed] = np.array(about) + (estimate - gradients[0] @ coef)[guessed]

    name = "elasticity" if elasticity else "effect"
    columns = {name: estimate, **Interval(*limits).including(estimate)._asdict(), "p_value": p}
    frame = pd.DataFrame(columns, pd.Index([each.label for each in contrasts], name="variable"))
    title = "average elasticities" if elasticity else "average marginal effects"
    frame.attrs = {"level": level, "label": f"{title}, with {label}"}
    return frame


def _contrasts(fit: Fit, elasticity: bool) -> Iterator[Contrast]:
    recipe, frame = fit.design.recipe, fit.design.frame
    factors = recipe.factors
    for name in recipe.predictors:
        if name in factors:
            baseline, *levels = factors[name]
            for each in () if elasticity else levels:
                yield Contrast(f"{name}[{each}]", name, baseline, each)
            continue
        values = frame[name].to_numpy(float)
        if ((values == 0) | (values == 1)).all():
            if not elasticity:
                yield Contrast(name, name, np.zeros(len(values)), np.ones(len(values)))
            continue
        least, size = values.min(), max(values.std(), 1e-9 * np.abs(values).max())
        step = STEP * (np.minimum(values, size) if least > 0 else size)  # logs and roots stay real
        low, high = np.maximum(values - step, 0 if least == 0 else -np.inf), values + step
        yield Contrast(name, name, low, high, (values if elasticity else 1) / (high - low))


def _averaged(fit: Fit, contrasts: list[Contrast], coef: Array, logs: bool) -> tuple[Array, Array]:
    """For each row of `coef`, the contrasts in the mean or its log, and their gradients."""
    base, rows = fit.base, fit.design.rows.in_memory("Marginal effects")
    x, eta = rows.matrix, rows.linear_predictor(coef)
    share = 1 / len(x) if rows.weights is None else rows.weights / rows.weights.sum()
    if logs and not ((base.mean(eta) > 0).all() or (base.mean(eta) < 0).all()):
        raise DataError(
            f"The fitted values of '{fit.design.response}' pass through 0, so percentage changes "
            "in them have no meaning. Use marginal effects in place of elasticities."
        )

    def response(eta: Array) -> tuple[Array, Array]:
        mean, slope = base.mean(eta), base.link.mean_slope(eta)
        return (np.log(np.abs(mean)), slope / mean) if logs else (mean, slope)

    effects = np.zeros((len(coef), len(contrasts)))
    gradients = np.zeros((*effects.shape, coef.shape[1]))
    for k, contrast in enumerate(contrasts):
        weights, sides = share * contrast.scale * np.ones(len(x)), []
        for sign, setting in ((-1, contrast.low), (1, contrast.high)):
            columns, change = _change(fit, x, contrast.variable, setting)
            value, slope = response(eta + coef[:, 1 + columns] @ change.T)
            gradients[:, k, 1 + columns] += sign * (slope * weights) @ change
            sides.append(np.array([value, slope]))
        value, slope = (sides[1] - sides[0]) * weights
        effects[:, k] = value.sum(axis=-1)
        gradients[:, k] += np.c_[slope.sum(axis=-1), slope @ x]
    return effects, gradients


def _change(fit: Fit, x: Array, variable: str, setting: Any) -> tuple[Array, Array]:
    """The columns that move when a variable takes this setting, and by how much."""
    design = fit.design
    if design.recipe.plain:
        columns = np.array([design.recipe.predictors.index(variable)])
        return columns, setting[:, None] - x[:, columns]
    frame = design.frame.copy(deep=False)
    frame[variable] = setting
    change = design.recipe.build(frame, offset=0).x - x
    columns = np.flatnonzero(change.any(axis=0))
    return columns, change[:, columns]
