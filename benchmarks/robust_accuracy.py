"""Coefficient error with outliers, against HuberRegressor, on the same samples.

Prints the table of outliers in docs/accuracy.md. The peer's penalty is chosen by 3-fold
cross-validation of the absolute error. Every sample has its own X and β. Errors are relative to
those of least squares on the same sample before it was contaminated.
"""

import itertools
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from accuracy import coefficients, geometric_mean, predictors, standardised
from sklearn.linear_model import HuberRegressor
from threadpoolctl import threadpool_limits

import shrinkreg as sr

REPS = 10
PENALTIES = (1e-2, 1, 10, 100)
OURS = ("ols", "huber", "mm")
ERRORS = {
    "normal": "None",
    "t3": "Heavy tails (t on 3 df)",
    "10% in y": "10% of responses, by 10σ",
    "10% in x": "A predictor in 10% of rows, by 10 SD",
}
CELLS = {
    "errors": tuple(ERRORS),
    "shape": ((40, 4), (100, 8)),
    "rho": (0.8, 0.99),
    "beta": ("leading", "random", "sparse", "last"),
    "r2": (0.5, 0.95),
}


def contaminated(kind, z, signal, rng):
    x, (n, p), bad = z.copy(), z.shape, len(z) // 10
    e = rng.standard_t(3, n) if kind == "t3" else rng.normal(size=n)
    if kind == "10% in y":
        e[:bad] += 10
    if kind == "10% in x":  # one value of each such row was recorded wrongly
        x[np.arange(bad), rng.integers(p, size=bad)] += 10
    return x, signal + e


def tuned(x, y):
    held_out = np.arange(len(y)) % 3 == np.arange(3)[:, None]

    def error(alpha):
        fits = (HuberRegressor(alpha=alpha).fit(x[~out], y[~out]) for out in held_out)
        return sum(abs(y[o] - f.predict(x[o])).sum() for f, o in zip(fits, held_out, strict=True))

    return HuberRegressor(alpha=min(PENALTIES, key=error)).fit(x, y).coef_


def cell(task):
    number, (kind, (n, p), rho, direction, r2) = task
    rng, errors = np.random.default_rng([2027, number]), []
    warnings.simplefilter("ignore")  # the peer's, of slow convergence
    for _ in range(REPS):
        z = standardised(predictors("shared factor", n, p, rho, rng))
        beta = coefficients(direction, z, 1, rng)[0]
        beta = beta * np.sqrt(r2 / (1 - r2)) / (z @ beta).std()
        x, y = contaminated(kind, z, z @ beta, rng)
        found = {base: sr.fit(x, y, base=base).coef.to_numpy()[1:] for base in OURS}
        scaled, sd = standardised(x), x.std(axis=0)
        found["tuned"] = tuned(scaled, y) / sd
        clean = np.trace(np.linalg.inv(z.T @ z))
        errors.append({name: ((b - beta) ** 2).sum() / clean for name, b in found.items()})
    return pd.DataFrame(errors).mean()


if __name__ == "__main__":
    cells = list(itertools.product(*CELLS.values()))
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        index = pd.MultiIndex.from_tuples(cells, names=list(CELLS))
        table = pd.DataFrame(pool.map(cell, enumerate(cells)), index)
    print("| Outliers | `ols` | `huber` | `mm` | `HuberRegressor`, tuned |\n|---|--:|--:|--:|--:|")
    for kind, row in table.groupby("errors", sort=False).agg(geometric_mean).iterrows():
        print(f"| {ERRORS[kind]} | {' | '.join(f'{value:.2f}' for value in row)} |")
