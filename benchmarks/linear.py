"""The least-squares fits, through each interface."""

import warnings

import harness
import numpy as np
import pandas as pd
import polars as pl
from fastridge import RidgeEM
from harness import Job
from sklearn.linear_model import BayesianRidge, Ridge, RidgeCV

import shrinkreg as sr

GRID = np.geomspace(1e-4, 1e4, 30)


def sample(n, p, rho=0.9):
    rng = np.random.default_rng(n + p)
    x = np.sqrt(1 - rho) * rng.normal(size=(n, p)) + np.sqrt(rho) * rng.normal(size=(n, 1))
    return x + rng.normal(size=p), x @ rng.normal(size=p) + 3 * rng.normal(size=n)


def against(name, x, y, goal=2, **peers):
    def ours():
        with warnings.catch_warnings(action="ignore"):  # that wide data are wide
            return sr.fit(x, y).coef

    calls = {label: lambda peer=peer: peer.fit(x, y) for label, peer in peers.items()}
    return Job(f"Default fit, {len(y):,} × {x.shape[1]:,}{name}", ours, calls, goal)


def jobs():
    for shape in ((500_000, 50), (2_000_000, 8), (50_000, 300)):
        x, y = sample(*shape)
        yield against(", tuned peers", x, y, 10, BayesianRidge=BayesianRidge(), fastridge=RidgeEM())
        yield against(", fixed k", x, y, Ridge=Ridge())
    x, y = sample(500_000, 50)
    frame = pd.DataFrame(x).add_prefix("x")
    yield against(", Fortran order", np.asfortranarray(x), y, Ridge=Ridge())
    yield against(", float32", x.astype(np.float32), y, Ridge=Ridge())
    yield against(", integers", (100 * x).astype(int), y, Ridge=Ridge())
    yield against(", pandas", frame, y, Ridge=Ridge())
    yield against(", mixed pandas", frame.astype({"x3": int, "x9": np.float32}), y, Ridge=Ridge())
    yield against(", Polars", pl.from_pandas(frame), y, Ridge=Ridge())
    yield against(", correlation 0.9999", *sample(500_000, 50, 0.9999), Ridge=Ridge())
    yield against(", a repeated column", np.c_[x[:, 1:], x[:, 1]], y, Ridge=Ridge())
    yield against("", *sample(5_000_000, 50), Ridge=Ridge())
    for shape, goal in (((30, 4), 2), ((1_000, 20), 2), ((300, 5_000), 1)):
        yield against("", *sample(*shape), goal, RidgeCV=RidgeCV(alphas=GRID))
    x, y = sample(20_000, 30)
    for rule in ("gcv", "loo"):
        yield Job(
            f"Ridge by {rule}, 20,000 × 30",
            lambda rule=rule: sr.fit(x, y, "ridge", k=rule).coef,
            {"RidgeCV": lambda: RidgeCV(alphas=GRID).fit(x, y)},
        )


if __name__ == "__main__":
    harness.main(jobs())
    x, y = sample(500_000, 50)
    extra = harness.extra_memory(lambda: sr.fit(x, y).coef)
    print(f"Extra memory at 500,000 × 50: {extra / x.nbytes:.1%} of X")
