"""Importance and selection: speed against peers or, with the argument `errors`, error rates."""

import sys
import warnings

import numpy as np
import pandas as pd
from harness import Job, main

import shrinkreg as sr

SLOPES = np.array([1, 0.5, 0.2, 0, 0])


def mixed(n, p, rng, least_noise=0.3):
    """Columns that share ten factors, some of them closely."""
    x = rng.normal(size=(n, 10)) @ rng.normal(size=(10, p))
    x += rng.normal(size=(n, p)) * rng.uniform(least_noise, 3, p)
    return pd.DataFrame(x).add_prefix("x"), x[:, :3].sum(axis=1) + 5 * rng.normal(size=n)


def statsmodels_pruning(frame):
    from statsmodels.stats.outliers_influence import variance_inflation_factor

    while True:
        columns = np.c_[np.ones(len(frame)), frame]
        vifs = [variance_inflation_factor(columns, j) for j in range(1, columns.shape[1])]
        if max(vifs) < 10:
            return list(frame)
        frame = frame.drop(columns=frame.columns[np.argmax(vifs)])


def jobs():
    import pingouin
    from sklearn.feature_selection import RFECV
    from sklearn.linear_model import LinearRegression

    rng = np.random.default_rng(0)
    x, y = mixed(500, 15, rng)
    yield Job(
        "Exact Shapley shares of 15 terms, with our intervals",
        lambda: sr.importance(x, y).table,
        {"pingouin": lambda: pingouin.linear_regression(x, y, relimp=True)},
    )
    wide, _ = mixed(400, 200, rng, least_noise=1.5)  # the peer takes seconds for each that goes
    yield Job(
        "Pruning 200 columns by VIF",
        lambda: sr.select(wide, vif=10).keep,
        {"statsmodels": lambda: statsmodels_pruning(wide)},
    )
    small = mixed(200, 20, rng)
    yield Job(
        "Selection in ten folds, 200 × 20",
        lambda: sr.select(*small).keep,
        {"RFECV": lambda: RFECV(LinearRegression(), cv=10).fit(*small)},
    )


def sample(n, base, rho, slopes, rng):
    """The last column is independent of the others."""
    x = rng.normal(size=(n, len(slopes)))
    x[:, :-1] = np.sqrt(1 - rho) * x[:, :-1] + np.sqrt(rho) * rng.normal(size=(n, 1))
    eta = x @ slopes
    return x, eta + rng.normal(size=n) if base == "ols" else 1.0 * (eta + rng.logistic(size=n) > 0)


def errors(reps):
    warnings.simplefilter("ignore", sr.ShrinkregWarning)
    rng = np.random.default_rng(1)
    for base, n in (("ols", 40), ("ols", 100), ("logistic", 150)):
        for rho in (0, 0.8):

            def shares(n, draws, base=base, rho=rho):
                data = sample(n, base, rho, SLOPES, rng)
                return sr.importance(*data, base=base, draws=draws).table.sort_index()

            truth = shares(200_000, 0).share.round(4)
            found = (shares(n, 200) for _ in range(reps))
            covered = np.mean([(t.lower <= truth) & (truth <= t.upper) for t in found], axis=0)
            print(f"{base}, n = {n}, ρ = {rho}: the shares' intervals cover {covered.round(3)}")
    for base, n, p in (("ols", 40, 10), ("ols", 100, 20), ("ols", 50, 100), ("logistic", 150, 10)):
        samples = [sample(n, base, 0.5, np.zeros(p), rng) for _ in range(reps // 4)]
        fits = [sr.fit(*data, base=base) for data in samples]
        kept = np.array([len(sr.select(fit, draws=0).keep) for fit in fits])
        skill = np.mean([sr.validate(fit).skill for fit in fits])
        print(
            f"{base} on noise, {n} × {p}: select keeps {kept.mean():.2f} terms, and none in "
            f"{np.mean(kept == 0):.0%} of samples; validate finds skill in {skill:.0%}"
        )


if __name__ == "__main__":
    errors(400) if sys.argv[1:] == ["errors"] else main(jobs())
