"""Rows to coefficients. One fit, a bootstrap and a simulation all run `prepare`, then `shrink`."""

from shrinkreg.engine.prepared import BaseCache, Prepared, prepare
from shrinkreg.engine.shrinking import penalised_spectral, shrink, task_for
from shrinkreg.engine.solution import Solution

__all__ = [
    "BaseCache",
    "Prepared",
    "Solution",
    "penalised_spectral",
    "prepare",
    "shrink",
    "task_for",
]
