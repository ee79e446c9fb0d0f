"""What a method makes of some rows, before any names are attached."""

from dataclasses import dataclass

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.canonical import Canonical
from shrinkreg.engine.prepared import Prepared
from shrinkreg.shrinkage.shrunk import Shrunk
from shrinkreg.shrinkage.tuning import Tuned


@dataclass(frozen=True)
class Solution:
    prepared: Prepared
    tuned: Tuned
    coef: Array  # (..., 1 + p) in data units; meaningless where `status` is not 0
    status: Array  # (...)
    penalised: Array | bool = False  # (...) `coef` is the penalised likelihood's, not `shrunk`'s

    @property
    def problem(self) -> Canonical:
        return self.prepared.problem

    @property
    def shrunk(self) -> Shrunk:
        """The estimate on the base's quadratic, with its df, bias and covariance."""
        return self.tuned.shrunk

    @property
    def fallback(self) -> Array:
        """(...) whether there is an estimate although the base has none."""
        return (self.status == 0) & (np.asarray(self.prepared.base_fit.status) != 0)
