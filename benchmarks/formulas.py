"""Fits from a formula and a frame, against statsmodels' formula interface."""

import harness
import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import shrinkreg as sr


def table(n, p):
    rng = np.random.default_rng(n)
    x = rng.normal(size=(n, p)) + 2 * rng.normal(size=(n, 1))
    frame = pd.DataFrame(x, columns=[f"x{j}" for j in range(p)])
    frame["size"] = rng.uniform(1, 9, n)
    frame["region"] = rng.choice(["north", "south", "east", "west", "coast", "hills"], n)
    frame["y"] = x @ rng.normal(size=p) + rng.normal(size=n)
    return frame


def jobs():
    for n, p in ((50, 5), (5_000, 20), (500_000, 50)):
        frame = table(n, p)
        formula = f"y ~ {' + '.join(frame.columns[:p])} + region * np.log(size) + I(x0**2)"
        yield harness.Job(
            f"Formula with a factor and transforms, {n:,} × {p}",
            lambda f=formula, data=frame: sr.fit(f, data),
            {"statsmodels": lambda f=formula, data=frame: smf.ols(f, data).fit()},
        )


if __name__ == "__main__":
    harness.main(jobs())
