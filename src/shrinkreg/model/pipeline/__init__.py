"""Rows to coefficients. One fit, a bootstrap and a simulation all run `prepare`, then `shrink`."""

from shrinkreg.model.pipeline.prepared import Prepared, prepare
from shrinkreg.model.pipeline.shrinking import penalised_default, shrink
from shrinkreg.model.pipeline.solution import Solution

__all__ = ["Prepared", "Solution", "penalised_default", "prepare", "shrink"]
