"""Zero-inflated counts against statsmodels."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from harness import Job, main
from scipy.special import expit

import shrinkreg as sr

SHAPES = [(100, 4, 0), (20_000, 20, 3)]  # the last are the zeros' predictors
PEERS = {"zip": "ZeroInflatedPoisson", "zinb": "ZeroInflatedNegativeBinomialP"}


def counts(base, eta, log_odds, rng):
    rates = np.exp(eta) * (rng.gamma(2, 0.5, len(eta)) if base == "zinb" else 1)
    return 1.0 * rng.poisson(rates) * (rng.random(len(eta)) > expit(log_odds))


def sample(base, n, p, q, rng):
    """Predictors with pairwise correlation 0.8, and about 30% of extra zeros."""
    x = np.sqrt(0.2) * rng.standard_normal((n, p)) + np.sqrt(0.8) * rng.standard_normal((n, 1))
    signal, z = x @ rng.normal(0.3, 1, p), rng.standard_normal((n, q))
    return x, z, counts(base, 1 + 0.5 * signal / signal.std(), 0.7 * z.sum(axis=1) - 1, rng)


def theirs(base, x, z, y):
    """By its default method, with enough iterations to converge."""
    from statsmodels.discrete import count_model

    ones = np.ones(len(y))
    with warnings.catch_warnings(record=True):
        model = getattr(count_model, PEERS[base])(y, np.c_[ones, x], np.c_[ones, z])
        return model.fit(maxiter=500, disp=False).bse


def ours(base, formula, frame):
    with warnings.catch_warnings(action="ignore"):
        fit = sr.fit(formula, frame, base=base)
    return fit.coef, fit.se


def jobs():
    for base in PEERS:
        for n, p, q in SHAPES:
            x, z, y = sample(base, n, p, q, np.random.default_rng(0))
            names = [f"x{j}" for j in range(p)], [f"z{j}" for j in range(q)]
            frame = pd.DataFrame(np.c_[x, z, y], columns=[*names[0], *names[1], "y"])
            formula = "y ~ " + " | ".join(" + ".join(part) or "1" for part in names)
            peer = {"statsmodels": partial(theirs, base, x, z, y)}
            name = f"Default {base} fit, {n:,} × {p}, with {q} for the zeros"
            yield Job(name, partial(ours, base, formula, frame), peer)


if __name__ == "__main__":
    main(jobs())
