"""Cox regression against R's coxph, whose start and reading of the data are not counted."""

import subprocess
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


if __name__ == "__main__":
    main(jobs())
