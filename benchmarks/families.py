"""Beta and probit fits against statsmodels. Ours is the default, and the peer's is unshrunk."""

import warnings
from functools import partial

import numpy as np
import statsmodels.api as sm
from harness import Job, main
from statsmodels.othermod.betareg import BetaModel

import shrinkreg as sr

CASES = [("beta", 100_000, 20), ("beta", 200, 5), ("probit", 100_000, 20)]
SIGMA = 0.25  # a precision of 16
PROBIT = sm.families.Binomial(sm.families.links.Probit())

# Each takes columns that begin with a constant.
PEERS = {
    "beta": {"statsmodels BetaModel": lambda x, y: BetaModel(y, x).fit(disp=0).params},
    "probit": {
        "statsmodels Probit": lambda x, y: sm.Probit(y, x).fit(disp=0).params,
        "statsmodels GLM": lambda x, y: sm.GLM(y, x, PROBIT).fit().params,
    },
}


def design(n, p, rng):
    """Predictors with pairwise correlation 0.8, and coefficients that start with the intercept."""
    x = np.sqrt(0.2) * rng.standard_normal((n, p)) + np.sqrt(0.8) * rng.standard_normal((n, 1))
    slopes = rng.normal(0.3, 1, p)
    return sm.add_constant(x), np.r_[-0.3, 0.7 * slopes / (x @ slopes).std()]


def response(name, eta, rng):
    base = sr.bases.BASES[name]()
    return base.distribution.with_dispersion(SIGMA**2).draw(base.mean(eta), rng)


def coefficients(x, y, base):
    return sr.fit(x, y, base=base).coef


def jobs():
    warnings.simplefilter("ignore")  # BetaModel often stops at its limit of 35 iterations
    for base, n, p in CASES:
        x, truth = design(n, p, rng := np.random.default_rng(0))
        y = response(base, x @ truth, rng)
        ours = partial(coefficients, x[:, 1:].copy(), y, base)
        peers = {name: partial(peer, x, y) for name, peer in PEERS[base].items()}
        yield Job(f"Default {base} fit, {n:,} × {p}", ours, peers)


if __name__ == "__main__":
    main(jobs())
