"""Ordinal regression against statsmodels."""

import warnings
from functools import partial

import numpy as np
from harness import Job, main

import shrinkreg as sr

SHAPES = [(100, 4), (10_000, 10)]
CUTS = [-1.5, -0.5, 0.5, 1.5]


def sample(n, p, rng):
    """Predictors with pairwise correlation 0.8, and five levels."""
    x = np.sqrt(0.2) * rng.standard_normal((n, p)) + np.sqrt(0.8) * rng.standard_normal((n, 1))
    signal = x @ rng.normal(0.3, 1, p)
    return x, np.digitize(rng.logistic(signal / signal.std()), CUTS)


def theirs(x, y, method):
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    with warnings.catch_warnings(action="ignore"):
        return OrderedModel(y, x, distr="logit").fit(method=method, maxiter=500, disp=False).bse


def ours(x, y):
    fit = sr.fit(x, y, base="ordinal")
    return fit.coef, fit.se


def jobs():
    for n, p in SHAPES:
        x, y = sample(n, p, np.random.default_rng(0))
        peers = {f"statsmodels ({m})": partial(theirs, x, y, m) for m in ("lbfgs", "newton")}
        yield Job(f"Default ordinal fit, {n:,} × {p}", partial(ours, x, y), peers)


if __name__ == "__main__":
    main(jobs())
