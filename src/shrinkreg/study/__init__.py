"""Monte Carlo studies: a grid of ways in which data arise, and a field of estimators to try.

A `Study` is read into cells (`grid`) and estimators (`field`). Each cell is a job whose batches
(`jobs`) draw samples (`samples`), fit them through the same pipeline as `sr.fit`, and return sums
(`tally`). The `runner` hands batches to `workers` and merges them in order (`records`).
"""

from shrinkreg.study.results import Simulation
from shrinkreg.study.runner import simulate
from shrinkreg.study.samples import Truth
from shrinkreg.study.specification import Study

__all__ = ["Simulation", "Study", "Truth", "simulate"]
