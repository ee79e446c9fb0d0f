"""Ways to reduce one value for each direction to a single value."""

from collections.abc import Callable

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.canonical import Canonical

SUMMARIES: dict[str, Callable[[Array], Array]] = {
    "min": lambda v: v.min(axis=-1),
    "max": lambda v: v.max(axis=-1),
    "mean": lambda v: v.mean(axis=-1),
    "median": lambda v: np.median(v, axis=-1),
    "harmonic": lambda v: 1 / (1 / v).mean(axis=-1),
    "geometric": lambda v: np.exp(np.log(np.maximum(v, 0)).mean(axis=-1)),
    "midrange": lambda v: (v.min(axis=-1) + v.max(axis=-1)) / 2,
    "sum": lambda v: v.sum(axis=-1),
    "p_times_sum": lambda v: v.shape[-1] * v.sum(axis=-1),
}

WORDS = {
    "min": "least",
    "max": "greatest",
    "harmonic": "harmonic mean",
    "geometric": "geometric mean",
    "p_times_sum": "p times the sum",
}


def summarise(summary: str, values: Array, problem: Canonical) -> Array:
    """Over the directions that exist: a constant column leaves an empty one, which comes last."""
    reduce = SUMMARIES[summary]
    result = reduce(values)
    for rank in np.unique(problem.p[(problem.p < values.shape[-1]) & (problem.p > 0)]):
        result = np.where(problem.p == rank, reduce(values[..., :rank]), result)
    return result
