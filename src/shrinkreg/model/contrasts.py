"""Changes in one variable at a time, and what each does to the mean, averaged over the rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np

from shrinkreg.bases import Base
from shrinkreg.core.arrays import Array
from shrinkreg.data import Design
from shrinkreg.data.expressions import all_variables, variables
from shrinkreg.errors import DataError

STEP = 1e-4  # in standard deviations: a central difference is then good to about eight digits
MOST_NAMED = 5  # empty cells of one interaction


class Setting(NamedTuple):
    """What is added to some of the model's columns."""

    columns: Array
    values: Array  # (n, columns)
    extra: Mapping[str, Array]  # and the rows' extras that it replaces


class Contrast(NamedTuple):
    """Two settings of one variable, and what the difference between them is multiplied by."""

    label: str
    low: Setting
    high: Setting
    scale: Array | float = 1.0


class Averages(NamedTuple):
    labels: list[str]
    variables: list[str]
    effects: Array  # (estimates, contrasts)
    gradients: Array  # (estimates, contrasts, 1 + p)
    linear: Array  # (contrasts, 1 + p) the gradient of the same change in the linear predictor


def averages(design: Design, base: Base, coef: Array, logs: bool) -> Averages:
    """For each row of `coef`, the contrasts in the mean or its log."""
    rows = design.rows.in_memory("Marginal effects")
    x, eta, weights = rows.matrix, rows.linear_predictor(coef), rows.total_weights
    share = np.full(len(x), 1 / len(x)) if weights is None else weights / weights.sum()
    own = coef[:, None, 1 + rows.width :]
    if logs and not ((mean := base.expected(rows, eta, own)) > 0).all() and not (mean < 0).all():
        raise DataError(
            f"The fitted values of '{design.response}' pass through 0, so percentage changes "
            "in them have no meaning. Use marginal effects in place of elasticities."
        )

    def response(eta: Array, extra: Mapping[str, Array]) -> Array:
        """The mean or its log, and its slopes in η and in each auxiliary coefficient."""
        moved = replace(rows, extra={**rows.extra, **extra})
        mean, slopes = base.expected(moved, eta, own), base.expected_slopes(moved, eta, own)
        return np.array([np.log(np.abs(mean)), *(slopes / mean)] if logs else [mean, *slopes])

    labels, names, effects, gradients = [], [], [], []
    for name in design.recipe.predictors:
        cleared, contrasts = _contrasts(design, x, name, logs)
        kept = np.delete(np.arange(rows.width), cleared)
        rest, others = eta - coef[:, 1 + cleared] @ x[:, cleared].T, x
        if cleared.size:
            others = x[:, kept]
        for label, low, high, scale in contrasts:
            weight, sides = share * scale, []
            gradient = np.zeros((len(coef) + 1, coef.shape[1]))  # the last row is `linear`
            for sign, (columns, values, extra) in ((-1, low), (1, high)):
                sides.append(response(rest + coef[:, 1 + columns] @ values.T, extra))
                gradient[:, 1 + columns] += (
                    sign * np.vstack([sides[-1][1] * weight, weight]) @ values
                )
            value, slope, *by_own = (sides[1] - sides[0]) * weight
            for j, each in enumerate(by_own, 1 + rows.width):
                gradient[:-1, j] = each.sum(axis=-1)
            if slope.any():
                gradient[:-1, np.r_[0, 1 + kept]] += np.c_[slope.sum(axis=-1), slope @ others]
            gradient[:, 0] *= base.has_intercept
            labels.append(label)
            names.append(name)
            effects.append(value.sum(axis=-1))
            gradients.append(gradient)
    stacked = np.reshape(gradients, (-1, len(coef) + 1, coef.shape[1])).swapaxes(0, 1)
    return Averages(
        labels, names, np.reshape(effects, (-1, len(coef))).T, stacked[:-1], stacked[-1]
    )


def _contrasts(design: Design, x: Array, name: str, logs: bool) -> tuple[Array, Iterable[Contrast]]:
    """The columns that are cleared before a setting is added, and the variable's contrasts."""
    none = np.zeros(0, int)
    if name in design.recipe.factors:
        return (none, ()) if logs else _of_factor(design, x, name)
    values = design.frame[name].to_numpy(float)
    if _is_binary(values):
        low, high, scale = np.zeros(len(x)), np.ones(len(x)), np.ones(())
        if logs:
            return none, ()
    else:
        least, size = values.min(), max(values.std(), 1e-9 * np.abs(values).max())
        step = STEP * (np.minimum(values, size) if least > 0 else size)  # logs and roots stay real
        low, high = np.maximum(values - step, 0 if least == 0 else -np.inf), values + step
        scale = (values if logs else 1) / (high - low)
    return none, [
        Contrast(name, _change(design, x, name, low), _change(design, x, name, high), scale)
    ]


def _of_factor(design: Design, x: Array, name: str) -> tuple[Array, Iterable[Contrast]]:
    recipe = design.recipe
    levels = recipe.factors[name]
    atom, *others = (atom for atom in recipe.atoms if name in variables(atom))
    if others:  # it also enters as a number, so each level needs the columns built anew
        read = float if design.frame[name].dtype.kind in "iuf" else str
        cleared = np.zeros(0, int)
        settings = (_change(design, x, name, read(each)) for each in levels)
    else:  # every level puts the same values in its own columns
        owned = recipe.columns_by_level(atom)
        values, cleared = _built(design, name, levels[-1])[:, owned[-1]], owned[owned >= 0]
        settings = (
            Setting(each[each >= 0], values[:, each >= 0], _extra(design, name, level))
            for each, level in zip(owned, levels, strict=True)
        )
    baseline = next(settings)
    pairs = zip(levels[1:], settings, strict=True)
    return cleared, (Contrast(f"{name}[{level}]", baseline, each) for level, each in pairs)


def _change(design: Design, x: Array, name: str, setting: Any) -> Setting:
    """The columns that move when a variable takes this setting, and by how much."""
    if design.recipe.plain:
        columns = np.array([design.recipe.predictors.index(name)])
        return Setting(columns, setting[:, None] - x[:, columns], {})
    change = _built(design, name, setting) - x
    columns = np.flatnonzero(change.any(axis=0))
    return Setting(columns, change[:, columns], _extra(design, name, setting))


def _built(design: Design, name: str, setting: Any) -> Array:
    return design.recipe.columns(_frame_with(design, name, setting))


def _extra(design: Design, name: str, setting: Any) -> Mapping[str, Array]:
    if name not in design.recipe.zeros.predictors:
        return {}
    return design.recipe.further(_frame_with(design, name, setting))


def _frame_with(design: Design, name: str, setting: Any) -> Any:
    frame = design.frame.copy(deep=False)
    frame[name] = setting
    return frame


def _is_binary(values: Array) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def empty_cells(design: Design) -> Iterator[dict[str, Any]]:
    """The first few combinations of levels that each interaction has and no row does."""
    recipe, frame, factors = design.recipe, design.frame, design.recipe.factors
    crossings = (
        tuple(n for n in all_variables(term) if n in factors or _is_binary(frame[n].to_numpy()))
        for term in recipe.terms
        if len(term) > 1
    )
    for names in dict.fromkeys(names for names in crossings if len(names) > 1):
        filled = set(frame[list(names)].drop_duplicates().itertuples(index=False, name=None))
        cells = product(*(frame[name].unique() for name in names))
        for cell in islice((cell for cell in cells if cell not in filled), MOST_NAMED):
            yield dict(zip(names, cell, strict=True))
