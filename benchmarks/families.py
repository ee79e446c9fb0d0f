"""Beta, Bell, probit and complementary log-log fits and studies, against statsmodels.

Ours is the default estimator, and the peer's the unshrunk fit. A study's peer is a loop that draws
a response, fits it, and adds up squared errors. statsmodels has no Bell model, so its Poisson fit,
which is less work, stands in.
"""

import time
import warnings
from functools import partial

import numpy as np
import statsmodels.api as sm
from harness import Job, Seconds, main
from statsmodels.othermod.betareg import BetaModel

import shrinkreg as sr

SHAPES = [(100_000, 20), (10_000, 10), (200, 5)]
SIGMA = 0.25  # a precision of 16
GOALS = {"beta": 5, "probit": 2, "cloglog": 2}


def binomial(link, x, y):
    return sm.GLM(y, x, sm.families.Binomial(link)).fit().params


# Each takes columns that begin with a constant.
PEERS = {
    "beta": {"statsmodels BetaModel": lambda x, y: BetaModel(y, x).fit(disp=0).params[:-1]},
    "probit": {
        "statsmodels Probit": lambda x, y: sm.Probit(y, x).fit(disp=0).params,
        "statsmodels GLM": partial(binomial, sm.families.links.Probit()),
    },
    "cloglog": {"statsmodels GLM": partial(binomial, sm.families.links.CLogLog())},
    "bell": {"statsmodels Poisson": lambda x, y: sm.Poisson(y, x).fit(disp=0).params},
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


def study(base, reps=4000):
    start, rng = time.perf_counter(), np.random.default_rng(0)
    x, truth = design(100, 5, rng)
    settings = {"x": x[:, 1:], "beta": truth[1:], "beta0": truth[0], "base": base, "reps": reps}
    settings |= {"sigma": SIGMA} if base == "beta" else {}
    sr.simulate(sr.Study(estimators=["none", "ridge(k=hkb)", "kl(k=hkb)"], **settings))
    return Seconds((time.perf_counter() - start) / reps)


def loop(base, peer, reps=40):
    start, rng = time.perf_counter(), np.random.default_rng(0)
    x, truth = design(100, 5, rng)
    sum((peer(x, response(base, x @ truth, rng)) - truth) ** 2 for _ in range(reps))
    return Seconds((time.perf_counter() - start) / reps)


def jobs():
    warnings.simplefilter("ignore")  # BetaModel often stops at its limit of 35 iterations
    for base, goal in GOALS.items():
        for n, p in SHAPES:
            x, truth = design(n, p, rng := np.random.default_rng(0))
            y = response(base, x @ truth, rng)
            ours = partial(coefficients, x[:, 1:].copy(), y, base)
            peers = {name: partial(peer, x, y) for name, peer in PEERS[base].items()}
            yield Job(f"Default {base} fit, {n:,} × {p}", ours, peers, goal)
    for base, fits in PEERS.items():
        peers = {name: partial(loop, base, peer) for name, peer in fits.items()}
        yield Job(f"Study on {base}, 100 × 5", partial(study, base), peers, 20, " per replication")


if __name__ == "__main__":
    main(jobs())
