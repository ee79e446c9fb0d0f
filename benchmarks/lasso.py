"""The lasso, the elastic net and PLS, each tuned by 10-fold cross-validation. It needs R, with
glmnet and pls; R's start and its reading of the data are not counted.

The peers try 100 penalties over four decades (two on wide data), or up to 20 components. Ours lie
as close together and reach at least as far, unless the loss has risen a tenth above its least a
decade earlier. On a GLM and for the elastic net, ours tries every fourth and then
ever nearer the best.
"""

import subprocess
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from harness import Job, Seconds, main
from sklearn.linear_model import ElasticNetCV, LassoCV

import shrinkreg as sr

FAMILIES = {"ols": "gaussian", "logistic": "binomial"}


def sample(n, p, base="ols", rho=0.8):
    """Equally correlated columns of variance 1, of which a quarter matter, and at most 10."""
    rng = np.random.default_rng(n + p)
    x = np.sqrt(1 - rho) * rng.normal(size=(n, p)) + np.sqrt(rho) * rng.normal(size=(n, 1))
    signal = x[:, : min(p // 4, 10)] @ rng.normal(size=min(p // 4, 10))
    signal /= signal.std()
    y = signal + rng.normal(size=n)
    return x, y if base == "ols" else 1.0 * (y > 0)


def in_r(x, y, model):
    with tempfile.TemporaryDirectory() as folder:
        np.c_[y, x].copy(order="C").tofile(file := Path(folder, "data"))
        command = ["Rscript", Path(__file__).with_suffix(".R"), file, str(len(y)), model]
        return Seconds(subprocess.run(command, check=True, capture_output=True, text=True).stdout)


def quietly(function, *arguments, **options):
    with warnings.catch_warnings(action="ignore"):  # that wide data are wide, or a peer is slow
        return function(*arguments, **options)


def ours(model, data, estimator, base="ols"):
    return lambda: quietly(sr.fit, model, data, estimator, base=base).coef


def peers(x, y, estimator, base="ols"):
    if estimator == "pls":
        return {"R's plsr": partial(in_r, x, y, "pls")}
    model = FAMILIES[base] if estimator == "lasso" else estimator
    found = {"cv.glmnet": partial(in_r, x, y, model)}
    if base == "ols":
        peer = LassoCV if estimator == "lasso" else ElasticNetCV
        eps = 1e-4 if len(y) > x.shape[1] else 1e-2
        found[peer.__name__] = partial(quietly, peer(cv=10, eps=eps).fit, x, y)
    return found


def job(estimator, n, p, base="ols"):
    x, y = sample(n, p, base)
    name = f"Tuned {estimator}, {'' if base == 'ols' else f'{base}, '}{n:,} × {p:,}"
    return Job(name, ours(x, y, estimator, base), peers(x, y, estimator, base))


def jobs():
    yield job("lasso", 100_000, 40)
    small = job("lasso", 200, 20)
    for name, peer in small.peers.items():
        yield small._replace(peers={name: peer})
    yield job("lasso", 100, 2_000)
    yield job("lasso", 2_000, 50, "logistic")
    yield job("elastic_net", 1_000, 200)
    yield job("pls", 60, 400)


if __name__ == "__main__":
    main(jobs())
