"""How often 95% intervals cover when the errors are correlated in time, and how wide they are.

python benchmarks/serial_coverage.py [hac | ar1]
"""

import sys
import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

import shrinkreg as sr

BURN_IN, AHEAD = 200, 5


class Case(NamedTuple):
    """Three predictors with the serial correlation `slow`, and errors with `rho`."""

    rows: int
    rho: float
    slow: float
    twist: str = ""


HAC = [Case(100, 0, 0), Case(100, 0, 0.8), Case(100, 0.8, 0.8), Case(100, 0.9, 0.9)]
HAC += [Case(30, 0.8, 0.8), Case(500, 0.9, 0.9)]
HAC += [Case(100, 0.9, 0.9, twist) for twist in ("gaps", "panel", "trend", "noise", "variance")]
AR1 = [Case(30, 0, 0), Case(30, 0.5, 0.7), Case(30, 0.9, 0.9), Case(100, 0.9, 0.9)]
AR1 += [Case(30, 0.8, 0.8, twist) for twist in ("gaps", "panel", "trend")]


def autoregressions(rho, shape, rng):
    shocks = rng.normal(size=(*shape[:-1], BURN_IN + shape[-1]))
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], shocks)[..., BURN_IN:]


def sample(case, rng):
    """Predictors, a response that has no link with them, and the options that place the rows."""
    n, twist = case.rows, case.twist
    units = 5 if twist == "panel" else 1
    periods = n * 4 // 3 if twist == "gaps" else n // units
    x = autoregressions(case.slow, (3, units, periods), rng).reshape(3, -1).T
    y = autoregressions(case.rho, (units, periods), rng).ravel()
    if twist == "gaps":
        kept = np.sort(rng.choice(periods, n, replace=False))
        return x[kept], y[kept], {"time": kept}
    if twist == "panel":
        return x, y, {"time": np.arange(n) % periods, "groups": np.arange(n) // periods}
    if twist == "trend":
        x[:, 0] = np.arange(n)
    if twist == "noise":  # the errors are then no autoregression
        y += rng.normal(size=n)
    if twist == "variance":
        y *= np.abs(x[:, 0])
    return x, y, {}


def hac(case, rng):
    """The fit, the textbook's, and whether any forecasts covered."""
    x, y, placed = sample(case, rng)
    return *(sr.fit(x, y, "none", cov=cov, **placed) for cov in ("hac", "hac(lags=4)")), []


def ar1(case, rng):
    n = case.rows
    x, y, placed = sample(case if case.twist else case._replace(rows=n + AHEAD), rng)
    fit, inside = sr.fit(x[:n], y[:n], "none", base="ar1", **placed), []
    if not case.twist:
        ahead = sr.forecast(fit, x[n:])
        inside = ((ahead.lower < y[n:]) & (y[n:] < ahead.upper)).to_numpy()[[0, -1]]
    return fit, replace(fit, covariance=None, textbook=True), inside


def measure(draw, case, samples):
    """The first slope's coverage where it is special, or else all three's."""
    rng, limits, forecasts = np.random.default_rng([2027, case.rows]), [], []
    slopes = slice(1, 2 if case.twist in ("trend", "variance") else None)
    for _ in range(samples):
        *fits, inside = draw(case, rng)
        limits.append([fit.conf_int().to_numpy()[slopes] for fit in fits])
        forecasts.append(inside)
    lower, upper = np.moveaxis(limits, -1, 0)
    covered = ((lower < 0) & (upper > 0)).mean(axis=(0, 2))
    ours, textbook = np.median(upper - lower, axis=(0, 2))
    return *covered, ours / textbook, *np.mean(forecasts, axis=0)


if __name__ == "__main__":
    warnings.simplefilter("ignore", sr.ShrinkregWarning)  # a few samples look like random walks
    print("case: coverage, the textbook's, width over the textbook's, forecasts 1 and 5 ahead")
    for draw, cases, samples in (hac, HAC, 1_000), (ar1, AR1, 500):
        for case in cases if sys.argv[1:] in ([], [draw.__name__]) else ():
            print(draw.__name__, *case, *(f"{x:.3f}" for x in measure(draw, case, samples)))
