"""The error of each replication, which a study otherwise only sums."""

import math

import numpy as np
import pandas as pd

from shrinkreg.study.results import Simulation
from shrinkreg.study.runner import simulate
from shrinkreg.study.samples import Population

REDRAWN = 1000  # replications of a cell, over all its draws of X


def squared_errors(result: Simulation) -> tuple[np.ndarray, pd.MultiIndex]:
    """(comparisons, estimators, replications), NaN where there is no estimate; and the comparisons.

    If the estimates were not kept, the first replications are run again: the seed repeats them.
    """
    study = result.study
    if not study.keep:
        reps = min(study.reps, math.ceil(REDRAWN / study.draws))
        result = simulate(study := study.replace(keep=True, reps=reps))
    errors = []
    for cell, record in zip(study.cells, result._records, strict=True):
        truth = np.array([Population(cell, draw).coef for draw in range(study.draws)])
        with np.errstate(over="ignore"):
            squares = (record["kept/coef"] - truth[:, None, None])[..., study.scoring.counted] ** 2
            by_method = np.hstack(squares.sum(axis=-1))
        errors.append(by_method[study.lineup.index])
    return np.concatenate(errors), result.wide().index
