"""Monte Carlo studies: a grid of ways in which data arise, and a list of estimators to try.

A `Study` is read into cells (`grid`) and estimators (`lineup`). Each cell is a job (`jobs`), whose
batches draw `samples` from `laws`, fit them through the same engine as `sr.fit`, and return sums
(`scoring`, `tally`). The `runner` hands batches to `workers`, merges them in order and saves each
finished cell (`checkpoint`).
"""

from shrinkreg.study.results import Simulation
from shrinkreg.study.runner import simulate
from shrinkreg.study.samples import Truth
from shrinkreg.study.specification import Study

__all__ = ["Simulation", "Study", "Truth", "simulate"]
