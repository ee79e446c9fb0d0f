"""The default's error against RidgeCV, BayesianRidge and fastridge, on the same samples.

Run `python benchmarks/accuracy.py [FOLDER]`. The real designs are the CSV files named in `REAL`,
with the response last; those that are neither shipped nor in FOLDER are left out, and named.
"""

import itertools
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from fastridge import RidgeEM
from sklearn.linear_model import BayesianRidge, RidgeCV
from threadpoolctl import threadpool_limits

import shrinkreg as sr
from shrinkreg.core.rows import Rows
from shrinkreg.engine import prepare, shrink
from shrinkreg.model.method import Method

REAL = [
    *("longley", "portland_cement", "body_fat", "hospital_manpower"),
    *("air_pollution", "acetylene", "cancer_remission"),
]
PEERS = ["RidgeCV", "BayesianRidge", "fastridge"]
SEED = 2027  # not one on which the prior was chosen
DRAWS, REPS = 8, 20  # of X for each cell, and of y for each X
EXTRA = 400  # further samples for each X, for the default alone: a worst cell needs many


def standardised(x):
    return (x - x.mean(axis=0)) / x.std(axis=0)


def slopes(z, ys, name):
    """(samples, p). The peers get standardised columns, as their manuals advise."""
    if name == "RidgeCV":
        grid = np.geomspace(1e-6, 1e3, 30) * len(z)
        return RidgeCV(alphas=grid, alpha_per_target=True).fit(z, ys.T).coef_.reshape(len(ys), -1)
    if name in PEERS:
        peer = BayesianRidge if name == "BayesianRidge" else RidgeEM
        return np.array([peer().fit(z, y).coef_ for y in ys])
    method = Method.of(name)
    return shrink(prepare(Rows(z, ys), method.base, method.coordinates([])), method).coef[:, 1:]


def predictors(design, n, p, rho, rng):
    noise, lag = rng.normal(size=(n, p)), abs(np.subtract.outer(range(p), range(p)))
    if design == "shared factor":
        return np.sqrt(1 - rho**2) * noise + rho * rng.normal(size=(n, 1))
    if design == "AR(1)":
        return noise @ np.linalg.cholesky(rho**lag).T
    if design == "two factors":
        return np.sqrt(1 - rho**2) * noise + rho * rng.normal(size=(n, 2)) @ rng.normal(size=(2, p))
    if design == "skewed":
        return np.exp(0.7 * predictors("AR(1)", n, p, rho, rng))
    return np.cumsum(rho + noise, axis=0)  # trending series


def coefficients(kind, z, count, rng):
    p, vectors = z.shape[1], np.linalg.svd(z, full_matrices=False)[2]
    shape = (count, p)
    return {
        "leading": lambda: np.tile(vectors[0], (count, 1)),
        "last": lambda: np.tile(vectors[-1], (count, 1)),
        "random": lambda: rng.normal(size=shape),
        "sparse": lambda: np.eye(p)[rng.integers(p, size=count)],
        "equal": lambda: np.ones(shape),
        "exponential": lambda: rng.exponential(size=shape),
        "decaying": lambda: rng.permuted(np.tile(0.6 ** np.arange(p), (count, 1)), axis=1),
        "mostly positive": lambda: rng.normal(1, 1, shape),
        "half zero": lambda: rng.laplace(size=shape) * (np.arange(p) % 2),
        "a marginal correlation": lambda: (z.T @ z)[rng.integers(p, size=count)],
    }[kind]()


def cells(task):
    """Errors over least squares' exact ones, for every β and R² on one X."""
    number, (half, design, x, kinds, r2s) = task
    rng, rows = np.random.default_rng([SEED, number]), []
    z = standardised(predictors(*design, rng) if x is None else x)
    gram = z.T @ z
    for kind, r2 in itertools.product(kinds, r2s):
        beta = coefficients(kind, z, REPS + EXTRA, rng)
        beta = beta * np.sqrt(r2 / (1 - r2) / (beta @ z.T).var(axis=1))[:, None]
        ys = beta @ z.T + rng.normal(size=(len(beta), len(z)))
        runs = {name: (name, REPS) for name in ("adaptive", "ridge", *PEERS)}
        for label, (name, count) in (runs | {"long run": ("adaptive", len(ys))}).items():
            error = slopes(z, ys[:count], name) - beta[:count]
            coefficient = (error**2).sum(axis=1).mean() / np.trace(np.linalg.inv(gram))
            prediction = (error @ gram * error).sum(axis=1).mean() / z.shape[1]
            rows.append((half, str(design), kind, r2, label, coefficient, prediction))
    return rows


def tasks(real):
    grid = itertools.product
    for design in grid(("shared factor", "AR(1)"), (30, 100), (3, 7, 15), (0.8, 0.95, 0.99)):
        kinds = ("leading", "random", "sparse", "last")
        yield "synthetic", design, None, kinds, (0.2, 0.6, 0.9, 0.99)
    for name, frame in real.items():
        kinds = ("equal", "exponential", "random", "sparse")
        yield "real designs", name, frame.to_numpy(float)[:, :-1], kinds, (0.3, 0.7, 0.95)
    for design in grid(("two factors", "skewed", "trending"), (40, 150), (5, 12), (0.9,)):
        kinds = ("decaying", "mostly positive", "half zero", "a marginal correlation")
        yield "unseen designs", design, None, kinds, (0.1, 0.5, 0.85, 0.98)


def geometric_mean(values):
    return np.exp(np.log(values).mean())


def simulated(real):
    work = enumerate(task for task in tasks(real) for _ in range(DRAWS))
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        rows = [row for part in pool.map(cells, work) for row in part]
    keys = ["half", "design", "beta", "r2", "method"]
    means = pd.DataFrame(rows, columns=[*keys, "coef", "prediction"]).groupby(keys).mean()
    for half in ("synthetic", "real designs", "unseen designs"):
        coef, prediction = (means[c].loc[half].unstack() for c in ("coef", "prediction"))
        long_run = coef.pop("long run")
        table = pd.concat(
            [
                coef.apply(geometric_mean).rename("all"),
                coef.groupby("beta").agg(geometric_mean).T,
                coef.max().rename("worst cell"),
                prediction.drop(columns="long run").apply(geometric_mean).rename("prediction"),
            ],
            axis=1,
        )
        best = table.loc[PEERS, "all"].idxmin()
        print(f"\n{half}, {len(coef)} cells\n{table.round(3).to_string()}")
        print(
            f"default / {best}: {table.loc['adaptive', 'all'] / table.loc[best, 'all']:.3f}; "
            f"loses in {(coef.adaptive > coef[best]).mean():.0%} of the cells; "
            f"worst cell in a long run: {long_run.max():.2f} at {long_run.idxmax()}"
        )


def leave_one_out(real):
    table = {}
    for name, frame in real.items():
        x, y = frame.to_numpy(float)[:, :-1], frame.to_numpy(float)[:, -1]
        if len(set(y)) == 2:
            continue
        errors = {method: [] for method in ("none", "adaptive", *PEERS)}
        for out in np.eye(len(y), dtype=bool):
            z = (x - x[~out].mean(axis=0)) / x[~out].std(axis=0)
            for method, found in errors.items():
                beta = slopes(z[~out], y[None, ~out], method)[0]
                found.append(y[out] - y[~out].mean() - z[out] @ beta)
        mse = pd.Series({method: np.square(found).mean() for method, found in errors.items()})
        table[name] = mse.drop("none") / mse["none"]
    table = pd.DataFrame(table).T
    table.loc["geometric mean"] = table.apply(geometric_mean)
    print(f"\nLeave-one-out error over least squares'\n{table.round(3).to_string()}")


def real_data(folder, names):
    paths = {
        n: sr.datasets.path(n) if n in sr.datasets.names() else folder / f"{n}.csv" for n in names
    }
    if absent := [name for name, path in paths.items() if not path.exists()]:
        print("Left out, for want of a file:", *absent)
    return {name: pd.read_csv(path) for name, path in paths.items() if name not in absent}


if __name__ == "__main__":
    folder = Path(sys.argv[1] if sys.argv[1:] else ".")
    leave_one_out(real_data(folder, [*REAL, "stack_loss", "french_economy"]))
    simulated(real_data(folder, REAL))
