"""Ordinal regression against statsmodels. With `coverage`, that of its intervals and its check."""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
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


def coverage(reps=500):
    """Of the slopes' default 95% intervals at n = 100."""
    bases = [f"ordinal(link={link})" for link in ("logit", "probit", "cloglog")]
    study = sr.Study(
        n=100, p=[4, 8], rho=0.9, beta=["top", "sparse"], length=[0.5, 2], reps=reps, coverage=True,
        base=[*bases, "ordinal(cuts=[-3, -1, 0, 1, 2, 3.5])"], estimators=["none", "adaptive"],
    )  # fmt: skip
    table = sr.simulate(study, workers=1).table
    print(table.groupby(["base", "estimator"]).coverage.agg(["min", "mean", "max"]).round(3))
    print("failed:", table.groupby("estimator").failed.sum().to_dict())


def single_fits(reps=1000):
    """With weights and clusters, for every coefficient; and the size of the check, at 5%."""
    rng, truth, found = np.random.default_rng(0), np.r_[1, -0.5, 0, CUTS], {}
    groups = np.arange(100) // 5
    for _ in range(reps):
        x = rng.standard_normal((100, 3)) + rng.standard_normal((20, 3))[groups]
        shared = np.sqrt(0.5) * (rng.standard_normal(100) + rng.standard_normal(20)[groups])
        for case, options in {
            "plain": {},
            "weights": {"weights": rng.lognormal(0, 0.7, 100)},
            "20 clusters": {"groups": groups},
        }.items():
            errors = shared if "groups" in options else rng.standard_normal(100)
            y = np.digitize(x @ truth[:3] + errors, CUTS)
            fit = sr.fit(x, y, base="ordinal(link=probit)", **options)
            if len(limits := fit.conf_int()) == len(truth):  # every level occurred
                held = (limits.lower <= truth) & (truth <= limits.upper)
                p = fit.tables()["Check of parallel slopes"].p_value.to_numpy() < 0.05
                found.setdefault(case, []).append(
                    [held[:3].mean(), held[3:].mean(), p[:3].mean(), p[3]]
                )
    means = {case: np.mean(each, axis=0) for case, each in found.items()}
    print(pd.DataFrame(means, ["slopes", "thresholds", "size, each", "size, all"]).T.round(3))


if __name__ == "__main__":
    if sys.argv[1:] == ["coverage"]:
        coverage()
        single_fits()
    else:
        main(jobs())
