"""The default fit on the robust and GLS bases, against their peers' unshrunk fits."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import statsmodels.api as sm
from harness import Job, Seconds, extra_memory, main
from sklearn.linear_model import HuberRegressor

import shrinkreg as sr

LMROB = """
d <- matrix(readBin(commandArgs(TRUE)[1], "double", {size}), ncol = {width}, byrow = TRUE)
x <- d[, -1]; y <- d[, 1]; invisible(robustbase::lmrob(y[1:99] ~ x[1:99, 1]))
cat(system.time(for (i in 1:{times}) robustbase::lmrob(y ~ x))[["elapsed"]] / {times})
"""


def sample(n, p, outliers=0.1):
    """Correlated predictors, and errors of which a share are ten times as wide and off centre."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, p))
    x += 2 * rng.normal(size=(n, 1))
    e = rng.normal(size=n)
    return x, x @ rng.normal(size=p) + np.where(rng.random(n) < outliers, 10 + 10 * e, e)


def rlm(x, y, norm):
    return sm.RLM(y, sm.add_constant(x), norm()).fit()


def glsar(x, y):
    return sm.GLSAR(y, sm.add_constant(x), rho=1).iterative_fit(50)


def two_steps(x, y):
    x = sm.add_constant(x)
    logs = sm.OLS(np.log(sm.OLS(y, x).fit().resid ** 2), x).fit().fittedvalues
    return sm.WLS(y, x, np.exp(-logs)).fit()


def lmrob(x, y):
    script = LMROB.format(size=x.size + y.size, width=1 + x.shape[1], times=1 + 2_000 // len(y))
    with tempfile.TemporaryDirectory() as folder:
        np.c_[y, x].tofile(path := Path(folder) / "rows")
        done = subprocess.run(["Rscript", "-e", script, path], capture_output=True, check=True)
    return Seconds(done.stdout)


def job(base, n, p, peer, function, goal=2):
    x, y = sample(n, p)
    ours = partial(sr.fit, x, y, base=base)
    return Job(f"`{base}`, {n:,} × {p}", ours, {peer: partial(function, x, y)}, goal)


def jobs():
    huber = partial(rlm, norm=sm.robust.norms.HuberT)
    bisquare = partial(rlm, norm=sm.robust.norms.TukeyBiweight)
    for n, p in ((500_000, 50), (1_000_000, 5), (20_000, 200)):
        yield job("huber", n, p, "statsmodels RLM", huber, goal=20)
    yield job("huber", 100, 5, "statsmodels RLM", huber)
    yield job("huber", 100_000, 20, "HuberRegressor", HuberRegressor(max_iter=1000).fit)
    yield job("bisquare", 100_000, 20, "statsmodels RLM", bisquare)
    for n, p in ((100, 5), (100_000, 20)):
        yield job("mm", n, p, "robustbase lmrob", lmrob)
    yield job("ar1", 100_000, 20, "statsmodels GLSAR", glsar)
    yield job("heteroscedastic", 100_000, 20, "statsmodels OLS and WLS", two_steps)


if __name__ == "__main__":
    main(jobs())
    x, y = sample(500_000, 50)
    for base in ("huber", "bisquare", "mm", "ar1", "heteroscedastic"):
        share = extra_memory(partial(sr.fit, x, y, base=base)) / x.nbytes
        print(f"{base}: extra memory is {share:.0%} of X")
