"""How often 95% intervals cover when the errors are correlated in time, and how wide they are.

python benchmarks/serial_coverage.py [samples]
"""

import sys
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter

import shrinkreg as sr

SAMPLES, BURN_IN, AHEAD = 1_000, 200, 5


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


def measure(case, samples, **options):
    """The first slope's coverage where it is special, or else all three's; and the median width."""
    rng, limits = np.random.default_rng([2027, case.rows]), []
    slopes = slice(1, 2 if case.twist in ("trend", "variance") else None)
    for _ in range(samples):
        x, y, placed = sample(case, rng)
        limits.append(sr.fit(x, y, "none", **placed, **options).conf_int().to_numpy()[slopes].T)
    lower, upper = np.stack(limits, axis=1)
    return ((lower < 0) & (upper > 0)).mean(), np.median(upper - lower)


def forecasts(case, samples):
    """The coverage 1 and AHEAD periods ahead."""
    rng, n, inside = np.random.default_rng([2028, case.rows]), case.rows, []
    for _ in range(samples):
        x, y, _ = sample(case._replace(rows=n + AHEAD), rng)
        ahead = sr.forecast(sr.fit(x[:n], y[:n], "none", base="ar1"), x[n:])
        inside.append((ahead.lower < y[n:]) & (y[n:] < ahead.upper))
    return np.mean(inside, axis=0)[[0, -1]]


if __name__ == "__main__":
    samples = int(sys.argv[1]) if sys.argv[1:] else SAMPLES
    print("rows, ρ, the predictors' ρ, twist: coverage, the textbook's, width over the textbook's")
    for cases, ours, textbook in (
        (HAC, {"cov": "hac"}, {"cov": "hac(lags=4)"}),
        (AR1, {"base": "ar1"}, {"base": "ar1", "cov": "model"}),
    ):
        for case in cases:
            (new, wide), (old, narrow) = (measure(case, samples, **o) for o in (ours, textbook))
            ahead = forecasts(case, samples) if cases is AR1 and not case.twist else ()
            shares = (f"{share:.1%}" for share in ahead)
            print(*ours.values(), *case, f"{new:.1%} {old:.1%} {wide / narrow:.2f}", *shares)
