"""Monte Carlo studies against a plain loop over a peer, at ρ = 0.9.

Ours is a whole `sr.simulate` on all cores, up to its table: bias, variance, prediction error and
paired differences, with standard errors. It has either the default, or three filters: the base, and
ridge and KL with k = hkb. A peer runs on one core, and its start-up is not counted.

| Peer                 | For each replication                                      |
|----------------------|-----------------------------------------------------------|
| lm.fit, glm.fit, rlm | draws a response, and sums the same three filters' errors |
| coxph                | draws a response, and sums the base's errors              |
| those in Python      | only fits, to a sample that our study drew                |

Our Huber fits go on to the exact solution, where rlm stops at a change of 1e-4. statsmodels has no
Bell model, so its Poisson fit, which is less work, stands in. scikit-learn's searches have their
default grids.
"""

import subprocess
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import statsmodels.api as sm
from harness import Job, Seconds, main
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.othermod.betareg import BetaModel

import shrinkreg as sr

FILTERS = ["none", "ridge(k=hkb)", "kl(k=hkb)"]
DEFAULT = ["adaptive"]
COUNTS = {"beta0": 1, "length": 0.5}
PEER_REPS = 20


def ours(study):
    start = time.perf_counter()
    assert sr.simulate(study).table.mse.notna().all()
    return Seconds((time.perf_counter() - start) / study.reps)


def in_r(function, reps, study):
    cell, script = study.cells[0], Path(__file__).with_suffix(".R")
    command = ["Rscript", script, function, str(cell.n), str(cell.p), str(reps)]
    return Seconds(subprocess.run(command, check=True, capture_output=True, text=True).stdout)


def in_python(fit, study):
    drawn = sr.simulate(study.replace(reps=PEER_REPS))
    samples = [drawn.sample(rep=rep) for rep in range(PEER_REPS)]
    with warnings.catch_warnings(record=True):
        start = time.perf_counter()
        for x, y, _ in samples:
            fit(x, y)
        return Seconds((time.perf_counter() - start) / PEER_REPS)


def r_loop(function, reps):
    return {f"R loop on {function}": partial(in_r, function, reps)}


def sklearn_loop(model):
    return {f"loop on {model.__name__}": partial(in_python, model().fit)}


def statsmodels_loop(model):
    def fit(x, y):
        model(y, np.c_[np.ones(len(x)), x]).fit(disp=False)

    return {f"loop on statsmodels {model.__name__}": partial(in_python, fit)}


def ordered_loops():
    """Its default method, Nelder and Mead's, is several times as slow as these."""

    def fit(method, x, y):
        OrderedModel(y, x, distr="logit").fit(method=method, disp=False)

    return {
        f"loop on statsmodels OrderedModel ({method})": partial(in_python, partial(fit, method))
        for method in ("lbfgs", "newton")
    }


def job(base, estimators, reps, peers, n=100, p=5, **settings):
    """`reps` is enough for about half a second."""
    study = sr.Study(
        n=n, p=p, rho=0.9, beta="top", base=base, estimators=estimators, reps=reps, **settings
    )
    what = "the default" if estimators is DEFAULT else "3 filters"
    name = f"Study of {what}, {study.cells[0].base.name}, {n} × {p}"
    peers = {peer: partial(loop, study) for peer, loop in peers.items()}
    return Job(name, partial(ours, study), peers, unit=", per replication")


def jobs():
    yield job("ols", FILTERS, 1_000_000, r_loop("lm.fit", 10_000))
    yield job("logistic", FILTERS, 50_000, r_loop("glm.fit", 1_000))
    yield job("logistic", FILTERS, 10_000, r_loop("glm.fit", 500), n=300, p=12)
    yield job("huber", FILTERS, 50_000, r_loop("rlm", 500))
    yield job("ols", DEFAULT, 50_000, sklearn_loop(RidgeCV))
    yield job("logistic", DEFAULT, 4_000, sklearn_loop(LogisticRegressionCV))
    yield job("probit", FILTERS, 20_000, statsmodels_loop(sm.Probit))
    yield job("beta", FILTERS, 4_000, statsmodels_loop(BetaModel), sigma=0.25, length=0.5)
    yield job("bell", FILTERS, 20_000, statsmodels_loop(sm.Poisson), **COUNTS)
    yield job("zip", FILTERS, 4_000, statsmodels_loop(sm.ZeroInflatedPoisson), **COUNTS)
    yield job("zinb", FILTERS, 2_000, statsmodels_loop(sm.ZeroInflatedNegativeBinomialP), **COUNTS)
    yield job("ordinal", FILTERS, 4_000, ordered_loops())
    yield job("cox", FILTERS, 10_000, r_loop("coxph", 300))
    yield job("cox", DEFAULT, 4_000, r_loop("coxph", 300))


if __name__ == "__main__":
    main(jobs())
