"""Cox regression against R's coxph, whose start and reading of the data are not counted.

With the argument `coverage`: that of the default intervals at n = 100, and how often the check of
proportional hazards raises an alarm.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import Job, Seconds, main

import shrinkreg as sr


def sample(n, p, rng):
    x = np.sqrt(0.2) * rng.normal(size=(n, p)) + np.sqrt(0.8) * rng.normal(size=(n, 1))
    eta = x.sum(axis=1) / p
    drawn = sr.bases.Cox().draw(eta, 1, rng, 1)
    return x, sr.Surv(drawn["y"][0], drawn["status"][0])


def in_r(x, y):
    with tempfile.TemporaryDirectory() as folder:
        np.c_[y.time, y.status, x].copy(order="C").tofile(file := Path(folder, "data"))
        command = ["Rscript", Path(__file__).with_suffix(".R"), file, str(len(x))]
        return Seconds(subprocess.run(command, check=True, capture_output=True, text=True).stdout)


def fitted(x, y):
    fit = sr.fit(x, y, base="cox")
    return fit.coef, fit.se


def jobs():
    x, y = sample(100_000, 20, np.random.default_rng(0))
    peers = {"coxph": partial(in_r, x, y)}
    yield Job("Default Cox fit, 100,000 × 20", partial(fitted, x, y), peers)


def coverage():
    bases = [f"cox(censoring={share})" for share in (0, 0.3, 0.7)]
    grid = {"n": 100, "p": [2, 8], "rho": [0.5, 0.99], "base": bases, "beta": ["top", "random"]}
    table = sr.simulate(sr.Study(**grid, estimators=["adaptive"], reps=1000, coverage=True)).table
    print(f"Coefficients: {table.coverage.min():.1%} to {table.coverage.max():.1%}")
    rng, covered, alarms = np.random.default_rng(1), [], []
    for _ in range(500):
        x, y = sample(100, 4, rng)
        fit, new = sr.fit(x, y, base="cox"), x[:10]
        truth = np.exp(-0.5 * np.exp(new.mean(axis=1) - x.mean()))
        _, lower, upper = fit.predict(new, "confidence", times=0.5).to_numpy().T
        covered.append((lower <= truth) & (truth <= upper))
        alarms.append(any(notice.code == "not_proportional" for notice in fit.notices))
    print(f"Survival: {np.mean(covered):.1%}. False alarms: {np.mean(alarms):.1%}")


if __name__ == "__main__":
    coverage() if sys.argv[1:] == ["coverage"] else main(jobs())
