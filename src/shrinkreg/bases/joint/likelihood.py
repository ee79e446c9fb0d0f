"""What a likelihood with auxiliary coefficients has to say of itself."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows, RowSource


class JointTerms(NamedTuple):
    """All are weighted by the rows' `total_weights`. Curvatures are minus second derivatives of the
    log-likelihood: finite everywhere, and together positive semi-definite."""

    cost: Array  # (members, n) minus the log-likelihood
    score: Array  # (members, n) its slope in the linear predictor
    curvature: Array  # (members, n)
    own_score: Array  # (members, K, n) its slope in each auxiliary coefficient
    cross: Array  # (members, K, n) the curvature between those and the linear predictor
    own_curvature: Array  # (members, K, K) summed over the rows


class JointLikelihood(ABC):
    """A function of each row's linear predictor `eta` (members, n) and of K coefficients of its
    `own` (members, K). Any of the rows' arrays may have the axis of members too."""

    has_intercept: ClassVar[bool]

    @property
    @abstractmethod
    def own_names(self) -> tuple[str, ...]:
        """Those of the auxiliary coefficients."""

    @abstractmethod
    def terms(self, rows: Rows, eta: Array, own: Array) -> JointTerms:
        """For one block of rows."""

    @abstractmethod
    def start(self, rows: RowSource) -> tuple[Array, Array]:
        """With no slopes, a guess of the intercept (...) and of the own coefficients (..., K)."""

    @abstractmethod
    def held_out_loss(self, rows: Rows, eta: Array, auxiliary: Array, scale: Array) -> Array:
        """Each row's deviance, before its weight. `auxiliary` is (..., 1 or n, K)."""

    @property
    def absorbs(self) -> Array:
        """(K,) without an intercept: the change in them that undoes adding 1 to every `eta`."""
        return np.zeros(len(self.own_names))

    def pseudo_rows(self, rows: RowSource) -> Rows | None:
        """Faint rows, without predictors, that are taken to lie at the mean of the real ones. They
        keep a coefficient finite in a fold or a resample that says nothing of it."""
        return None

    def margins(self, rows: Rows, eta: Array, own: Array) -> Array:
        """(m, members, n): linear functions of a change in `eta` and `own`. A row's likelihood
        never falls along a change that makes none of them negative, which is separation."""
        return np.stack([eta, -eta])
