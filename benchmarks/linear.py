"""The default least-squares fit, which tunes itself. `Ridge` has a fixed penalty."""

import warnings

import harness
import numpy as np
import pandas as pd
from fastridge import RidgeEM
from harness import Job
from sklearn.linear_model import BayesianRidge, Ridge, RidgeCV

import shrinkreg as sr

GRID = np.geomspace(1e-4, 1e4, 30)


def sample(n, p, rho=0.9):
    rng = np.random.default_rng(n + p)
    x = np.sqrt(1 - rho) * rng.normal(size=(n, p)) + np.sqrt(rho) * rng.normal(size=(n, 1))
    return x + rng.normal(size=p), x @ rng.normal(size=p) + 3 * rng.normal(size=n)


def against(name, x, y, **peers):
    def ours():
        with warnings.catch_warnings(action="ignore"):  # that wide data are wide
            return sr.fit(x, y).coef

    calls = {label: lambda peer=peer: peer.fit(x, y) for label, peer in peers.items()}
    return Job(f"Default fit, {len(y):,} × {x.shape[1]:,}{name}", ours, calls)


def jobs():
    x, y = sample(500_000, 50)
    yield against(", tuned peers", x, y, BayesianRidge=BayesianRidge(), fastridge=RidgeEM())
    yield against("", x, y, Ridge=Ridge())
    yield against(", pandas", pd.DataFrame(x).add_prefix("x"), y, Ridge=Ridge())
    yield against(", float32", x.astype(np.float32), y, Ridge=Ridge())
    yield against(", a repeated column", np.c_[x[:, 1:], x[:, 1]], y, Ridge=Ridge())
    yield against(", correlation 0.9999", *sample(500_000, 50, 0.9999), Ridge=Ridge())
    for shape in ((2_000_000, 8), (50_000, 300)):
        yield against("", *sample(*shape), Ridge=Ridge())
    for shape in ((30, 4), (300, 5_000)):
        yield against("", *sample(*shape), RidgeCV=RidgeCV(alphas=GRID))


if __name__ == "__main__":
    harness.main(jobs())
    x, y = sample(500_000, 50)
    extra = harness.extra_memory(lambda: sr.fit(x, y).coef)
    print(f"Extra memory at 500,000 × 50: {extra / x.nbytes:.1%} of X")
