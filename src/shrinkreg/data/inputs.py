"""From whatever the user passed to a design."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows
from shrinkreg.data import files, limits
from shrinkreg.data.cleaning import Sample, Tally, clean, finite_columns
from shrinkreg.data.design import Design, InMemory, encode
from shrinkreg.data.frames import SMALL, Frame, as_frame, default_names, is_path
from shrinkreg.data.learning import learn
from shrinkreg.data.plan import Plan, all_against, make_plan, read_model
from shrinkreg.data.recipe import Recipe
from shrinkreg.errors import SpecificationError


def read_design(
    model: Any,
    data: Any = None,
    *,
    weights: Any = None,
    offset: Any = None,
    trials: Any = None,
    groups: Any = None,
    read: Any = None,
    check: bool = True,
) -> Design:
    """A formula or a response's name with its data, or predictors with their response.

    `weights`, `offset`, `trials` and `groups` are vectors or names of columns. `read` says how to
    read a file. Without `check`, large predictors are not searched for missing and infinite
    values: a caller that meets one calls again.
    """
    given = {"weights": weights, "offset": offset, "trials": trials, "groups": groups}
    roles = {role: value for role, value in given.items() if value is not None}
    if not roles and _ready(model, data, check):
        return _from_arrays(model, data)
    if isinstance(model, str) and data is not None:
        text = model
    elif isinstance(model, str) and "~" in model[1:]:
        raise SpecificationError(f"The formula '{model}' needs data: a frame or a file's path.")
    else:
        text, data, roles = None, model, roles if data is None else {"y": data, **roles}
    frame = as_frame(files.read_table(data, read) if is_path(data) else data)
    plan = make_plan(all_against(None) if text is None else read_model(text, frame), frame, roles)
    sample = clean(frame, plan, check)
    sample.tally.require_rows()
    lesson = learn(plan, frame, lambda function, merge: function(sample))
    limits.check_width(len(lesson.recipe.layout.names), len(sample))
    origin = InMemory(
        sample,
        (*frame.notes, *plan.notes, *lesson.notes, *sample.tally.notes),
        (*sample.tally.warnings, *lesson.warnings),
    )
    groups = plan.roles.get("groups")
    if groups is not None:
        groups = np.unique(frame[groups].values[sample.positions()], return_inverse=True)[1]
    return Design(
        encode(sample, plan, lesson),
        lesson.recipe,
        origin,
        None if plan.response is None else plan.label(plan.response),
        _formula(text, plan),
        lesson.outcomes,
        "trials" in roles,
        groups,
    )


def _formula(text: str | None, plan: Plan) -> str:
    if text is not None and "~" in text and text != plan.response:
        return text.strip()
    name = str(plan.response or "")
    return f"{name} ~ .".lstrip() if not name or name.isidentifier() else f"`{name}` ~ ."


def _ready(x: Any, y: Any, check: bool) -> bool:
    """Whether these are arrays that need nothing done to them."""
    return (
        type(x) is type(y) is np.ndarray
        and x.ndim == 2
        and x.size > 0
        and y.shape == x.shape[:1]
        and x.dtype.kind in "fiu"
        and y.dtype.kind in "fiu"
        and bool(np.isfinite(y).all())
        and bool(np.isfinite(x).all() if x.size <= SMALL else not check or finite_columns(x).all())
    )


def _from_arrays(x: Array, y: Array) -> Design:
    n, p = x.shape
    limits.check_width(p, n)
    origin = InMemory(Sample(Frame(default_names(p), None, n, matrix=x), None, Tally(n)))
    return Design(Rows(x, np.asarray(y, dtype=float)), _plain_recipe(p), origin, "y", "y ~ .")


@lru_cache(maxsize=16)
def _plain_recipe(width: int) -> Recipe:
    return Recipe(tuple(zip(default_names(width))))
