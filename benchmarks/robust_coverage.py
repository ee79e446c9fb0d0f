"""How often the 95% intervals of the GLS bases cover, and how their error compares with that of
least squares. Both take their estimated covariance as known, which a short sample does not earn."""

import itertools

import numpy as np
from scipy.signal import lfilter

import shrinkreg as sr

REPS, AHEAD = 1_000, 5


def outcome(x, y, base):
    """Whether the slopes, all 1, are covered, and their squared error beside least squares'."""
    fit, plain = sr.fit(x, y, "none", base=base), np.linalg.lstsq(x - x.mean(axis=0), y)[0]
    lower, upper = fit.conf_int().to_numpy()[1:].T
    errors = [((slopes - 1) ** 2).sum() for slopes in (fit.coef.to_numpy()[1:], plain)]
    return fit, [((lower < 1) & (upper > 1)).mean(), *errors]


def series(n, rho, rng):
    burnt = lfilter([1], [1, -0.7], rng.normal(size=(3, 200 + n + AHEAD)))[:, 200:]
    e = lfilter([1], [1, -rho], rng.normal(size=200 + n + AHEAD))[200:]
    x, y = burnt.T, burnt.sum(axis=0) + e
    fit, found = outcome(x[:n], y[:n], "ar1")
    ahead = sr.forecast(fit, x[n:])
    inside = ((ahead.lower < y[n:]) & (y[n:] < ahead.upper)).to_numpy()
    return [*found, inside[0], inside[-1]]


def unequal(n, slope, rng):
    x = rng.normal(size=(n, 3))
    y = x.sum(axis=1) + np.exp(slope * x[:, 0] / 2) * rng.normal(size=n)
    return outcome(x, y, "heteroscedastic")[1]


if __name__ == "__main__":
    print(f"n, ρ or slope, coverage, error over least squares', forecasts 1 and {AHEAD} ahead")
    for draw, values in ((series, (0.5, 0.9)), (unequal, (0, 1))):
        for n, value in itertools.product((30, 100, 500), values):
            rng = np.random.default_rng([2027, n])
            covered, ours, plain, *ahead = np.mean([draw(n, value, rng) for _ in range(REPS)], 0)
            shares = (f"{share:.1%}" for share in ahead)
            print(draw.__name__, n, value, f"{covered:.1%}", f"{ours / plain:.2f}", *shares)
