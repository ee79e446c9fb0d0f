"""A cell: one point of a study's grid, and so one way in which data arise."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from shrinkreg.bases import Base
from shrinkreg.core.arrays import Array
from shrinkreg.study.predictors import Predictors
from shrinkreg.study.responses import Errors


def _eigenvector(x: Array, last: bool) -> Array:
    lam, vectors = np.linalg.eigh(x.T @ x)
    # The last direction that the data determine: no estimator can find a beta beyond it.
    vector = vectors[:, np.argmax(lam > 1e-14 * lam[-1]) if last else -1]
    return vector * np.sign(vector[np.argmax(np.abs(vector) > 1e-8)])


# Each gives a direction for beta from X, which is centred if the model has an intercept.
DIRECTIONS: dict[str, Callable[[Generator, Array], Array]] = {
    "top": lambda rng, x: _eigenvector(x, last=False),
    "random": lambda rng, x: rng.standard_normal((x.shape[1],)),
    "sparse": lambda rng, x: np.eye(1, x.shape[1])[0],
    "bottom": lambda rng, x: _eigenvector(x, last=True),
    "equal": lambda rng, x: np.ones(x.shape[1]),
}


@dataclass(frozen=True, eq=False)
class Cell:
    """`labels` has the settings as the table shows them; those that do not apply are None."""

    labels: Mapping[str, Any]
    design: Predictors
    n: int
    p: int
    rho: float
    standardise: str
    beta: str | Array  # a direction's name, or the slopes
    length: float
    beta0: float
    base: Base
    sigma: float
    r2: float | None  # sets sigma, where given
    errors: Errors
    outliers: float
    leverage: float
    scale: str
    intercept: str
    names: tuple[str, ...]
    generator: Callable[[Generator, Any], Any] | None
    seed: int

    def rows_in(self, share: float) -> int:
        """Any share above 0 is at least one row."""
        return max(1, int(share * self.n + 0.5)) if share else 0
