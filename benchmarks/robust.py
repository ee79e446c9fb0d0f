"""The default fit on the robust bases, against their peers' unshrunk fits."""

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


def rlm(x, y):
    return sm.RLM(y, sm.add_constant(x), sm.robust.norms.HuberT()).fit()


def lmrob(x, y):
    script = LMROB.format(size=x.size + y.size, width=1 + x.shape[1], times=1 + 2_000 // len(y))
    with tempfile.TemporaryDirectory() as folder:
        np.c_[y, x].tofile(path := Path(folder) / "rows")
        done = subprocess.run(["Rscript", "-e", script, path], capture_output=True, check=True)
    return Seconds(done.stdout)


def job(base, n, p, peers):
    x, y = sample(n, p)
    peers = {name: partial(peer, x, y) for name, peer in peers.items()}
    return Job(f"Default `{base}` fit, {n:,} × {p}", partial(sr.fit, x, y, base=base), peers)


def jobs():
    huber = {"statsmodels RLM": rlm, "HuberRegressor": HuberRegressor(max_iter=1000).fit}
    yield job("huber", 100_000, 20, huber)
    yield job("huber", 100, 5, huber)
    yield job("mm", 100, 5, {"robustbase lmrob": lmrob})


if __name__ == "__main__":
    main(jobs())
    x, y = sample(500_000, 50)
    for base in ("huber", "bisquare", "mm", "ar1", "heteroscedastic"):
        share = extra_memory(partial(sr.fit, x, y, base=base)) / x.nbytes
        print(f"{base}: extra memory is {share:.0%} of X")
